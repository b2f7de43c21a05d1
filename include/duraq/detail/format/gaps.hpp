#pragma once

#include <duraq/core/queue_options.hpp>

namespace duraq::detail {

/// Whether a gap precedes the oldest value. Stored blocks never change, so this overrides the entry's own bit.
enum class front_gap : std::uint8_t { as_stored, present, absent };

/// Whether a gap precedes the oldest value, whose entry has `stored_bit`.
[[nodiscard]] constexpr bool gap_before_oldest(front_gap front, bool stored_bit) noexcept {
    return front == front_gap::as_stored ? stored_bit : front == front_gap::present;
}

/// Where a reader stands: before the value with this index. `front` is `absent` once it has been told of a gap there.
struct read_position {
    std::uint64_t index = 0;
    front_gap front = front_gap::as_stored;

    friend bool operator==(read_position, read_position) = default;
};

/// OPC UA gives a data queue of one value no overflow flag.
[[nodiscard]] constexpr bool marks_gaps(queue_kind kind, const queue_options& options) noexcept {
    return kind == queue_kind::event || options.capacity > 1;
}

} // namespace duraq::detail
