#pragma once

#include <duraq/core/time.hpp>
#include <duraq/subscription/keep.hpp>
#include <duraq/subscription/records.hpp>

#include <chrono>
#include <cstdint>
#include <functional>

namespace duraq {

namespace detail {

[[nodiscard]] inline ticks steady_ticks() noexcept {
    return std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::steady_clock::now().time_since_epoch())
               .count() /
           100;
}

struct session_notes {
    /// The session's items have used its min_values_per_second up to this time.
    ticks paced_until = 0;
};

} // namespace detail

/// Tells the host to sample a recording's target with the owner's rights and the record's settings, in place of any
/// earlier ones, and to give the present value first. The mode Disabled tells it to stop. It must not throw.
using sampling_callback = std::function<void(const identity& owner, const item_record& recording)>;

struct recorder_options {
    /// The rule is asked again every second for each user who has recordings.
    keep_rule keep{};
    sampling_callback on_sampling{};
    /// Lets an anonymous client on an unsigned channel be kept, by its ApplicationUri alone.
    bool allow_insecure_transfer = false;
    std::uint32_t max_recordings_per_user = 1'000'000;
    /// Drives lifetimes and the pace. It must not jump.
    std::function<ticks()> steady_clock = detail::steady_ticks;
    /// For the times of marks, and for the log.
    std::function<ticks()> wall_clock = now;
};

/// One session of a kept user. Its items share min_values_per_second, and equal items are told apart by their order.
struct kept_session {
    identity who{};
    /// Only for the library: leave it as it is.
    detail::session_notes notes{};
};

/// Names what one read of a kept item covered. It stays valid across restarts, but not across a salvage.
struct kept_receipt {
    std::uint32_t subscription_id = 0;
    std::uint32_t item_id = 0;
    std::uint32_t recording_id = 0;
    std::uint64_t from = 0;
    std::uint64_t to = 0;

    friend bool operator==(const kept_receipt&, const kept_receipt&) = default;
};

} // namespace duraq
