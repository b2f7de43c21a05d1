#pragma once

#include <duraq/core/detail/text.hpp>
#include <duraq/core/queue_options.hpp>
#include <duraq/subscription/records.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace duraq {

namespace detail {

/// How many intervals last at least `span_ms`, saturated.
[[nodiscard]] inline std::uint32_t intervals_in(double span_ms, double interval_ms) noexcept {
    const double count = std::ceil(span_ms / interval_ms);
    return count >= 0 && count < 0x1p32 ? static_cast<std::uint32_t>(count) : 0xFFFF'FFFF;
}

inline void require_positive(const char* name, std::uint64_t value) {
    if (value == 0) fail(errc::invalid_argument, "{} is 0, but must be at least 1", name);
}

} // namespace detail

/// A server's limits, and how requests are revised against them. Any thread may call its functions.
struct subscription_config {
    /// While false, nothing is stored or restored, and an existing store is not even opened.
    bool durable_subscriptions_enabled = false;
    std::uint32_t max_durable_notification_queue_size = 200'000;
    std::uint32_t max_durable_event_queue_size = 200'000;
    std::uint32_t max_durable_subscription_lifetime_hours = 10;
    /// Start without the subscriptions that cannot be restored. They stay in the store.
    bool continue_on_restore_failure = false;

    /// For ordinary items.
    std::uint32_t max_notification_queue_size = 1000;
    std::uint32_t max_event_queue_size = 10'000;
    /// For ordinary and durable event items. The maximum wins over these.
    std::uint32_t default_event_queue_size = 1000;
    std::uint32_t min_event_queue_size = 1;
    /// A value that arrives within an item's sampling interval overwrites its newest.
    bool overwrite_within_sampling_interval = false;

    /// The queue size that the server grants. An event item that asks for 0 gets default_event_queue_size.
    [[nodiscard]] std::uint32_t revise_queue_size(queue_kind kind, bool durable,
                                                  std::uint32_t requested) const noexcept {
        if (kind == queue_kind::data)
            return std::min(std::max(requested, 1U),
                            durable ? max_durable_notification_queue_size : max_notification_queue_size);
        const std::uint32_t wanted =
            requested == 0 ? default_event_queue_size : std::max(requested, min_event_queue_size);
        return std::min(wanted, durable ? max_durable_event_queue_size : max_event_queue_size);
    }

    /// For SetSubscriptionDurable, where 0 asks for the maximum.
    [[nodiscard]] std::uint32_t revise_lifetime_hours(std::uint32_t requested) const noexcept {
        return requested == 0 ? max_durable_subscription_lifetime_hours
                              : std::min(requested, max_durable_subscription_lifetime_hours);
    }

    /// The lifetime count that lasts `hours`. It saturates.
    [[nodiscard]] static std::uint32_t lifetime_count(std::uint32_t hours, double publishing_interval_ms) noexcept {
        return detail::intervals_in(hours * 3'600'000.0, publishing_interval_ms);
    }

    /// The queue that an item with these revised settings needs.
    [[nodiscard]] queue_options queue_options_for(const item_settings& item) const noexcept {
        const bool overwrites = overwrite_within_sampling_interval && item.sampling_interval_ms > 0;
        const double interval = std::min(item.sampling_interval_ms * ticks_per_millisecond, 0x1p62);
        return {item.queue_size, item.discard, item.diagnostics_mask != 0,
                overwrites ? static_cast<ticks>(interval) : 0};
    }
};

namespace detail {

inline void validate(const subscription_config& config) {
    require_positive("max_durable_notification_queue_size", config.max_durable_notification_queue_size);
    require_positive("max_durable_event_queue_size", config.max_durable_event_queue_size);
    require_positive("max_durable_subscription_lifetime_hours", config.max_durable_subscription_lifetime_hours);
    require_positive("max_notification_queue_size", config.max_notification_queue_size);
    require_positive("max_event_queue_size", config.max_event_queue_size);
    require_positive("min_event_queue_size", config.min_event_queue_size);
    if (config.default_event_queue_size < config.min_event_queue_size) {
        fail(errc::invalid_argument, "default_event_queue_size is {}, but must be at least min_event_queue_size, {}",
             config.default_event_queue_size, config.min_event_queue_size);
    }
}

} // namespace detail
} // namespace duraq
