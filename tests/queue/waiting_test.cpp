#include "support/rig.hpp"

#include <future>
#include <thread>

using namespace testing;
using namespace std::chrono_literals;

namespace waiting {

using ids = std::vector<std::uint32_t>;
constexpr auto deadline = 1min;

TEST_SUITE_BEGIN("waiting");

TEST_CASE("the open queues that a pop would get something from are listed, and no others") {
    rig<> store;
    store->data_queue<int>(9).push({});
    auto values = store->data_queue<int>(1);
    auto events = store->event_queue<int>(2);
    CHECK(store->wait_for_data(1ms).empty());
    CHECK_FALSE(values.wait_for_data(1ms));
    values.mark_gap();
    events.mark_gap();
    CHECK(store->wait_for_data(0ms) == ids{2});
    values.push({});
    CHECK(store->wait_for_data(deadline) == ids{2, 1});
    CHECK(values.wait_for_data(std::chrono::hours::max()));
    events.pop();
    CHECK_THROWS(store->atomically([&] { events.push(1), values.pop(), throw std::runtime_error{"undo"}; }));
    CHECK(store->wait_for_data(0ms) == ids{1});
    values.erase();
    {
        const auto backlog = store->data_queue<int>(9);
        CHECK(store->wait_for_data(0ms) == ids{9});
    }
    CHECK(store->wait_for_data(0ms).empty());

    events.begin_restore();
    events.push(1);
    CHECK(store->wait_for_data(0ms) == ids{2});
    events.pop();
    CHECK(store->wait_for_data(0ms).empty());
    events.commit_restore();
    events.push_all({1, 2});
    CHECK(store->wait_for_data(0ms) == ids{2});
    store->atomically([&] {
        check_error(duraq::errc::invalid_state, {"atomically"}, [&] { std::ignore = store->wait_for_data(1ms); });
        check_error(duraq::errc::invalid_state, {"atomically"}, [&] { std::ignore = events.wait_for_data(1ms); });
    });
}

TEST_CASE("no wake-up is lost between two threads that wait for each other") {
    rig<> store;
    auto there = store->event_queue<int>(1);
    auto back = duraq::queue_factory{}.event_queue<int>(1, false);
    const std::jthread echo{[&](const std::stop_token& stop) {
        while (!store->wait_for_data(deadline, stop).empty()) back.push(there.pop().value().value);
    }};
    for (int number = 0; number < 500; ++number) {
        there.push(number);
        REQUIRE(back.wait_for_data(deadline));
        REQUIRE(back.pop().value().value == number);
    }
}

TEST_CASE("a change wakes only those who wait for its queue") {
    using namespace duraq::detail;
    std::mutex lock;
    data_watch watch;
    const std::array queues{std::make_shared<queue_record>(), std::make_shared<queue_record>()};
    int looks = 0;
    const std::jthread other{[&](const std::stop_token& stop) {
        std::unique_lock guard{lock};
        watch.wait(guard, queues[0], deadline, stop, [&] { return ++looks == 0; });
    }};
    queues[1]->state().erased = true;
    for (int count = 0; count < 100; ++count) {
        std::this_thread::sleep_for(200us);
        const std::lock_guard guard{lock};
        queues[1]->watched = true;
        watch.note_change(*queues[1]);
    }
    const std::lock_guard guard{lock};
    // A wait may also end without a reason now and then.
    CHECK(looks < 10);
}

TEST_CASE("a stop, an erase and a close each end a wait") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    std::stop_source stop;
    auto one = std::async(std::launch::async, [&] { return queue.wait_for_data(deadline, stop.get_token()); });
    auto any = std::async(std::launch::async, [&] { return store->wait_for_data(deadline); });
    std::this_thread::sleep_for(5ms);
    SUBCASE("stop") {
        stop.request_stop();
        CHECK_FALSE(one.get());
    }
    SUBCASE("erase") {
        queue.erase();
        check_error(duraq::errc::invalid_state, {"erased"}, [&] { one.get(); });
    }
    SUBCASE("close") {}
    store->close();
    if (one.valid()) check_error(duraq::errc::closed, {}, [&] { one.get(); });
    check_error(duraq::errc::closed, {}, [&] { any.get(); });
}

TEST_CASE("an event loop is woken once for each time that it has looked, and at close") {
    int calls = 0;
    rig<> store;
    store.options.on_data = [&] { ++calls; };
    store.reopen();
    auto first = store->data_queue<int>(1);
    auto second = store->data_queue<int>(2);
    CHECK(calls == 0);
    push_range(first, 1, 5);
    push_range(second, 1, 5);
    CHECK(calls == 1);
    // The loop may drain the queues after it has looked, and must still hear of their next values.
    CHECK(store->wait_for_data(0ms) == ids{1, 2});
    first.clear();
    first.push({});
    CHECK(calls == 2);
    store->close();
    CHECK(calls == 3);
}

TEST_SUITE_END();

} // namespace waiting
