#include "support/rig.hpp"

#include <future>
#include <thread>

using namespace testing;

namespace {

constexpr int value_count = 30'000;

/// Counts values that came out of order, or after a gap without a mark.
int consume_all(duraq::data_queue<int>& queue, bool in_two_steps) {
    int faults = 0;
    for (int last = 0; last != value_count;) {
        const auto values = in_two_steps ? queue.read(50) : queue.pop(7);
        if (in_two_steps) queue.consume(values.size());
        if (values.empty()) std::this_thread::yield();
        for (const auto& sample : values) {
            if (sample.value <= last || (sample.value != last + 1 && !sample.overflow())) ++faults;
            last = sample.value;
        }
    }
    return faults;
}

} // namespace

TEST_SUITE_BEGIN("thread");

TEST_CASE("each queue has a producer and a consumer, while others sync") {
    for (const std::size_t budget : {std::size_t{256} << 10U, std::size_t{128} << 20U}) {
        const scratch directory;
        duraq::store store{directory.root(),
                           {.commit_interval = std::chrono::milliseconds{1}, .memory_budget_bytes = budget}};
        std::array queues{store.data_queue<int>(1), store.data_queue<int>(2, {3000, duraq::discard::oldest}),
                          store.data_queue<int>(3, {3000, duraq::discard::newest}), store.data_queue<int>(4)};
        std::vector<std::future<int>> consumers;
        std::vector<std::jthread> threads;
        for (auto& queue : queues) {
            threads.emplace_back([&queue] { push_range(queue, 1, value_count); });
            consumers.push_back(
                std::async(std::launch::async, consume_all, std::ref(queue), consumers.size() % 2 == 1));
        }
        threads.emplace_back([&](const std::stop_token& stop) {
            while (!stop.stop_requested()) store.sync();
        });
        for (auto& consumer : consumers) CHECK(consumer.get() == 0);
        CHECK(queues[0].counters().dropped == 0);
    }
}

TEST_CASE("no thread sees half an atomic group") {
    rig<> store{{.commits = duraq::commit_mode::background}};
    auto left = store->data_queue<int>(1);
    auto right = store->data_queue<int>(2);
    const std::jthread producer{[&] {
        for (int round = 0; round < 5000; ++round) store->atomically([&] { left.push({}), right.push({}); });
    }};
    for (std::vector<duraq::queue_info> seen; seen.empty() || seen[0].size != 5000;) {
        seen = store->queues();
        REQUIRE(seen[0].size == seen[1].size);
    }
}

TEST_CASE("closing under a busy producer keeps every value that was accepted") {
    const scratch directory;
    duraq::store store{directory.root(), {.memory_budget_bytes = 1 << 20}};
    auto producer = std::async(std::launch::async, [queue = store.data_queue<int>(1)]() mutable {
        std::uint32_t accepted = 0;
        try {
            for (;; ++accepted) queue.push({});
        } catch (const duraq::error& failure) {
            return failure.code() == duraq::errc::closed ? accepted : 0;
        }
    });
    while (store.statistics().values_pushed < 50'000) std::this_thread::yield();
    store.close();
    CHECK(duraq::store{directory.root()}.queues().at(0).size == producer.get());
}

TEST_SUITE_END();
