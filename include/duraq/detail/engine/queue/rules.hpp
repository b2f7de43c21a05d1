#pragma once

#include <duraq/core/status.hpp>
#include <duraq/detail/engine/state/queue_state.hpp>

// OPC 10000-4, 5.13.1.5: what a queue does with a new value.
namespace duraq::detail {

struct placement {
    append_mode mode = append_mode::add;
    /// Whether there is a gap before the new value, and after it.
    bool gap_before = false;
    bool gap_after = false;

    [[nodiscard]] bool replaces() const noexcept {
        return mode == append_mode::overwrite || mode == append_mode::displace;
    }
};

/// In a data queue a gap shows as a flag on the value after it. In an event queue it is a marker that takes no room.
namespace rules {

/// Whether `value` replaces the newest value of a data queue. With named readers, Bad_WaitingForInitialData is not
/// replaced for its status, since some reader may have read it already.
[[nodiscard]] DURAQ_ALWAYS_INLINE inline bool supersedes_newest(const queue_state& queue, const entry& value) noexcept {
    // Unsigned, so that a time before the window's start counts as outside it.
    const auto elapsed = static_cast<std::uint64_t>(value.server_time) - static_cast<std::uint64_t>(queue.window_start);
    return (elapsed < static_cast<std::uint64_t>(queue.options.sampling_interval_ticks) ||
            ((queue.last.status & 0xFFFF0000U) == status::bad_waiting_for_initial_data && queue.readers.empty())) &&
           queue.kind == queue_kind::data && queue.size() != 0;
}

/// Whether a full queue gives up its newest value, and not its oldest.
[[nodiscard]] DURAQ_ALWAYS_INLINE inline bool displaces_newest(const queue_state& queue) noexcept {
    return queue.options.discard == discard::newest && queue.marks_gaps();
}

/// The newest value is replaced on purpose.
[[nodiscard]] inline placement overwrite(const queue_state& queue) noexcept {
    if (queue.kind == queue_kind::event) return {append_mode::overwrite, queue.gap_before_newest(), queue.gap_at_end};
    return {append_mode::overwrite, queue.marks_gaps() && (queue.gap_before_newest() || queue.gap_at_end ||
                                                           status::has_overflow(queue.last.status))};
}

/// The newest value is replaced for lack of room.
[[nodiscard]] inline placement displace(const queue_state& queue, bool gap_before_replaced) noexcept {
    if (queue.kind == queue_kind::event) return {append_mode::displace, gap_before_replaced, true};
    return {append_mode::displace, true};
}

[[nodiscard]] inline placement place(const queue_state& queue, const entry& value, bool full) noexcept {
    if (supersedes_newest(queue, value)) return overwrite(queue);
    if (full && displaces_newest(queue)) return displace(queue, queue.gap_before_newest());
    return {full ? append_mode::evict : append_mode::add, queue.gap_at_end && queue.marks_gaps()};
}

} // namespace rules

} // namespace duraq::detail
