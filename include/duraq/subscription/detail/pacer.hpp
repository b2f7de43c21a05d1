#pragma once

#include <duraq/core/time.hpp>
#include <duraq/subscription/keep.hpp>

#include <algorithm>
#include <cstdint>

namespace duraq::detail {

/// Releases one item's backlog over time. It only says how many values are still held back, so values that are recorded
/// meanwhile need no allowance, and a client always catches up.
class pacer {
public:
    /// Holds nothing back.
    pacer() = default;

    /// A session's items take turns at the minimum rate. `session_busy_until` is when the turns given so far end.
    pacer(const backlog_pace& pace, std::uint64_t backlog, ticks recorded_in, ticks time, ticks& session_busy_until)
        : backlog_{static_cast<double>(backlog)}, started_{time} {
        // A burst that was recorded in a moment says nothing about what the client can take.
        constexpr ticks shortest_recording = 120 * ticks_per_second;
        if (pace.speed > 0)
            own_rate_ = pace.speed * backlog_ / static_cast<double>(std::max(recorded_in, shortest_recording));
        least_rate_ = std::max<double>(pace.min_values_per_second, 1) / ticks_per_second;
        turn_starts_ = std::max(session_busy_until, time - ticks_per_second);
        turn_ends_ = turn_starts_ + static_cast<ticks>(backlog_ / least_rate_);
        session_busy_until = turn_ends_;
    }

    /// The first value is never held back, since a client expects a value from a new item.
    [[nodiscard]] std::uint64_t held_back(ticks time) const noexcept {
        const double released = std::max({1.0, own_rate_ * static_cast<double>(time - started_),
                                          least_rate_ * static_cast<double>(time - turn_starts_)});
        return released < backlog_ ? static_cast<std::uint64_t>(backlog_ - released) : 0;
    }

    /// How much of this item's turn is left for other items, if the turn ends now.
    [[nodiscard]] ticks unused_turn(ticks time) const noexcept {
        return backlog_ > 0 ? std::max<ticks>(turn_ends_ - std::max(time, turn_starts_), 0) : 0;
    }

private:
    double backlog_ = 0;
    /// Both rates are in values per tick.
    double own_rate_ = 0;
    double least_rate_ = 0;
    ticks started_ = 0;
    ticks turn_starts_ = 0;
    ticks turn_ends_ = 0;
};

} // namespace duraq::detail
