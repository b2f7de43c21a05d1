#include "support/rig.hpp"

#include <thread>

using namespace testing;

namespace age {
namespace {

using namespace duraq::detail;

/// A queue with a limit of 1,600 ticks, whose time the test makes.
struct timed_queue {
    timed_queue() {
        edit().rewrite([this](queue_state&) { edit().set_options({.max_age_ticks = 1600}); });
    }

    [[nodiscard]] queue_editor edit() { return {state, queue}; }

    store_mutex lock;
    std::lock_guard<store_mutex> guard{lock};
    store_state state{lock, {1 << 20, 4096}};
    queue_record& queue = (state.log().resume({}, {}, operation_writer{}), queue_editor::create(state, {}, {}));
};

} // namespace

TEST_SUITE_BEGIN("age");

TEST_CASE("no value goes before its limit, or stays an eighth longer, and a replay agrees") {
    timed_queue live;
    const queue_state& queue = live.queue.state();
    std::vector<std::uint64_t> pushed_at;
    dice random{1};
    for (std::uint64_t now = 0; now < 100'000;) {
        if (now / 5000 % 2 == 0 && random.one_in(2))
            live.edit().append({}, append_mode::add, false), pushed_at.push_back(now);
        if (queue.size() != 0 && random.one_in(30) && live.edit().can_replace_in_tail({}))
            live.edit().append({}, append_mode::overwrite, queue.gap_at_end, true), pushed_at.back() = now;
        if (random.one_in(500)) live.edit().rewrite([](queue_state&) {});
        const std::uint64_t step = random.below(20);
        live.edit().age(step);
        now += step;
        if (queue.head != 0) REQUIRE(now - pushed_at.at(queue.head - 1) >= 1600);
        if (queue.size() != 0) REQUIRE(now - pushed_at.at(queue.head) < 1800 + 20);
        if (now < 52'000) continue;
        store_state replayed{live.lock, {1 << 20, 4096}};
        replay{replayed}.uncommitted({live.state.log().files().of(0).data(), live.state.log().size()});
        std::array<std::string, 2> snapshots;
        live.queue.state().save_snapshot(snapshots[0]);
        replayed.queues().find(queue_key{})->state().save_snapshot(snapshots[1]);
        CHECK(snapshots[0] == snapshots[1]);
        break;
    }
    CHECK(queue.counters.dropped == queue.head);
    CHECK(queue.head > 1000);
}

TEST_CASE("old values go while nothing is pushed and no handle is open, and leave a mark") {
    rig<> store{{.commits = duraq::commit_mode::background}};
    store.options.commit_interval = std::chrono::milliseconds{1};
    constexpr duraq::queue_options brief{.max_age_ticks = 20 * duraq::ticks_per_millisecond};
    store->data_queue<int>(1, brief).push_all(std::vector<duraq::data_value<int>>(9000));
    store->event_queue<int>(2, brief).push(1);
    store.reopen();
    while (store->queues().at(0).size + store->queues().at(1).size != 0) std::this_thread::yield();
    store.reopen();
    auto values = store->data_queue<int>(1);
    CHECK(values.options() == brief);
    CHECK(values.counters().dropped == 9000);
    values.resize({.max_age_ticks = 0});
    values.push({1});
    CHECK(contents(values) == "1*");
    CHECK(notation(store->event_queue<int>(2).pop(9)) == "OVF");
}

TEST_CASE("without a thread, a read drops them") {
    auto queue = duraq::queue_factory{}.event_queue<int>(1, false, {.max_age_ticks = duraq::ticks_per_millisecond});
    queue.push(1);
    while (!queue.peek_oldest().value().overflow) std::this_thread::yield();
    CHECK(queue.counters().dropped == 1);
}

TEST_CASE("a value ages from its push, however seldom the queue is looked at") {
    timed_queue live;
    const auto at = [&, start = ageing::clock::now()](duraq::ticks time) {
        ageing::update(live.state, live.queue, start + ageing::tick_span{time});
        return live.queue.state().size();
    };
    live.edit().rewrite([&](queue_state&) { live.edit().set_options({.max_age_ticks = 1'600'000}); });
    at(0), live.edit().append({}, append_mode::add, false);
    at(1'000'000), live.edit().append({}, append_mode::add, false);
    SUBCASE("at each limit") {
        CHECK(at(1'599'999) == 2);
        CHECK(at(1'800'000) == 1);
        CHECK(at(2'599'999) == 1);
    }
    CHECK(at(2'800'000) == 0);
}

TEST_CASE("the first read after a pause gets no value that is over the limit") {
    for (const auto commits : {duraq::commit_mode::manual, duraq::commit_mode::every_change}) {
        rig<> store{{.commits = commits}};
        auto queue = store->data_queue<int>(1, {.max_age_ticks = 20 * duraq::ticks_per_millisecond});
        queue.push({1});
        std::this_thread::sleep_for(std::chrono::milliseconds{30});
        CHECK(queue.read(9).empty());
    }
}

TEST_CASE("timestamps that jump by centuries drop nothing") {
    rig<> store;
    {
        auto queue = store->data_queue<int>(1, {.max_age_ticks = 3600 * duraq::ticks_per_second});
        for (const duraq::ticks time : {duraq::ticks{1}, duraq::now(), 2 * duraq::now(), duraq::ticks{0}})
            queue.push({1, 0, time, time});
    }
    store.reopen();
    CHECK(store->data_queue<int>(1).pop(9).size() == 4);
    check_error(duraq::errc::invalid_argument, {"max_age_ticks"},
                [&] { std::ignore = store->data_queue<int>(2, {.max_age_ticks = -1}); });
}

TEST_CASE("the counters tell how many values the reader never got, though some were dropped while it had them") {
    for (const duraq::discard rule : {duraq::discard::oldest, duraq::discard::newest}) {
        rig<> store;
        std::uint64_t pushed = 0;
        std::uint64_t got = 0;
        {
            auto queue = store->event_queue<int>(1, {10, rule});
            for (dice random{4}; pushed < 2000 || !queue.empty();) {
                const auto batch = queue.read(random.below(14));
                for (std::uint32_t left = pushed < 2000 ? random.below(16) : 0; left != 0; --left, ++pushed)
                    queue.push(1);
                queue.consume(batch.size() / 2);
                queue.consume(batch.size() - (batch.size() / 2));
                got +=
                    static_cast<std::uint64_t>(std::ranges::count(batch, false, &duraq::queued_event<int>::overflow));
            }
        }
        store.kill_and_reopen();
        store->event_queue<int>(1).resize(5);
        store.reopen();
        const duraq::queue_counters counters = store->queues().at(0).counters;
        CHECK(counters.dropped_after_read > 0);
        CHECK(counters.dropped - counters.dropped_after_read == pushed - got);
    }
}

TEST_SUITE_END();

} // namespace age
