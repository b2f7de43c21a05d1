#pragma once

#include <duraq/open62541/detail/codec.hpp>
#include <duraq/open62541/detail/kept_filter.hpp>
#include <duraq/open62541/detail/overflow_event.hpp>
#include <duraq/open62541/detail/stack_session.hpp>
#include <duraq/open62541/detail/stack_subscription.hpp>
#include <duraq/open62541/item_source.hpp>
#include <duraq/open62541/options.hpp>
#include <duraq/publish/detail/guest_engine.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

using duraq::detail::log_topic;
using engine_type = duraq::detail::guest_engine<store_type>;

/// An activated session, as open62541 and the engine know it.
struct client {
    stack_session stack;
    session_id id;
    identity who;
    /// 0 for no limit.
    std::uint32_t max_response_bytes;
    /// The session's channel as the engine last heard of it, or 0 for none.
    std::uint64_t channel;
    /// Publish requests that the engine holds, by their handles.
    std::map<std::uint64_t, publish_request> lent{};
    /// Whether durable subscriptions get the next Publish request before ordinary subscriptions do.
    bool durable_turn = false;
    /// The client has sent a Publish request on its present channel.
    bool has_published = false;
    /// The session has moved to this channel from another.
    bool has_moved = false;
    /// The deadline for a Publish request. Set when the client returns to a durable subscription, until it publishes.
    std::optional<ticks> first_publish_due{};

    /// How much of a response is set aside for its sequence numbers and acknowledgement results.
    [[nodiscard]] std::uint32_t list_bytes() const noexcept {
        return max_response_bytes == 0 ? UINT32_MAX : std::min(max_response_bytes / 4, 16U << 10U);
    }

    /// What is left for notifications, or 0 for no limit.
    [[nodiscard]] std::uint32_t notification_bytes() const noexcept {
        constexpr std::uint32_t header_bytes = 128;
        if (max_response_bytes == 0) return 0;
        return std::max(max_response_bytes - list_bytes(), header_bytes + 1) - header_bytes;
    }
};

/// Counts for open62541's diagnostics, since the server started.
struct traffic {
    std::uint32_t modifications = 0;
    std::uint32_t republished = 0;
    std::uint32_t transfer_requests = 0;
    std::uint32_t transfers = 0;
    std::uint32_t transfers_to_own_session = 0;
    /// Messages and keep-alives.
    std::uint32_t responses = 0;
    std::uint32_t data_changes = 0;
    std::uint32_t events = 0;
};

/// A subscription that the engine runs. With an item_source, ordinary ones are among them.
struct durable {
    durable(UA_Server* server, const subscription_record& record)
        : stack{server, record}, samples{!duraq::detail::reads_recordings(record)},
          holds_recordings{duraq::detail::has_role(record, duraq::detail::keep_role::recordings)} {}

    stack_subscription stack;
    /// False for a kept client's subscription. open62541 only checks its items, and recordings are sampled for them.
    bool samples;
    bool holds_recordings;
    traffic counted;
    /// False while the subscription is detached and the host cannot make a session context for the owner.
    bool has_rights = true;
    /// Items that open62541 does not sample, as their node or their owner's rights are missing.
    std::set<std::uint32_t> dormant;
};

/// What the adapter's parts share. The server's lock guards it.
struct core {
    core(UA_Server* host, std::function<duraq::detail::any_storage()> open_storage, open62541::options chosen)
        : server{host}, options{with_server_log(std::move(chosen))},
          store{limits(), std::move(open_storage), options.store}, values{host, store},
          engine{store, engine_options(), std::bind_front(&core::save_overflow_event, this)} {
        engine.stop_decoding_messages();
        if (options.source != nullptr) engine.leave_downtime_to_host();
        engine.set_kept_item_upgrade([this](item_record& item) { take_filter_from_bytes(values, item); });
    }

    UA_Server* server;
    open62541::options options;
    store_type store;
    codec values;
    engine_type engine;
    std::unordered_map<const duraq_ua_session*, client> clients;
    std::unordered_map<std::uint32_t, durable> durables;
    /// What the engine has reported. open62541 is told once the engine has returned, since open62541 calls the host.
    std::vector<std::uint32_t> deleted;
    std::vector<duraq::detail::queue_key> resampled;
    /// A report could not be added to `deleted` or `resampled`, for lack of memory.
    bool has_missed_reports = false;

    [[nodiscard]] UA_ServerConfig& config() const noexcept { return *UA_Server_getConfig(server); }

    [[nodiscard]] ticks steady_time() const noexcept {
        return config().eventLoop->dateTime_nowMonotonic(config().eventLoop);
    }

    [[nodiscard]] client* find_client(const duraq_ua_session* session) noexcept {
        const auto found = clients.find(session);
        return found != clients.end() ? &found->second : nullptr;
    }

    [[nodiscard]] durable* find_durable(std::uint32_t id) noexcept {
        const auto found = durables.find(id);
        return found != durables.end() ? &found->second : nullptr;
    }

    /// Whether no client can reach the subscription any more.
    [[nodiscard]] bool is_left(std::uint32_t id) {
        const subscription_record* record = engine.find_subscription(id);
        return record != nullptr ? record->kept && record->kept->left : durables.contains(id);
    }

    /// open62541 has no hook for the loss of a channel, so the adapter compares channel ids.
    void notice_lost_channel(client& one) noexcept {
        if (one.channel == 0 || one.channel == one.stack.facts().channel) return;
        if (logging_failure([&] { engine.channel_closed(one.id); })) one.channel = 0;
    }

    /// Removes the entry before destroying it: open62541 then calls the host, which may call the adapter again.
    void remove_durable(std::uint32_t id) noexcept {
        const auto removed = durables.extract(id);
        if (options.source != nullptr) options.source->stop_all(id);
    }

    void remove_item(durable& one, item_key key) const noexcept {
        one.stack.remove_sampler(key.item_id);
        one.dormant.erase(key.item_id);
        if (options.source != nullptr) options.source->stop(key);
    }

    /// For C callbacks. Says whether `action` succeeded.
    template <std::invocable Action>
    bool logging_failure(const Action& action) noexcept {
        try {
            action();
            return true;
        } catch (...) {
            log(log_topic::failure, "{}", current_failure());
            return false;
        }
    }

    template <class... Values>
    void log(log_topic topic, fmt::format_string<const Values&...> format, const Values&... parts) noexcept {
        engine.log().write(topic, format, parts...);
    }

private:
    /// The default sink drops the lines that tell an operator what became of a subscription.
    [[nodiscard]] open62541::options with_server_log(open62541::options chosen) const {
        const auto* sink = chosen.store.log.target<decltype(&log_to_stderr)>();
        if (sink == nullptr || *sink != log_to_stderr) return chosen;
        chosen.store.log = [this](log_level level, std::string_view text) {
            if (level != log_level::info) return log_to_stderr(level, text);
            UA_LOG_INFO(config().logging, UA_LOGCATEGORY_SERVER, "duraq: %s", std::string{text}.c_str());
        };
        return chosen;
    }

    [[nodiscard]] subscription_config limits() const {
        if (options.store.commits == commit_mode::manual)
            fail(errc::invalid_argument, "the adapter cannot commit manually; choose background or every_change");
        duraq::detail::require_positive("max_durable_notification_queue_size",
                                        options.max_durable_notification_queue_size);
        duraq::detail::require_positive("max_durable_event_queue_size", options.max_durable_event_queue_size);
        duraq::detail::require_positive("max_durable_subscription_lifetime_hours",
                                        options.max_durable_subscription_lifetime_hours);
        return {.durable_subscriptions_enabled = true,
                .max_durable_notification_queue_size = options.max_durable_notification_queue_size,
                .max_durable_event_queue_size = options.max_durable_event_queue_size,
                .max_durable_subscription_lifetime_hours = options.max_durable_subscription_lifetime_hours,
                .continue_on_restore_failure = options.continue_on_restore_failure,
                // A durable event item gets at least the queue size of an ordinary item.
                .default_event_queue_size = std::max(1000U, config().queueSizeLimits.max)};
    }

    [[nodiscard]] encoded_event save_overflow_event(const item_record& item, ticks time) {
        owned<UA_ExtensionObject, UA_TYPES_EXTENSIONOBJECT> filter;
        values.load(item.settings.encoded_filter, &filter, UA_TYPES_EXTENSIONOBJECT);
        owned<UA_EventFieldList, UA_TYPES_EVENTFIELDLIST> event;
        overflow_event{time}.render(body_of<UA_EventFilter>(filter, UA_TYPES_EVENTFILTER), event);
        return {values.save(&event, UA_TYPES_EVENTFIELDLIST)};
    }

    [[nodiscard]] publish_options engine_options() {
        publish_options made;
        made.min_publishing_interval_ms = std::max(config().publishingIntervalLimits.min, 1.0);
        made.max_publishing_interval_ms =
            duraq::detail::within(config().publishingIntervalLimits.max, made.min_publishing_interval_ms, 1e12);
        // Without a source, a subscription is ordinary here only on its way to becoming durable.
        if (options.source == nullptr)
            made.max_lifetime_ms = options.max_durable_subscription_lifetime_hours * 3'600'000.0;
        if (config().maxNotificationsPerPublish != 0) made.max_notifications = config().maxNotificationsPerPublish;
        // Messages are stored ahead, so that a backlog does not wait for each sync. Both limits bound their memory.
        made.messages_ahead = 64;
        made.max_bytes = 256U << 10U;
        made.allow_insecure_transfer = options.allow_insecure_transfer;
        made.steady_clock = [this] { return steady_time(); };
        made.on_deleted = [this](std::uint32_t id) { has_missed_reports |= !attempt([&] { deleted.push_back(id); }); };
        made.keep = options.keep;
        made.on_sampling = [this](const identity& /*owner*/, const item_record& recording) {
            has_missed_reports |= !attempt([&] { resampled.push_back({recording.subscription_id, recording.id}); });
        };
        if (config().maxMonitoredItems != 0) made.max_recordings_per_user = config().maxMonitoredItems;
        made.report_downtime = options.report_downtime;
        return made;
    }
};

} // namespace duraq::open62541::detail
