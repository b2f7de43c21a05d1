// Limits on the address space, the map and the heap.

#include "small_disk.hpp"

#include <malloc.h>

using namespace testing;
using duraq::errc;

namespace memory_limits {

constexpr std::uint64_t mebibyte = 1U << 20U;

TEST_SUITE_BEGIN("memory_limits");

TEST_CASE("a store that fills its map or its address space follows the full-disk rule, and works once it is drained") {
    for (const bool by_option : {false, true}) {
        const scratch place;
        in_child([&] {
            if (!by_option) limit_address_space(100 * mebibyte);
            for (int run = 0; run < 2; ++run) {
                duraq::store store{duraq::lmdb_storage{place.root(), {.map_bytes = by_option ? 8 * mebibyte : 0}},
                                   {.log = nullptr}};
                auto queue = store.event_queue<std::string>(1);
                for (int count = 0; count < (by_option ? 5000 : 30'000); ++count)
                    std::ignore = has_room_for([&] { queue.push(std::string(4000, 'x')); });
                const duraq::store_statistics totals = store.statistics();
                expect(totals.values_dropped + totals.values_refused > 0 && queue.size() > 500,
                       "the limit was not met");
                expect(queue.pop().value_or(duraq::queued_event<std::string>{}).overflow, "the loss has no mark");
                expect(std::string(8 * mebibyte, 'x').back() == 'x', "the heap has no room");
                while (!queue.pop(100).empty()) {}
                store.sync();
                for (int count = 0; count < 10; ++count) queue.push("after");
                expect(queue.pop(100).size() == 10, "a drained store does not work");
                expect(store.statistics().commit_failures == 0, store.statistics().last_error);
            }
        });
    }
}

TEST_CASE("where no thread can start, opening fails with a duraq::error") {
    const scratch place;
    child user{[&] {
        duraq::lmdb_storage storage{place.root()};
        limit_address_space(mebibyte);
        // Stacks of threads that have ended would be used again.
        pthread_attr_t large{};
        pthread_attr_init(&large);
        pthread_attr_setstacksize(&large, 64 * mebibyte);
        pthread_setattr_default_np(&large);
        const duraq::store store{std::move(storage)};
        return 0;
    }};
    CHECK(user.wait() == static_cast<int>(errc::storage_failure));
}

TEST_CASE("changes nested in a group keep one way back for each queue, and not one each") {
    const scratch place;
    duraq::store store{place.root(), {.commits = duraq::commit_mode::manual, .memory_budget_bytes = 16 * mebibyte}};
    auto queue = store.data_queue<int>(1);
    const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::size_t before = heap_bytes();
    store.atomically([&] {
        for (int number = 0; number < 50'000; ++number) queue.push_all({{number}});
        CHECK(heap_bytes() < before + mebibyte);
    });
}

TEST_SUITE_END();

} // namespace memory_limits
