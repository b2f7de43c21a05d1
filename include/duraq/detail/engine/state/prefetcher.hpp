#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace duraq::detail {

/// Servers visit their items in turn, and with thousands of queues each visit would wait for memory twice: for the
/// queue, and for its tail. This remembers where those were, and fetches them a few queues ahead.
/// The addresses are never dereferenced, so they may be stale.
class prefetcher {
public:
    /// Call it for each queue that is added.
    void reserve(std::size_t queues) {
        if (queues > places_.size()) places_.resize(2 * places_.size());
        mask_ = places_.size() - 1;
    }

    DURAQ_ALWAYS_INLINE void visit(std::uint64_t number, const void* queue, const char* next_write) noexcept {
        const bool is_in_turn = latest_ + 1 == number;
        latest_ = number;
        if (!is_in_turn) return;
        place_of(number) = {reinterpret_cast<std::uintptr_t>(queue), reinterpret_cast<std::uintptr_t>(next_write)};
        const place ahead = place_of(number + distance);
        for (std::size_t line = 0; line < queue_lines; ++line) fetch(ahead.queue + (line * 64));
        // The next entry may cross into another line.
        fetch(ahead.next_write);
        fetch(ahead.next_write + 24);
    }

private:
    static constexpr std::uint64_t distance = 8;
    static constexpr std::size_t queue_lines = 5;

    struct place {
        std::uintptr_t queue = 0;
        std::uintptr_t next_write = 0;
    };

    DURAQ_ALWAYS_INLINE static void fetch(std::uintptr_t address) noexcept {
        prefetch_for_writing(reinterpret_cast<const void*>(address)); // NOLINT(performance-no-int-to-ptr)
    }

    place& place_of(std::uint64_t number) noexcept { return places_[number & mask_]; }

    /// Its size is a power of two.
    std::vector<place> places_ = std::vector<place>(1);
    std::size_t mask_ = 0;
    std::uint64_t latest_ = 0;
};

} // namespace duraq::detail
