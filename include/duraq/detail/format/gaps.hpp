#pragma once

#include <duraq/core/queue_options.hpp>

namespace duraq::detail {

/// Whether a gap precedes the oldest value. Stored blocks never change, so this overrides the entry's own bit.
enum class front_gap : std::uint8_t { as_stored, present, absent };

/// Whether a gap precedes the oldest value, whose entry has `stored_bit`.
[[nodiscard]] constexpr bool gap_before_oldest(front_gap front, bool stored_bit) noexcept {
    return front == front_gap::as_stored ? stored_bit : front == front_gap::present;
}

/// A reader stands before the value with this index. `front` is `absent` once the reader has been told of a gap there.
struct read_position {
    std::uint64_t index = 0;
    front_gap front = front_gap::as_stored;
    /// Event queues: the gap that follows the next value is not shown, since only slower readers lost something there.
    bool spared = false;

    /// The position once the values before `end` are passed, and with `after_marker` the overflow marker there too.
    [[nodiscard]] constexpr read_position after(std::uint64_t end, bool after_marker) const noexcept {
        if (end == index) return {index, after_marker ? front_gap::absent : front, spared};
        return {end, after_marker || is_spared(end) ? front_gap::absent : front_gap::as_stored};
    }

    /// Whether a gap before the value number `value` is not shown.
    [[nodiscard]] constexpr bool is_spared(std::uint64_t value) const noexcept { return spared && value == index + 1; }

    friend bool operator==(read_position, read_position) = default;
};

/// OPC UA gives a data queue of one value no overflow flag.
[[nodiscard]] constexpr bool marks_gaps(queue_kind kind, const queue_options& options) noexcept {
    return kind == queue_kind::event || options.capacity > 1;
}

} // namespace duraq::detail
