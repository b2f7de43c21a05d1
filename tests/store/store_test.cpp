#include "support/rig.hpp"

#include <future>
#include <thread>

using namespace testing;
using namespace std::chrono_literals;
using duraq::commit_mode;
using duraq::errc;

namespace {

struct refused {};

/// A stack's own class.
struct reading {
    float number = 0;
    std::uint32_t quality = 0;
    std::string note;
};

struct failing_staging : duraq::staged {
    static void commit(duraq::staging_control& /*queue*/) { throw std::runtime_error{"out of luck"}; }
};

} // namespace

template <>
struct duraq::data_value_traits<reading> {
    using payload_type = float;
    static data_value<float> to_data_value(const reading& own) {
        return {.value = own.number, .status = own.quality, .diagnostics = own.note};
    }
    static reading from_data_value(data_value<float>&& value) {
        return {value.value, value.status, std::move(value.diagnostics)};
    }
};

TEST_SUITE_BEGIN("store");

TEST_CASE("the background thread commits by itself, and says so") {
    rig<> store{{.commits = commit_mode::background}};
    std::atomic<int> notices = 0;
    store.options.on_synced = [&] { ++notices; };
    SUBCASE("at its interval") {
        store.options.commit_interval = 1ms;
    }
    SUBCASE("on request") {
        store.options.commit_interval = 24h;
    }
    store.reopen();
    store->data_queue<int>(1).push({.value = 1});
    const auto change = store->last_change();
    if (store.options.commit_interval == 24h) {
        CHECK_FALSE(store->is_synced(change));
        store->request_commit();
    }
    REQUIRE(eventually([&] { return store->is_synced(change) && notices > 0; }));
    CHECK(store->statistics().commits > 0);
    store.close();
}

TEST_CASE("a host commits every change, or when it chooses") {
    for (const auto mode : {commit_mode::every_change, commit_mode::manual}) {
        rig<> store{{.commits = mode}};
        store.spy.before_write = [host = std::this_thread::get_id()] { CHECK(std::this_thread::get_id() == host); };
        auto queue = store->data_queue<int>(1);
        push_range(queue, 1, 3);
        queue.pop();
        CHECK(store->statistics().commits == (mode == commit_mode::manual ? 0 : 5));
        CHECK(store->is_synced(store->last_change()) == (mode != commit_mode::manual));
        CHECK(store->commit());
        CHECK(store->is_synced(store->last_change()));
    }
}

TEST_CASE("with a commit at every change, a failed commit says that the change was made") {
    // Without a directory, so that no log can stand in for the storage.
    rig<> store{{.on = medium::memory, .commits = commit_mode::every_change}};
    auto queue = store->data_queue<int>(1);
    store.spy.fail_writes = true;
    check_error(errc::not_synced, {"injected write fault"}, [&] { queue.push_all({{1}, {2}}); });
    CHECK(notation(queue.pop()) == "1");
    store.spy.fail_writes = false;
}

TEST_CASE("a group that was undone, or that changed nothing, is announced as durable too") {
    rig<> store;
    int notices = 0;
    store.options.on_synced = [&] { ++notices; };
    store.reopen();
    auto queue = store->event_queue<int>(1);
    for (const bool is_undone : {false, true}) {
        store->commit();
        notices = 0;
        duraq::change_id change{};
        const auto group = [&] {
            change = store->last_change();
            if (is_undone) queue.push(1), throw std::runtime_error{"undone"};
        };
        CHECK(duraq::detail::attempt([&] { store->atomically(group); }) != is_undone);
        store->commit();
        CHECK((notices == 1 && store->is_synced(change) && queue.empty()));
    }
    store.close();
}

TEST_CASE("an idle store writes nothing") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    push_range(queue, 1, 5000);
    store->commit();
    const std::uint64_t batches = store.spy.batches;
    CHECK(queue.read(10).size() == 10);
    queue.resize(queue.capacity());
    store->commit();
    CHECK(store.spy.batches == batches);

    store.close();
    const auto files = files_in(store.path());
    store.reopen();
    store.close();
    CHECK((files_in(store.path()) == files));
}

TEST_CASE("a failed commit reaches the log, the statistics and the next sync, and loses nothing") {
    rig<> store;
    store->data_queue<int>(1).push({.value = 1});
    store.spy.fail_writes = true;
    CHECK_FALSE(store->commit());
    CHECK_FALSE(store->is_synced(store->last_change()));
    CHECK(store.log.has("injected write fault"));
    CHECK(store->statistics().commit_failures == 1);
    CHECK(store->statistics().last_error.find("injected write fault") != std::string::npos);

    store.spy.fail_writes = false;
    CHECK(store->commit());
    check_error(errc::storage_failure, {"injected write fault", "on disk now"}, [&] { store->sync(); });
    store->sync();

    store->data_queue<int>(1).push({.value = 2});
    store.spy.fail_writes = true;
    check_error(errc::storage_failure, {"injected write fault"}, [&] { store->close(); });
    store.spy.fail_writes = false;
    store.reopen();
    CHECK(notation(store->data_queue<int>(1).pop(5)) == "1 2");
}

TEST_CASE("push does not wait for the disk while the budget has room, and then waits or is refused") {
    rig<> store{{.commits = commit_mode::background}};
    store.options.memory_budget_bytes = 64 << 10;
    store.options.commit_interval = std::chrono::hours{24};
    SUBCASE("wait") {}
    SUBCASE("refuse") {
        store.options.when_busy = duraq::when_busy::refuse;
    }
    store.reopen();
    std::promise<void> disk;
    auto queue = store->data_queue<int>(1);
    store.spy.before_write = [ready = disk.get_future().share()] { ready.wait(); };

    int pushed = 0;
    while (store->statistics().uncommitted_bytes < 4096) queue.push({.value = pushed++});
    CHECK(store->statistics().commits == 0);
    auto more = std::async(std::launch::async, [&] {
        while (pushed < 20'000) {
            queue.push({.value = pushed});
            ++pushed;
        }
    });
    if (store.options.when_busy == duraq::when_busy::refuse)
        check_error(errc::busy, {"memory_budget_bytes"}, [&] { more.get(); });
    CHECK(store->statistics().uncommitted_bytes < 4200);
    disk.set_value();
    if (more.valid()) more.get();
    CHECK(queue.pop(30'000).size() == pushed);
}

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

TEST_CASE("a factory makes durable and ordinary queues of one type") {
    const scratch directory;
    {
        duraq::store store{directory.root()};
        const duraq::queue_factory factory{store};
        CHECK(factory.supports_durable_queues());
        for (const bool durable : {false, true}) {
            duraq::data_queue<int> queue = factory.data_queue<int>(durable ? 1 : 2, durable, {.capacity = 5000});
            push_range(queue, 1, 20'000);
            CHECK(queue.durable() == durable);
            CHECK(notation(queue.pop(2)) == "15001* 15002");
        }
    }
    const auto stored = duraq::store{directory.root()}.queues();
    REQUIRE(stored.size() == 1);
    CHECK(stored[0].id == 1);

    duraq::basic_store<duraq::policies<duraq::memory_storage>> in_memory{duraq::memory_storage{}};
    CHECK_FALSE(duraq::basic_queue_factory{in_memory}.supports_durable_queues());
    const duraq::queue_factory bare;
    CHECK_FALSE(bare.supports_durable_queues());
    CHECK(bare.event_queue<int>(1, false).empty());
    check_error(errc::not_supported, {"outlives the process"}, [&] { (void)bare.event_queue<int>(1, true); });
}

TEST_CASE("traits let a stack queue its own class") {
    rig<> store;
    auto queue = store->data_queue<reading>(1, {.capacity = 2, .keep_diagnostics = true});
    for (const float number : {1.0F, 2.5F, 3.0F}) queue.push({number, 0x40000000, std::string(100, 'n')});
    const reading first = *queue.pop();
    CHECK(first.number == 2.5F);
    CHECK(first.quality == 0x40000480);
    CHECK(first.note == std::string(100, 'n'));
}

TEST_CASE("a handle that outlives its store, or was moved from, gets an error") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    check_error(errc::in_use, {"queue 1", "already open"}, [&] { (void)store->data_queue<int>(1); });
    auto moved = std::move(queue);
    check_error(errc::invalid_state, {"moved from"},
                [&] { queue.pop(); }); // NOLINT(bugprone-use-after-move): the point
    moved.begin_restore();
    store.reopen();
    check_error(errc::closed, {fs::path{store.path()}.make_preferred().string(), "closed"}, [&] { moved.push({}); });
    check_error(errc::closed, {}, [&] { moved.pop(); });
    check_error(errc::closed, {}, [&] { (void)moved.size(); });
    moved.commit_restore();
    moved.abort_restore();
}

TEST_CASE("values and statistics are formatted as plain text") {
    const duraq::data_value<std::string> sample{"a\x1b[2J\né", 0x480, 0, 116'444'736'000'000'001};
    CHECK(fmt::format("{}", sample) ==
          R"("a\x1b[2J\x0aé" status=0x00000480 (overflow) source=1601-01-01T00:00:00.0000000Z )"
          "server=1970-01-01T00:00:00.0000001Z");
    CHECK(fmt::format("{}", duraq::queued_event<std::vector<int>>{{1, 2}, -1}) ==
          "[1, 2] time=1600-12-31T23:59:59.9999999Z");
    CHECK(fmt::format("{:>7}", duraq::discard::newest) == " newest");

    rig<> store;
    auto queue = store->data_queue<double>(7, {.capacity = 2});
    push_range(queue, 1, 3);
    queue.pop();
    CHECK(fmt::format("{}", store->queues().at(0)) ==
          "data queue 7 type=float64 serializer=packed size=1 capacity=2 discard=oldest "
          "keep_diagnostics=false sampling_interval_ticks=0 dropped=1 overwritten=0 duplicates=0");
    CHECK(fmt::format("{}", store->statistics()).starts_with("queues=1 pushed=3 consumed=1 dropped=1 commits=0"));
}

TEST_SUITE_END();
