#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace duraq::detail {

/// Servers visit their items in the same order again and again, and with thousands of queues each visit would wait for
/// memory. So each queue remembers which one came a few pushes after it, and that one is fetched ahead.
class prefetcher {
public:
    /// With fewer queues, their states stay in the second-level cache.
    static constexpr std::size_t least_queues = 1024;

    /// These addresses are never dereferenced, so they may be stale.
    struct place {
        std::uintptr_t state = 0;
        std::uintptr_t next_write = 0;
    };

    prefetcher() noexcept { forget(); }
    prefetcher(const prefetcher&) = delete;
    prefetcher& operator=(const prefetcher&) = delete;

    /// `follower` belongs to the visited queue, and must live until forget().
    DURAQ_ALWAYS_INLINE void visit(place& follower, const void* state, const char* next_write) noexcept {
        const place visited{reinterpret_cast<std::uintptr_t>(state), reinterpret_cast<std::uintptr_t>(next_write)};
        place*& earlier = recent_[visits_++ % recent_.size()];
        const bool was_foreseen = earlier->state == visited.state;
        *earlier = visited;
        earlier = &follower;
        if (!was_foreseen) return;
        fetch(follower.state);
        fetch(follower.state + 64);
        fetch(follower.state + 128);
        fetch(follower.state + 192);
        // The next entry may cross into another cache line.
        fetch(follower.next_write);
        fetch(follower.next_write + 24);
    }

    void forget() noexcept { recent_.fill(&nowhere_); }

private:
    DURAQ_ALWAYS_INLINE static void fetch(std::uintptr_t address) noexcept {
        prefetch_for_writing(reinterpret_cast<const void*>(address)); // NOLINT(performance-no-int-to-ptr)
    }

    std::size_t visits_ = 0;
    std::array<place*, 8> recent_{};
    place nowhere_;
};

} // namespace duraq::detail
