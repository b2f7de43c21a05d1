#include "support/rig.hpp"

using namespace testing;
using namespace std::chrono_literals;
using duraq::commit_mode;
using duraq::errc;

namespace {

struct refused {};

struct failing_staging : duraq::staged {
    static void commit(duraq::staging_control& /*queue*/) { throw std::runtime_error{"out of luck"}; }
};

} // namespace

TEST_SUITE_BEGIN("store");

TEST_CASE("an atomic group is all there or not at all") {
    rig<> store;
    auto from = store->data_queue<int>(1);
    auto to = store->event_queue<int>(2);
    push_range(from, 1, 3);
    const auto move_one = [&] { CHECK(to.push(from.pop()->value, duraq::event_key{7})); };

    SUBCASE("after an exception") {
        CHECK_THROWS_AS(store->atomically([&] { move_one(), throw refused{}; }), refused);
        CHECK(contents(from) == "1 2 3");
        CHECK(to.empty());
        store->atomically([&] {
            move_one();
            CHECK_THROWS_AS(store->atomically([&] { from.clear(), throw refused{}; }), refused);
        });
        store.kill_and_reopen();
        CHECK(notation(store->data_queue<int>(1).pop(5)) == "2 3");
        CHECK(notation(store->event_queue<int>(2).pop(5)) == "e1");
    }
    SUBCASE("after a kill in its middle") {
        const scratch image;
        store->atomically([&] {
            move_one();
            copy_as_killed(store.path(), image.root());
        });
        duraq::store killed{image.root()};
        CHECK(killed.data_queue<int>(1).size() == 3);
        CHECK(killed.event_queue<int>(2).empty());
    }
    SUBCASE("and cannot sync or begin a restore") {
        check_error(errc::invalid_state, {"sync()", "atomically"}, [&] { store->atomically([&] { store->sync(); }); });
        check_error(errc::invalid_state, {"restore", "atomically"},
                    [&] { store->atomically([&] { from.begin_restore(); }); });
    }
    SUBCASE("and a restore committed inside is written by the next commit") {
        from.begin_restore();
        from.pop();
        store->atomically([&] { from.commit_restore(); });
        store->commit();
        store.kill_and_reopen();
        CHECK(notation(store->data_queue<int>(1).pop(5)) == "2 3");
    }
}

TEST_CASE("a staged restore writes its net change, and a failing policy does not hold it back") {
    rig<duraq::packed_serializer, failing_staging> store;
    auto queue = store->data_queue<int>(1);
    push_range(queue, 1, 200'000);
    store->commit();
    const std::uint64_t before = store.spy.bytes_written;
    queue.begin_restore();
    queue.resize(10);
    push_range(queue, 1, 200'000);
    queue.commit_restore();
    store->commit();
    CHECK(store.log.has("out of luck"));
    CHECK(store.spy.blocks_read == 0);
    CHECK(store.spy.bytes_written - before < 10'000);
    store.kill_and_reopen();
    CHECK(notation(store->data_queue<int>(1).pop(2)) == "199991* 199992");
}

TEST_CASE("reopening, shrinking, clearing and erasing do not load the backlog") {
    rig<> store;
    for (std::uint32_t id = 0; id < 4; ++id) {
        auto queue = store->data_queue<int>(id, {.discard = id == 0 ? duraq::discard::newest : duraq::discard::oldest});
        push_range(queue, 1, 200'000);
    }
    store.reopen();
    store->data_queue<int>(0).resize(3);
    store->data_queue<int>(1).resize(3);
    store->data_queue<int>(2).clear();
    store->data_queue<int>(3).erase();
    store->commit();
    CHECK(store.spy.blocks_read == 1);
    CHECK(notation(store->data_queue<int>(0).pop(5)) == "1 2 200000*");
    CHECK(store.stored_records(duraq::detail::keys::blocks) == 0);
}

TEST_CASE("idle, unopened and staged queues do not pin the journal") {
    rig<> store;
    store->data_queue<int>(1).push({.value = 1});
    store->data_queue<int>(2).push({.value = 2});
    store.reopen();
    auto staged = store->data_queue<int>(2);
    staged.begin_restore();
    staged.clear();
    auto busy = store->data_queue<int>(3, {.capacity = 10});
    for (int round = 0; round < 200; ++round) {
        push_range(busy, 1, 1000);
        store->commit();
    }
    CHECK(store->statistics().journal_bytes < 150'000);
    store.kill_and_reopen();
    CHECK(notation(store->data_queue<int>(1).pop(5)) == "1");
    CHECK(notation(store->data_queue<int>(2).pop(5)) == "2");
}

TEST_CASE("a read that fails is an error, and the values stay") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    push_range(queue, 1, 10'000);
    store->commit();
    store.spy.fail_reads = true;
    check_error(errc::storage_failure, {"injected read fault"}, [&] { queue.pop(); });
    check_error(errc::storage_failure, {"injected read fault"}, [&] { queue.pop(10); });
    check_error(errc::storage_failure, {"injected read fault"}, [&] { (void)queue.peek_oldest(); });
    store.spy.fail_reads = false;
    CHECK(queue.pop(20'000).size() == 10'000);
}

TEST_CASE("after a stop that may have lost values, each queue shows a gap") {
    rig<> store{{.commits = commit_mode::background}};
    store.options.commit_interval = 24h;
    store.reopen();
    store->event_queue<int>(2).push(1);
    for (const int value : {1, 2}) {
        store->data_queue<int>(1).push({.value = value});
        value == 1 ? void(store->commit()) : store->sync();
    }
    store.kill();
    std::string expected = "1 2 3*";
    SUBCASE("a reboot") {
        simulate_reboot(store.path());
    }
    SUBCASE("a reboot that lost the side files' headers") {
        for (const char* name : {"/side.0", "/side.1"})
            write_file(store.path() + name, read_file(store.path() + name).replace(0, 64, 64, '\0'));
    }
    SUBCASE("side files that were deleted") {
        for (const char* name : {"/side.0", "/side.1"}) fs::remove(store.path() + name);
        expected = "1 3*";
    }
    store.reopen();
    CHECK(store->statistics().opened_after_possible_loss);
    CHECK(store.log.has("may be lost"));
    store.kill_and_reopen();
    CHECK_FALSE(store->statistics().opened_after_possible_loss);
    store->data_queue<int>(1).push({.value = 3});
    CHECK(notation(store->data_queue<int>(1).pop(5)) == expected);
    CHECK(notation(store->event_queue<int>(2).pop(5)) == "e1 OVF");
}

TEST_CASE("the limits hold: 16 MiB values, 100,000 queues and the largest capacity") {
    const scratch directory;
    const std::string largest(duraq::max_value_bytes, 'x');
    {
        duraq::store store{directory.root()};
        auto large = store.event_queue<std::string>(0);
        large.push(largest);
        check_error(errc::too_large, {"16777217", "16777216"}, [&] { large.push(largest + "x"); });
        check_error(errc::too_large, {"16777217"},
                    [&] { large.push_all(std::array<std::string, 2>{"small", largest + "x"}); });
        for (int id = 1; id < 100'000; ++id) {
            store.data_queue<int>(static_cast<std::uint32_t>(id), {.capacity = 0xFFFF'FFFF}).push({.value = id});
        }
        check_error(errc::too_large, {"diagnostics"}, [&] { store.data_queue<int>(1).push({.diagnostics = largest}); });
    }
    duraq::store store{directory.root()};
    CHECK(store.queues().size() == 100'000);
    const auto large = store.event_queue<std::string>(0).pop(5);
    CHECK((large.size() == 1 && large[0].value == largest));
    CHECK(notation(store.data_queue<int>(99'999).pop(5)) == "99999");
    CHECK(store.data_queue<int>(1).capacity() == 0xFFFF'FFFF);
}

TEST_SUITE_END();
