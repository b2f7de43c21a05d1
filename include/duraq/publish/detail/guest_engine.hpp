#pragma once

#include <duraq/publish/publish_engine.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace duraq::detail {

/// For a stack's SubscriptionDiagnostics. Totals count from the start of this run.
struct subscription_figures {
    /// Sent, and not acknowledged.
    std::uint64_t unacknowledged_messages = 0;
    std::uint64_t evicted_messages = 0;
    /// The number that the client is to expect next.
    std::uint32_t next_sequence_number = 0;
    /// Publishing intervals since the last message or keep-alive, and since the last sign of the client.
    std::uint64_t keep_alive_count = 0;
    std::uint32_t lifetime_count = 0;
    std::uint64_t disabled_items = 0;
    /// Values and events that full queues dropped.
    std::uint64_t data_overflows = 0;
    std::uint64_t event_overflows = 0;
    /// Overflow events that were reported or wait at either end of a queue. Each stands for consecutive dropped events.
    std::uint64_t overflow_events = 0;
};

/// A publish engine inside a stack that runs ordinary subscriptions itself. The two share each session's requests.
template <any_subscription_store Store>
class guest_engine : public publish_engine<Store> {
    using scheduled = typename dispatcher<Store>::scheduled;

public:
    guest_engine(Store& source, publish_options options, overflow_renderer<Store> render_overflow = {})
        : publish_engine<Store>{source, std::move(options), std::move(render_overflow)} {
        this->services_.schedule.most_ahead_per_poll = 2;
    }

    /// From here, a message that is sent for the first time has its notifications only in take_stored_message().
    void stop_decoding_messages() noexcept { this->services_.decodes_messages = false; }

    /// For a stack that fetches what it missed while it was down, and marks the rest itself. Call it before restore().
    void leave_downtime_to_host() noexcept { recorder_access::ignore_downtime(parts().recordings); }

    /// For a stack whose kept items had their filters in another form before there were recordings.
    void set_kept_item_upgrade(std::function<void(item_record&)> upgrade) noexcept {
        parts().upgrade_kept_item = std::move(upgrade);
    }

    /// The stored bytes of the message in a response from poll(). Empty if the response already has its notifications.
    [[nodiscard]] std::string take_stored_message(std::uint64_t request_handle) noexcept {
        auto& waiting = this->services_.schedule.stored_messages;
        const auto found = std::ranges::find(waiting, request_handle, [](const auto& one) { return one.first; });
        if (found == waiting.end()) return {};
        std::string bytes = std::move(found->second);
        waiting.erase(found);
        return bytes;
    }

    /// As create_subscription(), for a subscription that the stack has already begun. Takes from `begun` the id (unless
    /// it is 0), the settings, the publishing switch and the next sequence number.
    service_result<subscription_record> adopt_subscription(session_id id, const subscription_record& begun) {
        return this->services_.adopt_subscription(id, begun);
    }

    /// Whether the keep rule applies to this session, so that its subscriptions are the engine's from the start.
    [[nodiscard]] bool keeps(session_id id) {
        const auto& sessions = this->services_.schedule.sessions;
        const auto client = sessions.find(id);
        return client != sessions.end() && parts().recordings.terms_for(client->second.who).has_value();
    }

    [[nodiscard]] bool is_durable(std::uint32_t subscription_id) {
        const scheduled* one = this->services_.find(subscription_id);
        return one != nullptr && one->own.durable();
    }

    /// As transfer(), but a session that already has the subscription gets Good and no initial values, as it does from
    /// open62541.
    service_result<std::vector<std::uint32_t>> transfer_or_confirm(session_id id, std::uint32_t subscription_id,
                                                                   bool send_initial_values) {
        using result = service_result<std::vector<std::uint32_t>>;
        result moved = this->transfer(id, subscription_id, send_initial_values);
        if (moved.status != status::bad_nothing_to_do) return moved;
        return this->services_.template with_own<result>(id, subscription_id, [&](scheduled& one) -> result {
            return {status::good, one.own.available_sequence_numbers()};
        });
    }

    template <std::invocable<subscription<Store>&, const presence&> Visitor>
    void for_each_durable(const Visitor& each) {
        auto& schedule = this->services_.schedule;
        const ticks time = parts().options.wall_clock();
        for (auto& [id, one] : schedule.subscriptions) {
            if (one.own.durable()) each(one.own, one.own.watch.look(one.own.record(), one.is_connected(), time));
        }
    }

    /// The recorder, which holds each user's recordings.
    [[nodiscard]] recorder<Store>& recordings() noexcept { return parts().recordings; }

    /// How many values wait for an item.
    [[nodiscard]] std::uint32_t backlog_of(const identity& owner, const monitored_item<Store>& one) {
        if (!one.kept) return one.backlog();
        auto* source = recorder_access::find(recordings(), owner, one.record);
        return source != nullptr ? source->backlog_of({one.record.subscription_id, one.record.id}) : 0;
    }

    /// Erases a durable subscription without an owner check, restored or not. Returns false if there is none.
    bool erase_for_host(std::uint32_t subscription_id) {
        if (!this->services_.keeping.erase_with_data(subscription_id)) return false;
        log().write(log_topic::erased, "subscription {} is erased by the host", subscription_id);
        return true;
    }

    /// Returns false if there is no such item.
    bool erase_kept_item(std::uint32_t subscription_id, std::uint32_t item_id) {
        if (!this->services_.keeping.erase_item_with_data({subscription_id, item_id})) return false;
        log().write(log_topic::erased, "item {} of subscription {} is erased by the host", item_id, subscription_id);
        return true;
    }

    /// The stack writes to this log too, so that one limit covers its lines and the engine's.
    [[nodiscard]] bounded_log& log() noexcept { return parts().log; }

    /// All 0 if there is no such subscription. The call visits every item.
    [[nodiscard]] subscription_figures figures(std::uint32_t subscription_id) {
        scheduled* one = this->services_.find(subscription_id);
        if (one == nullptr) return {};
        subscription_figures found{.unacknowledged_messages = one->own.available_sequence_numbers().size(),
                                   .evicted_messages = one->own.counted.messages_evicted,
                                   .next_sequence_number = one->own.next_number(),
                                   .keep_alive_count = one->idle_intervals,
                                   .lifetime_count = one->own.record().lifetime_used,
                                   .data_overflows = one->own.counted.values_dropped,
                                   .event_overflows = one->own.counted.events_dropped,
                                   .overflow_events = one->own.counted.overflow_events};
        one->own.items.for_each([&](const monitored_item<Store>& each) {
            if (each.record.mode == monitoring_mode::disabled) ++found.disabled_items;
            (each.record.kind() == queue_kind::data ? found.data_overflows : found.event_overflows) += each.dropped();
            if (each.feed.queue.events) found.overflow_events += each.overflow_events_queued();
        });
        return found;
    }

    /// Whether something waits for a request.
    [[nodiscard]] bool needs_request(session_id id) const {
        const auto& sessions = this->services_.schedule.sessions;
        const auto client = sessions.find(id);
        return client != sessions.end() && dispatcher<Store>::needs_request(client->second);
    }

    /// Call after poll(). Gives back the newest request that no message waits for; the engine will not answer it.
    [[nodiscard]] std::optional<std::uint64_t> withdraw_request(session_id id) noexcept {
        auto& sessions = this->services_.schedule.sessions;
        const auto client = sessions.find(id);
        return client != sessions.end() ? dispatcher<Store>::withdraw_request(client->second) : std::nullopt;
    }

private:
    [[nodiscard]] shared_parts<Store>& parts() noexcept { return this->services_; }
};

} // namespace duraq::detail
