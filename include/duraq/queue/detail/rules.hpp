#pragma once

#include <duraq/core/queue_options.hpp>
#include <duraq/core/status.hpp>
#include <duraq/engine/queue_state.hpp>

#include <concepts>
#include <cstdint>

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

template <class Rules>
concept queue_rules = requires(const queue_state& queue, const entry& value) {
    { Rules::kind } -> std::convertible_to<queue_kind>;
    { Rules::default_capacity } -> std::convertible_to<std::uint32_t>;
    { Rules::place(queue, value, true) } -> std::same_as<placement>;
    { Rules::is_plain(queue, value) } -> std::same_as<bool>;
    { Rules::overwrite(queue) } -> std::same_as<placement>;
    { Rules::displace(true) } -> std::same_as<placement>;
};

/// A gap shows as a flag on the value after it.
struct data_rules {
    static constexpr queue_kind kind = queue_kind::data;
    static constexpr std::uint32_t default_capacity = 1;

    /// A quick test that place() would only add the value, dropping the oldest if the queue is full, with no gap.
    [[nodiscard]] static bool is_plain(const queue_state& queue, const entry& value) noexcept {
        return !supersedes_newest(queue, value) && !queue.gap_at_end &&
               (queue.options.discard == discard::oldest || !queue.full());
    }

    [[nodiscard]] static placement place(const queue_state& queue, const entry& value, bool full) noexcept {
        if (queue.size() != 0 && supersedes_newest(queue, value)) return overwrite(queue);
        if (!full) return {append_mode::add, queue.gap_at_end && queue.marks_gaps()};
        if (!queue.marks_gaps()) return {append_mode::evict};
        return queue.options.discard == discard::oldest ? placement{append_mode::evict, queue.gap_at_end}
                                                        : displace(true);
    }

    [[nodiscard]] static placement overwrite(const queue_state& queue) noexcept {
        return {append_mode::overwrite, queue.marks_gaps() && (queue.gap_before_newest() || queue.gap_at_end ||
                                                               status::has_overflow(queue.last.status))};
    }

    [[nodiscard]] static placement displace(bool /*gap_before_replaced*/) noexcept {
        return {append_mode::displace, true};
    }

private:
    static bool supersedes_newest(const queue_state& queue, const entry& value) noexcept {
        // Unsigned, so that a time before the window's start counts as outside it.
        const auto elapsed =
            static_cast<std::uint64_t>(value.server_time) - static_cast<std::uint64_t>(queue.window_start);
        return elapsed < static_cast<std::uint64_t>(queue.options.sampling_interval_ticks) ||
               (queue.last.status & 0xFFFF0000U) == status::bad_waiting_for_initial_data;
    }
};

/// A gap shows as a marker of its own, which takes no room.
struct event_rules {
    static constexpr queue_kind kind = queue_kind::event;
    static constexpr std::uint32_t default_capacity = 1000;

    [[nodiscard]] static bool is_plain(const queue_state& queue, const entry& /*value*/) noexcept {
        return !queue.gap_at_end && (queue.options.discard == discard::oldest || !queue.full());
    }

    [[nodiscard]] static placement place(const queue_state& queue, const entry& /*value*/, bool full) noexcept {
        if (full && queue.options.discard == discard::newest) return displace(queue.gap_before_newest());
        return {full ? append_mode::evict : append_mode::add, queue.gap_at_end};
    }

    [[nodiscard]] static placement overwrite(const queue_state& queue) noexcept {
        return {append_mode::overwrite, queue.gap_before_newest(), queue.gap_at_end};
    }

    [[nodiscard]] static placement displace(bool gap_before_replaced) noexcept {
        return {append_mode::displace, gap_before_replaced, true};
    }
};

template <queue_rules Rules>
[[nodiscard]] queue_options revised(queue_options options) {
    if (options.sampling_interval_ticks < 0)
        fail(errc::invalid_argument, "sampling_interval_ticks is {}, but must not be negative",
             options.sampling_interval_ticks);
    if (options.discard > discard::newest) fail(errc::invalid_argument, "discard must be oldest or newest");
    if (options.capacity == 0) options.capacity = Rules::default_capacity;
    return options;
}

} // namespace duraq::detail
