// What the background thread does at each interval. The tests wait for events, and assert nothing about time.

#include "support/rig.hpp"

#include <duraq/detail/stored/live_status.hpp>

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

    static void await(const std::function<bool()>& condition) {
        while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }

    void await_interval() {
        const duraq::change_id latest = (*this)->last_change();
        await([&] { return (*this)->is_synced(latest) && (*this)->statistics().uncommitted_bytes == 0; });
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
            log.fence(true);
            pages += 1 + page_at(log.size() - 1) - page_at(start);
        }
        CHECK(pages == 100);
        CHECK(log.files().of(0).fenced(0).value().size == log.size());
    }
}

TEST_SUITE_END();

} // namespace log_first
