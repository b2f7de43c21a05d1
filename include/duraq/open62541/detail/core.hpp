#pragma once

#include <duraq/open62541/detail/codec.hpp>
#include <duraq/open62541/detail/overflow_event.hpp>
#include <duraq/open62541/options.hpp>
#include <duraq/open62541/seam/session.hpp>
#include <duraq/open62541/seam/twin.hpp>
#include <duraq/publish/detail/guest_engine.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

using engine_type = duraq::detail::guest_engine<store_type>;

/// An activated session, as both sides know it.
struct client {
    stack_session stack;
    session_id id;
    identity who;
    /// 0 for no limit.
    std::uint32_t max_response_bytes;
    /// Publish requests that the engine holds, by their handles.
    std::map<std::uint64_t, publish_request> lent{};
    /// Whether durable subscriptions have first call on the next request.
    bool durable_turn = false;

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

struct durable {
    template <class Origin>
    durable(UA_Server* server, const Origin& origin) : stack{server, origin} {}

    twin stack;
    /// False while it is detached and the host cannot make its owner's session context.
    bool has_rights = true;
    /// Items that open62541 does not sample, as their node or their owner's rights are missing.
    std::set<std::uint32_t> dormant;
};

/// What the adapter's parts share. The server's lock guards it.
struct core {
    core(UA_Server* host, std::function<duraq::detail::any_storage()> open_storage, open62541::options chosen)
        : server{host}, options{std::move(chosen)}, store{limits(), std::move(open_storage), options.store},
          values{host, store}, engine{store, engine_options(), std::bind_front(&core::save_overflow_event, this)} {}

    UA_Server* server;
    open62541::options options;
    store_type store;
    codec values;
    engine_type engine;
    std::unordered_map<const UA_Session*, client> clients;
    std::unordered_map<std::uint32_t, durable> durables;
    /// Deleted in the engine. Their twins go once it has returned, since that calls the host.
    std::vector<std::uint32_t> deleted;

    [[nodiscard]] const UA_ServerConfig& config() const noexcept { return *UA_Server_getConfig(server); }

    [[nodiscard]] ticks steady_time() const noexcept {
        return config().eventLoop->dateTime_nowMonotonic(config().eventLoop);
    }

    [[nodiscard]] client* find_client(const UA_Session* session) noexcept {
        const auto found = clients.find(session);
        return found != clients.end() ? &found->second : nullptr;
    }

    [[nodiscard]] durable* find_durable(std::uint32_t id) noexcept {
        const auto found = durables.find(id);
        return found != durables.end() ? &found->second : nullptr;
    }

    /// The twin is out of the table before it is deleted, so the hooks let that through.
    void remove_twin(std::uint32_t id) noexcept { const auto removed = durables.extract(id); }

    void remove_deleted_twins() noexcept {
        for (const std::uint32_t id : std::exchange(deleted, {})) remove_twin(id);
    }

    template <class... Values>
    void log(log_level level, fmt::format_string<const Values&...> format, const Values&... parts) const noexcept {
        duraq::detail::write_log(options.store.log, level, format, parts...);
    }

private:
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
                .continue_on_restore_failure = options.continue_on_restore_failure};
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
        // A subscription is ordinary here only on its way to becoming durable.
        made.max_lifetime_ms = options.max_durable_subscription_lifetime_hours * 3'600'000.0;
        if (config().maxNotificationsPerPublish != 0) made.max_notifications = config().maxNotificationsPerPublish;
        // So that a backlog is not held up by each sync. Together they bound the memory that this takes.
        made.messages_ahead = 128;
        made.max_bytes = 256U << 10U;
        made.allow_insecure_transfer = options.allow_insecure_transfer;
        made.steady_clock = [this] { return steady_time(); };
        made.on_deleted = [this](std::uint32_t id) { attempt([&] { deleted.push_back(id); }); };
        return made;
    }
};

} // namespace duraq::open62541::detail
