#include "support/rig.hpp"

using namespace testing;

TEST_SUITE_BEGIN("counters");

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
