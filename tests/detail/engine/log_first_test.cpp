// What an interval and a sync write. The tests wait for events, and assert nothing about time.

#include "support/rig.hpp"

#include <duraq/detail/stored/live_status.hpp>

#include <atomic>
#include <thread>

using namespace testing;

namespace log_first {
namespace {

struct ticking_rig : rig<> {
    explicit ticking_rig(medium on = medium::lmdb) : rig{{.on = on, .commits = duraq::commit_mode::background}} {
        options.commit_interval = std::chrono::milliseconds{1};
        options.memory_budget_bytes = 4U << 20U;
        reopen();
    }

    void await_interval() {
        const duraq::change_id latest = (*this)->last_change();
        REQUIRE(eventually([&] { return (*this)->is_synced(latest); }));
    }
};

/// Nothing reaches the disk unless the test asks.
struct synced_rig : rig<> {
    synced_rig() : rig{{.commits = duraq::commit_mode::background}} {
        options.commit_interval = std::chrono::hours{24};
        reopen();
        (*this)->data_queue<int>(1).push({.value = 1});
        (*this)->commit();
    }

    void push_and_sync(int first, int last) {
        auto queue = (*this)->data_queue<int>(1);
        push_range(queue, first, last);
        (*this)->sync();
    }

    /// After kill(): as after a power cut, with the side files' headers lost, so that only what was synced counts.
    void lose_headers() const {
        for (const char* name : {"/side.0", "/side.1"})
            write_file(path() + name, read_file(path() + name).replace(0, 64, 64, '\0'));
    }

    /// The queue must hold the numbers from 1 to `last`, and then a gap.
    void check_holds_through(int last) {
        auto queue = (*this)->data_queue<int>(1);
        queue.push({.value = 0});
        const auto values = queue.read(duraq::max_capacity);
        REQUIRE(values.size() == last + 1);
        int next = 1;
        CHECK(std::all_of(values.begin(), values.end() - 1, [&](const auto& one) { return one.value == next++; }));
        CHECK(values.back().overflow());
    }
};

} // namespace

TEST_SUITE_BEGIN("log_first");

TEST_CASE("an interval puts its changes on disk without a batch, and they survive a restart of the machine") {
    ticking_rig store;
    {
        auto queue = store->data_queue<int>(1);
        store.await_interval();
        const std::uint64_t batches = store.spy.batches;
        for (int first = 1; first < 2000; first += 100) {
            push_range(queue, first, first + 99);
            store.await_interval();
        }
        CHECK(store.spy.batches == batches);
    }
    CHECK(store->statistics().commits >= 20);
    CHECK(duraq::detail::read_live_status(store.path()).value().commits == store->statistics().commits);
    store.kill();
    simulate_reboot(store.path());
    store.reopen();
    CHECK(store->data_queue<int>(1).size() == 2000);
}

TEST_CASE("a storage without a directory gets a batch at each interval") {
    ticking_rig store{medium::memory};
    auto queue = store->data_queue<int>(1);
    store.await_interval();
    const std::uint64_t batches = store.spy.batches;
    queue.push({.value = 1});
    store.await_interval();
    CHECK(store.spy.batches > batches);
}

TEST_CASE("a drained backlog gives back its space with no further change") {
    ticking_rig store;
    auto queue = store->event_queue<std::string>(1);
    for (int count = 0; count < 500; ++count) queue.push(std::string(2000, 'x'));
    store->commit();
    const std::uint64_t batches = store.spy.batches;
    CHECK(queue.pop(500).size() == 500);
    store.await_interval();
    CHECK(store.spy.batches > batches);
}

TEST_CASE("one value is made durable by the log alone, whoever asks") {
    using enum duraq::commit_mode;
    for (const duraq::commit_mode mode : {background, every_change, manual}) {
        CAPTURE(mode);
        rig<> store{{.commits = mode}};
        store.options.commit_interval = std::chrono::hours{24};
        store.reopen();
        {
            auto queue = store->data_queue<int>(1);
            const std::uint64_t batches = store.spy.batches;
            for (int value = 1; value <= 20; ++value) {
                queue.push({.value = value});
                if (mode == manual) store->sync();
                if (mode == background) store->request_commit();
                REQUIRE(eventually([&, change = store->last_change()] { return store->is_synced(change); }));
            }
            CHECK(store.spy.batches == batches);
            CHECK(store->statistics().uncommitted_bytes == 0);
        }
        store.kill();
        simulate_reboot(store.path());
        store.reopen();
        CHECK(store->data_queue<int>(1).size() == 20);
    }
}

TEST_CASE("while the storage refuses commits, each interval still syncs the log") {
    ticking_rig store;
    auto queue = store->data_queue<int>(1);
    store.spy.fail_writes = true;
    // The background thread may have committed all that came before.
    queue.push({.value = 0});
    CHECK_FALSE(store->commit());
    for (int value = 1; value <= 5; ++value) {
        queue.push({.value = value});
        store.await_interval();
    }
    check_error(duraq::errc::storage_failure, {"on disk now", "injected write fault"}, [&] { store->sync(); });
    store.spy.fail_writes = false;
    CHECK(eventually([&] { return store.log.has("commits again"); }));
}

TEST_CASE("a sync during a commit also covers the segment that is being written") {
    synced_rig store;
    std::atomic<bool> writing = false;
    std::atomic<bool> may_go_on = false;
    store.spy.before_write = [&] {
        writing = true;
        CHECK(eventually([&] { return may_go_on.load(); }));
    };
    store.push_and_sync(2, 30'000);
    store->data_queue<int>(1).push({.value = 30'001});
    const scratch image;
    {
        const std::jthread commit{[&] { store->commit(); }};
        REQUIRE(eventually([&] { return writing.load(); }));
        store.push_and_sync(30'002, 60'000);
        store->data_queue<int>(1).push({.value = -1});
        fs::copy(store.path(), image / "store");
        may_go_on = true;
    }
    store.close();
    store.spy.before_write = nullptr;
    fs::remove_all(store.path());
    fs::copy(image / "store", store.path());
    store.lose_headers();
    store.reopen();
    store.check_holds_through(60'000);
}

TEST_CASE("an earlier format's synced copy gives what its side file lacks, and is then removed") {
    synced_rig store;
    store.push_and_sync(2, 30'000);
    int last = 30'000;
    store.push_and_sync(30'001, 30'100);
    store.kill();
    for (const std::string number : {"0", "1"}) {
        fs::rename(store.path() + "/side." + number, store.path() + "/synced." + number);
        write_file(store.path() + "/side." + number, std::string(16384, '\0'));
    }
    SUBCASE("whole") {
        last = 30'100;
    }
    SUBCASE("up to a torn sync") {
        std::string bytes = read_file(store.path() + "/synced.0");
        bytes.at(bytes.find_last_not_of('\0') - 20) ^= 1;
        write_file(store.path() + "/synced.0", bytes);
    }
    store.reopen();
    CHECK_FALSE((fs::exists(store.path() + "/synced.0") || fs::exists(store.path() + "/synced.1")));
    store.kill();
    simulate_reboot(store.path());
    store.reopen();
    store.check_holds_through(last);
}

TEST_CASE("large values are written about once, in full blocks, and their file levels off") {
    synced_rig store;
    std::vector<duraq::event_queue<std::string>> queues;
    for (std::uint32_t id = 10; id < 20; ++id) queues.push_back(store->event_queue<std::string>(id, {.capacity = 300}));
    dice random{3};
    std::uint64_t pushed_bytes = 0;
    std::uintmax_t half_way = 0;
    for (int turnover = 1; turnover <= 40; ++turnover) {
        for (std::size_t count = 0; count < 3000; ++count) {
            const std::string event(100 + random.below(1900), 'x');
            queues[count % queues.size()].push(event);
            pushed_bytes += event.size();
        }
        store->sync();
        if (turnover == 20) half_way = fs::file_size(store.path() + "/data.mdb");
    }
    CHECK(store.spy.bytes_written < pushed_bytes * 11 / 10);
    CHECK(fs::file_size(store.path() + "/data.mdb") < half_way * 11 / 10);
}

TEST_CASE("a push that finds its segment full waits for the background thread, and fails if that does") {
    synced_rig store;
    store.options.memory_budget_bytes = std::size_t{64} << 10U;
    store.reopen();
    auto queue = store->data_queue<int>(1);
    std::atomic<bool> pusher_wrote = false;
    store.spy.before_write = [&, pusher = std::this_thread::get_id()] {
        if (std::this_thread::get_id() == pusher) pusher_wrote = true;
    };
    push_range(queue, 2, 20'000);
    CHECK_FALSE(pusher_wrote.load());

    store.spy.fail_writes = true;
    check_error(duraq::errc::storage_failure, {"injected write fault"}, [&] { push_range(queue, 1, 20'000); });
    store.spy.fail_writes = false;
    push_range(queue, 1, 20'000);
    CHECK(queue.size() > 40'000);
    store.close();
}

TEST_CASE("steady syncs write one page each") {
    for (const std::size_t bytes : {10U, 120U, 1400U, 2500U, 3900U}) {
        CAPTURE(bytes);
        const scratch place;
        duraq::detail::journal log;
        log.attach(place.root());
        log.resume({}, {}, duraq::detail::operation_writer{});
        log.reserve(1U << 20U);
        const auto page_at = [](std::size_t size) { return (duraq::detail::side_file::header_bytes + size) / 4096; };
        std::size_t pages = 0;
        for (int sync = 0; sync < 100; ++sync) {
            const std::size_t start = log.size();
            log.put(duraq::detail::opcode::duplicate, 0, std::string(bytes, 'x'));
            log.publish();
            log.add_sync_point(true);
            pages += 1 + page_at(log.size() - 1) - page_at(start);
        }
        CHECK(pages == 100);
        CHECK(log.files().of(0).up_to_last_sync_point(0).value().size == log.size());
    }
}

TEST_SUITE_END();

} // namespace log_first
