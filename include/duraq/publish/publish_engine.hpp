#pragma once

#include <duraq/publish/detail/restorer.hpp>
#include <duraq/publish/detail/services.hpp>
#include <duraq/publish/messages.hpp>
#include <duraq/publish/options.hpp>
#include <duraq/subscription/restore.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace duraq {

namespace detail {
template <any_subscription_store Store>
class guest_engine;
}

/// The Subscription and MonitoredItem service sets, for ordinary and durable subscriptions, without sockets or threads.
/// The host decodes requests, samples values, calls poll() from its loop and sends what that returns.
///
/// Threads: one at a time may use an engine.
///
/// Errors: services do not throw, but return a status code. Any may return these:
///
/// | Status                     | Cause |
/// |----------------------------|-------|
/// | Bad_SessionIdInvalid       | The session is not open. |
/// | Bad_SubscriptionIdInvalid  | The subscription does not exist, or another session has it. |
/// | Bad_MonitoredItemIdInvalid | The item does not exist. |
/// | Bad_ResourceUnavailable    | The store is full or busy. |
/// | Bad_EncodingLimitsExceeded | A size limit of the store was exceeded. |
/// | Bad_InternalError          | The store failed in another way. |
///
/// A failure of the store is logged, and the service has then changed nothing.
template <detail::any_subscription_store Store>
class publish_engine {
public:
    using value_type = typename Store::value_type;
    using event_type = typename Store::event_type;
    using message = notification_message<value_type, event_type>;
    using response = publish_response<value_type, event_type>;

    static_assert(!detail::has_data_value_traits<value_type>,
                  "duraq: the publish engine works on data_value<T>; give its store the payload type");

    /// Makes an item's EventQueueOverflowEventType event, from its select clauses and the time.
    using overflow_renderer = detail::overflow_renderer<Store>;

    /// The store must outlive the engine. With `render_overflow`, each marker carries that function's event, which
    /// Republish then repeats. Throws errc::invalid_argument for an option.
    explicit publish_engine(Store& source, publish_options options = {}, overflow_renderer render_overflow = {})
        : services_{source, std::move(options), std::move(render_overflow)} {}
    publish_engine(const publish_engine&) = delete;
    publish_engine& operator=(const publish_engine&) = delete;
    /// Subscriptions stay in the store.
    ~publish_engine() = default;

    /// As duraq::restore(). Each subscription comes back detached, and then `host` starts its sampling.
    template <restore_host<Store> Host>
    restore_result restore(Host& host, const restore_options& options = {}) {
        return detail::restorer<Store, Host>{services_, host}.run(options);
    }

    /// For a host that finds its items by other means.
    restore_result restore(const restore_options& options = {}) {
        detail::no_restore_host none;
        return restore(none, options);
    }

    /// Tells the engine of an activated session. `max_bytes` is the room for notifications in one of this client's
    /// responses, or 0 for no limit.
    [[nodiscard]] session_id open_session(identity who, std::uint32_t max_bytes = 0) {
        return services_.open_session(std::move(who), max_bytes);
    }

    /// CloseSession, or a timeout. Subscriptions that are not deleted go on sampling, detached.
    status_code close_session(session_id id, bool delete_subscriptions) {
        return services_.close_session(id, delete_subscriptions);
    }

    /// The session has lost its channel, or is about to move to another. Until update_session(), its Publish requests
    /// get Bad_SecureChannelClosed, and its kept items count as absent.
    status_code channel_closed(session_id id) { return services_.channel_closed(id); }

    /// For ActivateSession on an open session. Its subscriptions become the new identity's, but kept ones end if that
    /// is another user. After channel_closed(), kept items go on from what was acknowledged.
    /// Returns Bad_NotSupported if the session has a durable subscription, and `who` is not storable().
    status_code update_session(session_id id, const identity& who, std::uint32_t max_bytes = 0) {
        return services_.update_session(id, who, max_bytes);
    }

    /// Returns the revised record, or Bad_TooManySubscriptions. The subscription is ordinary unless its owner is kept.
    service_result<subscription_record> create_subscription(session_id id, const subscription_settings& settings,
                                                            bool publishing_enabled = true) {
        return services_.adopt_subscription(id, {.settings = settings, .publishing_enabled = publishing_enabled});
    }

    /// Returns the revised settings.
    service_result<subscription_settings> modify_subscription(session_id id, std::uint32_t subscription_id,
                                                              const subscription_settings& settings) {
        return services_.modify_subscription(id, subscription_id, settings);
    }

    status_code set_publishing_mode(session_id id, std::uint32_t subscription_id, bool enabled) {
        return services_.template with_own<status_code>(id, subscription_id, [&](scheduled& one) {
            if (enabled && !one.own.record().publishing_enabled) one.own.restart_pace();
            one.own.update([&](subscription_record& record) { record.publishing_enabled = enabled; });
            return status::good;
        });
    }

    /// A kept user's recordings go on.
    status_code delete_subscription(session_id id, std::uint32_t subscription_id) {
        return services_.template with_own<status_code>(
            id, subscription_id, [&](scheduled& one) { return services_.keeping.end(one), status::good; });
    }

    /// Returns the revised hours. Returns Bad_UserAccessDenied for another session's subscription, Bad_InvalidState if
    /// it has items, and Bad_NotSupported without a durable store or a storable() owner.
    service_result<std::uint32_t> set_subscription_durable(session_id id, std::uint32_t subscription_id,
                                                           std::uint32_t lifetime_hours) {
        return services_.set_subscription_durable(id, subscription_id, lifetime_hours);
    }

    /// Takes the record's target, settings and mode, and its id unless that is 0. Returns the revised record.
    /// In a kept subscription the item reads the user's recording of that target. Returns Bad_TooManyMonitoredItems,
    /// Bad_MonitoringModeInvalid, Bad_FilterNotAllowed, Bad_DeadbandFilterInvalid, and Bad_MonitoredItemIdInvalid for
    /// an id that is in use.
    service_result<item_record> create_item(session_id id, std::uint32_t subscription_id, const item_record& record) {
        return services_.create_item(id, subscription_id, record);
    }

    /// Returns the revised settings, Bad_FilterNotAllowed or Bad_DeadbandFilterInvalid.
    service_result<item_settings> modify_item(session_id id, std::uint32_t subscription_id, std::uint32_t item_id,
                                              const item_settings& settings) {
        return services_.template with_item<service_result<item_settings>>(
            id, subscription_id, item_id, [&](auto items, item& one) { return items.modify(one, settings); });
    }

    /// Disabling an item clears its queue, but not a recording. Returns Bad_MonitoringModeInvalid.
    status_code set_monitoring_mode(session_id id, std::uint32_t subscription_id, std::uint32_t item_id,
                                    monitoring_mode mode) {
        return services_.template with_item<status_code>(
            id, subscription_id, item_id, [&](auto items, item& one) { return items.set_mode(one, mode); });
    }

    /// Removes links, then adds links, and returns a status for each. Returns Bad_NothingToDo if there are none.
    service_result<triggering_results> set_triggering(session_id id, std::uint32_t subscription_id,
                                                      std::uint32_t item_id,
                                                      std::span<const std::uint32_t> links_to_add,
                                                      std::span<const std::uint32_t> links_to_remove = {}) {
        return services_.template with_item<service_result<triggering_results>>(
            id, subscription_id, item_id,
            [&](auto items, item& one) { return items.set_triggering(one, links_to_add, links_to_remove); });
    }

    /// Erases the item's queue too, but not a recording.
    status_code delete_item(session_id id, std::uint32_t subscription_id, std::uint32_t item_id) {
        return services_.template with_item<status_code>(id, subscription_id, item_id,
                                                         [](auto items, item& one) { return items.remove(one); });
    }

    /// Offers a data item or a recording a new sample. Good also if its mode or filter passes it over. A refused sample
    /// is marked as a gap. Returns Bad_MonitoredItemIdInvalid also for an event item.
    status_code sample(std::uint32_t subscription_id, std::uint32_t item_id, const data_value<value_type>& value) {
        return services_.offer(
            {subscription_id, item_id}, queue_kind::data,
            [&](item& one) { return one.feed.sample(one.record.settings.filter, value); },
            [&](std::uint32_t recording) { services_.recordings.sample(recording, value); });
    }

    /// As sample(), for an event that has passed the item's where clause.
    status_code report_event(std::uint32_t subscription_id, std::uint32_t item_id, const event_type& event,
                             std::optional<event_key> key = {}) {
        return services_.offer(
            {subscription_id, item_id}, queue_kind::event, [&](item& one) { return one.feed.report(event, key); },
            [&](std::uint32_t recording) { services_.recordings.report_event(recording, event, key); });
    }

    /// Records that the host has lost a sample or an event of this item.
    status_code mark_gap(std::uint32_t subscription_id, std::uint32_t item_id) {
        const item_record* record = find_item(subscription_id, item_id);
        return services_.offer(
            {subscription_id, item_id}, record != nullptr ? record->kind() : queue_kind::data,
            [](item& one) { return one.feed.mark_gap(); },
            [this](std::uint32_t recording) { services_.recordings.mark_gap(recording); });
    }

    /// Applies the acknowledgements and queues the request. A later poll() returns exactly one response to it,
    /// which has any error in its status.
    void publish(session_id id, std::uint64_t request_handle, std::span<const acknowledgement> acknowledgements = {}) {
        services_.publish(id, request_handle, acknowledgements);
    }

    /// Releases one message, as publish() does. Returns Bad_SequenceNumberUnknown.
    status_code acknowledge(session_id id, acknowledgement message_id) { return services_.acknowledge(id, message_id); }

    /// Runs the timers, and returns the responses that are ready. A failure of the store goes to the log.
    ///
    /// A stored message is ready once it is synced. Only with commit_mode::every_change does poll() wait for that.
    /// Otherwise call it again after store_options::on_synced, or after sync() in manual mode. In any mode it reads a
    /// backlog from the storage, and it can wait for a commit when the disk is nearly full.
    [[nodiscard]] std::vector<response> poll() {
        if (services_.options.report_downtime && !services_.schedule.subscriptions.empty())
            services_.clock().note_running();
        std::vector<response> responses = services_.schedule.poll();
        services_.keeping.stop_spare_feeds();
        return responses;
    }

    /// The steady clock's time at which poll() next has work, other than from the disk.
    [[nodiscard]] std::optional<ticks> next_deadline() const { return services_.schedule.next_deadline(); }

    /// Whether the last poll() left a response waiting for the disk, for a host whose loop no thread can wake.
    [[nodiscard]] bool waits_for_disk() const noexcept { return services_.schedule.waits_for_disk(); }

    /// Returns an unacknowledged message, or Bad_MessageNotAvailable.
    service_result<message> republish(session_id id, std::uint32_t subscription_id, std::uint32_t sequence_number) {
        return services_.republish(id, subscription_id, sequence_number);
    }

    /// TransferSubscriptions, for one id. Returns the available sequence numbers. Returns Bad_UserAccessDenied unless
    /// may_transfer(), Bad_NothingToDo if the session has the subscription already, and Bad_TooManySubscriptions.
    service_result<std::vector<std::uint32_t>> transfer(session_id id, std::uint32_t subscription_id,
                                                        bool send_initial_values) {
        return services_.transfer(id, subscription_id, send_initial_values);
    }

    /// Data items report their last value again. Returns Bad_UserAccessDenied for another session's subscription.
    status_code resend_data(session_id id, std::uint32_t subscription_id) {
        const auto action = [](scheduled& one) { return one.own.items.repeat_last_values(), status::good; };
        return services_.template with_own<status_code>(id, subscription_id, action, status::bad_user_access_denied);
    }

    /// The items in the order of their ids. Returns Bad_UserAccessDenied for another session's subscription.
    service_result<std::vector<item_handles>> get_monitored_items(session_id id, std::uint32_t subscription_id) {
        return services_.get_monitored_items(id, subscription_id);
    }

    /// This and find_item() are for the host, and check no owner. They return null if there is no such record. The
    /// pointer is valid until the next call that changes anything.
    [[nodiscard]] const subscription_record* find_subscription(std::uint32_t subscription_id) {
        const scheduled* one = services_.find(subscription_id);
        if (one != nullptr) return &one->own.record();
        const detail::kept_user* user = services_.find_user(subscription_id);
        return user != nullptr ? &(shown_ = user->record()) : nullptr;
    }

    [[nodiscard]] const item_record* find_item(std::uint32_t subscription_id, std::uint32_t item_id) {
        const item* found = services_.find(subscription_id, item_id);
        return found != nullptr ? &found->record : services_.find_recording({subscription_id, item_id});
    }

    /// The value that a data item queued last, for a host that filters for itself. Throws if that cannot be read.
    [[nodiscard]] std::optional<data_value<value_type>> last_pushed(std::uint32_t subscription_id,
                                                                    std::uint32_t item_id) {
        const item* found = services_.find(subscription_id, item_id);
        const std::uint32_t recording_id = found != nullptr ? found->feeds : item_id;
        const auto* recording = detail::recorder_access::find(services_.recordings, recording_id);
        if (found == nullptr && services_.find_recording({subscription_id, item_id}) == nullptr) return std::nullopt;
        const auto& queue = recording != nullptr ? recording->queue() : found->feed.queue;
        return queue.data ? queue.data->last_pushed() : std::nullopt;
    }

    [[nodiscard]] const publish_statistics& statistics() const noexcept { return services_.schedule.totals; }

private:
    friend detail::guest_engine<Store>;

    using scheduled = typename detail::dispatcher<Store>::scheduled;
    using item = detail::monitored_item<Store>;

    detail::services<Store> services_;
    /// What find_subscription() last showed of a user's recordings.
    subscription_record shown_;
};

} // namespace duraq
