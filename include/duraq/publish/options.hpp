#pragma once

#include <duraq/core/time.hpp>
#include <duraq/subscription/config.hpp>
#include <duraq/subscription/recorder_types.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace duraq {

struct publish_options {
    /// Requests are revised into these ranges.
    double min_publishing_interval_ms = 10;
    double max_publishing_interval_ms = 3'600'000;
    double min_sampling_interval_ms = 0;
    /// Of an ordinary subscription. Keep-alives come at least three times in it.
    double max_lifetime_ms = 3'600'000;

    std::uint32_t max_subscriptions = 10'000;
    std::uint32_t max_subscriptions_per_owner = 1000;
    std::uint32_t max_subscriptions_per_session = 1000;
    std::uint32_t max_items_per_subscription = 100'000;
    std::uint32_t max_links_per_item = 10'000;
    /// Beyond this, a session's oldest request is answered with Bad_TooManyPublishRequests. A session may always
    /// queue one more than it has subscriptions.
    std::uint32_t max_publish_requests = 100;

    /// For each message. A single notification may exceed these bytes, but never a client's own limit.
    std::uint32_t max_notifications = 10'000;
    std::uint32_t max_bytes = 4U << 20U;
    /// What the host's encoding adds to a notification's serialized payload and diagnostics.
    std::uint32_t notification_overhead_bytes = 40;

    /// Unacknowledged messages retained for each subscription. Beyond either limit, the oldest goes.
    std::uint32_t max_retained_messages = 1024;
    std::uint64_t max_retained_bytes = std::uint64_t{64} << 20U;
    /// While a backlog drains to a client that sends several requests at once, this many messages go to disk before it
    /// asks for them. After a restart they are available only to Republish.
    std::uint32_t messages_ahead = 0;

    /// Lets an anonymous session on an unsigned channel transfer by its ApplicationUri alone.
    bool allow_insecure_transfer = false;

    /// Drives intervals and lifetimes. It must not jump, or subscriptions would expire early.
    std::function<ticks()> steady_clock = detail::steady_ticks;
    /// Gives messages their publish time.
    std::function<ticks()> wall_clock = now;
    /// A subscription has been deleted, or has expired: the host stops sampling for it. It must not throw.
    std::function<void(std::uint32_t subscription_id)> on_deleted{};

    /// Whose values are recorded, whatever their clients do. Their subscriptions are durable without asking.
    keep_rule keep{};
    /// Without on_sampling: another item now feeds this one's recording, so the host stops sampling it. It must not
    /// throw.
    std::function<void(std::uint32_t subscription_id, std::uint32_t item_id)> on_taken_over{};
    /// Without on_sampling: a kept subscription is gone for its session, and the host goes on sampling its items. It
    /// must not throw.
    std::function<void(std::uint32_t subscription_id)> on_left{};
    /// A restore queues Bad_NoCommunication, or an overflow event, for the time in which nothing was sampled.
    /// Recordings always get that.
    bool report_downtime = false;
    /// With this, the host samples recordings, and passes their ids to sample(). Without it, the samples of kept
    /// clients' items feed them, so a recording has a gap from the time that its last item is deleted or disabled.
    sampling_callback on_sampling{};
    std::uint32_t max_recordings_per_user = 1'000'000;
};

namespace detail {

inline void validate(const publish_options& options) {
    const auto require = [](bool holds, const char* rule) {
        if (!holds) fail(errc::invalid_argument, "{}", rule);
    };
    require(options.min_publishing_interval_ms >= 0.001, "min_publishing_interval_ms must be at least 0.001");
    require(options.max_publishing_interval_ms >= options.min_publishing_interval_ms &&
                options.max_publishing_interval_ms <= 1e12,
            "max_publishing_interval_ms must be from min_publishing_interval_ms to 10^12");
    require(options.min_sampling_interval_ms >= 0 && options.min_sampling_interval_ms <= 1e12,
            "min_sampling_interval_ms must be from 0 to 10^12");
    require(options.max_lifetime_ms > 0, "max_lifetime_ms must be above 0");
    require_positive("max_subscriptions", options.max_subscriptions);
    require_positive("max_subscriptions_per_owner", options.max_subscriptions_per_owner);
    require_positive("max_subscriptions_per_session", options.max_subscriptions_per_session);
    require_positive("max_items_per_subscription", options.max_items_per_subscription);
    require_positive("max_publish_requests", options.max_publish_requests);
    require_positive("max_notifications", options.max_notifications);
    require_positive("max_retained_bytes", options.max_retained_bytes);
    require(options.max_links_per_item <= 100'000, "max_links_per_item must be at most 100,000");
    require(options.max_bytes >= 1 && options.max_bytes <= max_message_bytes / 2,
            "max_bytes must be from 1 to 128 MiB");
    require(options.max_retained_messages >= 1 && options.max_retained_messages <= 65'536,
            "max_retained_messages must be from 1 to 65,536");
    require(options.messages_ahead < options.max_retained_messages,
            "messages_ahead must be below max_retained_messages");
    require(options.steady_clock && options.wall_clock, "steady_clock and wall_clock must be set");
}

/// Written so that NaN takes the low end.
[[nodiscard]] inline double within(double value, double low, double high) noexcept {
    return value >= low ? std::min(value, high) : low;
}

[[nodiscard]] inline subscription_settings revised(subscription_settings settings, const publish_options& options,
                                                   double max_lifetime_ms) noexcept {
    const double interval =
        within(settings.publishing_interval_ms, options.min_publishing_interval_ms, options.max_publishing_interval_ms);
    settings.publishing_interval_ms = interval;
    const std::uint32_t longest = std::max(3U, intervals_in(max_lifetime_ms, interval));
    settings.keep_alive_count = std::clamp(settings.keep_alive_count, 1U, longest / 3);
    settings.lifetime_count = std::clamp(settings.lifetime_count, 3 * settings.keep_alive_count, longest);
    return settings;
}

} // namespace detail
} // namespace duraq
