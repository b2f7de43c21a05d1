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

void wait_until(const std::function<bool()>& holds) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    for (; !holds(); std::this_thread::yield()) REQUIRE(std::chrono::steady_clock::now() < deadline);
}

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
            live.edit().replace_in_tail({}, append_mode::overwrite, queue.gap_at_end), pushed_at.back() = now;
        if (random.one_in(500)) live.edit().rewrite([](queue_state&) {});
        const std::uint64_t step = random.below(20);
        live.edit().age(ageing::tick_span{step});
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
    wait_until([&] { return store->queues().at(0).size + store->queues().at(1).size == 0; });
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
    wait_until([&] { return queue.peek_oldest().value().overflow; });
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

TEST_CASE("the newest value keeps its age when those before it are cut off") {
    constexpr duraq::ticks limit = 400 * duraq::ticks_per_millisecond;
    auto queue =
        duraq::queue_factory{}.data_queue<int>(1, false, {.discard = duraq::discard::newest, .max_age_ticks = limit});
    push_range(queue, 1, 5);
    std::this_thread::sleep_for(std::chrono::milliseconds{250});
    std::ignore = queue.peek_oldest();
    queue.resize(2);
    std::this_thread::sleep_for(std::chrono::milliseconds{250});
    CHECK(contents(queue) == "");
}

TEST_CASE("only the queues that have a limit and a value are visited, and each only once its step has ended") {
    timed_queue live;
    const auto visits_after = [&](duraq::ticks time) {
        int visits = 0;
        live.state.queues().for_each_due(live.queue.contents.aged_at + ageing::tick_span{time},
                                         [&](queue_record&) { ++visits; });
        return visits;
    };
    for (std::uint32_t id = 1; id < 9; ++id)
        queue_editor{live.state, queue_editor::create(live.state, {.key = {0, id}}, {})}.append({}, append_mode::add,
                                                                                                false);
    visits_after(duraq::ticks_per_second);
    CHECK(visits_after(duraq::ticks_per_second) == 0);
    live.edit().append({}, append_mode::add, false);
    CHECK(visits_after(0) == 0);
    CHECK(visits_after(duraq::ticks_per_second) == 1);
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

TEST_SUITE_END();

} // namespace age
