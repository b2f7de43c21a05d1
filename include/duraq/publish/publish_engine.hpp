#pragma once

#include <duraq/publish/detail/dispatcher.hpp>
#include <duraq/publish/detail/item_services.hpp>
#include <duraq/publish/messages.hpp>
#include <duraq/publish/options.hpp>
#include <duraq/subscription/restore.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace duraq {

/// The Subscription and MonitoredItem service sets, for ordinary and durable subscriptions, without sockets or threads.
/// The host decodes requests, samples values, calls poll() from its loop and sends what that returns.
///
/// One thread at a time may use it. A service that the store fails is logged, changes nothing, and returns
/// Bad_ResourceUnavailable, Bad_EncodingLimitsExceeded or Bad_InternalError.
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

    /// The store must outlive it. With `render_overflow`, markers carry its event, which Republish then repeats.
    explicit publish_engine(Store& source, publish_options options = {}, overflow_renderer render_overflow = {})
        : store_{&source}, options_{std::move(options)}, schedule_{source, options_, std::move(render_overflow)} {
        detail::validate(options_);
    }
    publish_engine(const publish_engine&) = delete;
    publish_engine& operator=(const publish_engine&) = delete;

    /// Subscriptions stay in the store.
    ~publish_engine() {
        for (auto& [id, one] : schedule_.subscriptions) detail::attempt([&own = one.own] { own.save_lifetime(); });
    }

    /// As duraq::restore(). Each subscription comes back detached, and then `host` starts its sampling.
    template <restore_host<Store> Host>
    restore_result restore(Host& host, const restore_options& options = {}) {
        restorer<Host> both{this, &host};
        restore_result result = duraq::restore(*store_, both, options);
        for (auto& [id, one] : schedule_.subscriptions)
            one.own.items.for_each([&items = one.own.items](item& each) { items.refresh(each); });
        return result;
    }

    /// For a host that finds its items by other means.
    restore_result restore(const restore_options& options = {}) {
        no_host none;
        return restore(none, options);
    }

    /// `max_bytes` is the room for notifications in one of this client's responses, or 0 for no limit.
    [[nodiscard]] session_id open_session(identity who, std::uint32_t max_bytes = 0) {
        const session_id id{++sessions_opened_};
        schedule_.open(session{id, std::move(who), max_bytes});
        return id;
    }

    /// Also for a session that has timed out. Subscriptions that are not deleted go on sampling, detached.
    status_code close_session(session_id id, bool delete_subscriptions) {
        return with_session<status_code>(id, [&](session& client) {
            while (!client.subscriptions.empty()) {
                scheduled& one = **client.subscriptions.begin();
                delete_subscriptions ? schedule_.erase(one) : schedule_.assign(one, nullptr);
            }
            schedule_.close(client);
            return status::good;
        });
    }

    /// For ActivateSession on an open session. Its subscriptions become the new identity's.
    status_code update_session(session_id id, const identity& who, std::uint32_t max_bytes = 0) {
        return with_session<status_code>(id, [&](session& client) {
            const auto durable = [](const scheduled* one) { return one->own.durable(); };
            if (!who.storable() && std::ranges::any_of(client.subscriptions, durable)) return status::bad_not_supported;
            for (scheduled* one : client.subscriptions)
                one->own.update([&](subscription_record& record) { record.owner = who; });
            client.who = who;
            client.max_bytes = max_bytes;
            return status::good;
        });
    }

    /// Returns the revised record.
    service_result<subscription_record> create_subscription(session_id id, const subscription_settings& settings,
                                                            bool publishing_enabled = true) {
        return adopt_subscription(id, {.settings = settings, .publishing_enabled = publishing_enabled});
    }

    /// As create_subscription(), for one that the host has begun itself. Takes the record's id unless that is 0, its
    /// settings, its publishing switch and its next sequence number.
    service_result<subscription_record> adopt_subscription(session_id id, const subscription_record& begun) {
        using result = service_result<subscription_record>;
        return with_session<result>(id, [&](session& client) -> result {
            if (!has_room_for_another(client)) return {status::bad_too_many_subscriptions};
            if (find(begun.id) != nullptr || detail::subscription_access::records(*store_).is_stored(begun.id))
                return {status::bad_subscription_id_invalid};
            store_->claim_ids({.subscription = begun.id});
            scheduled& added = schedule_.add({.id = begun.id != 0 ? begun.id : store_->new_subscription_id(),
                                              .settings = revised(begun.settings, false),
                                              .publishing_enabled = begun.publishing_enabled,
                                              .next_sequence_number = std::max(begun.next_sequence_number, 1U),
                                              .owner = client.who},
                                             false);
            try {
                result created{status::good, added.own.record()};
                schedule_.assign(added, &client);
                return created;
            } catch (...) {
                schedule_.drop(added);
                throw;
            }
        });
    }

    service_result<subscription_settings> modify_subscription(session_id id, std::uint32_t subscription_id,
                                                              const subscription_settings& settings) {
        using result = service_result<subscription_settings>;
        return with_own<result>(id, subscription_id, [&](scheduled& one) -> result {
            one.own.update(
                [&](subscription_record& record) { record.settings = revised(settings, one.own.durable()); });
            schedule_.restart_timer(one);
            return {status::good, one.own.record().settings};
        });
    }

    status_code set_publishing_mode(session_id id, std::uint32_t subscription_id, bool enabled) {
        return with_own<status_code>(id, subscription_id, [&](scheduled& one) {
            one.own.update([&](subscription_record& record) { record.publishing_enabled = enabled; });
            return status::good;
        });
    }

    status_code delete_subscription(session_id id, std::uint32_t subscription_id) {
        return with_own<status_code>(id, subscription_id,
                                     [&](scheduled& one) { return schedule_.erase(one), status::good; });
    }

    /// Returns the revised hours.
    service_result<std::uint32_t> set_subscription_durable(session_id id, std::uint32_t subscription_id,
                                                           std::uint32_t lifetime_hours) {
        using result = service_result<std::uint32_t>;
        const auto action = [&](scheduled& one) -> result {
            if (one.own.items.size() != 0) return {status::bad_invalid_state};
            if (!store_->supports_durable_queues() || !one.own.record().owner.storable())
                return {status::bad_not_supported};
            const std::uint32_t hours = store_->config().revise_lifetime_hours(lifetime_hours);
            subscription_settings settings = one.own.record().settings;
            settings.lifetime_count = subscription_config::lifetime_count(hours, settings.publishing_interval_ms);
            one.own.make_durable(revised(settings, true));
            return {status::good, hours};
        };
        return with_own<result>(id, subscription_id, action, status::bad_user_access_denied);
    }

    /// Takes the record's target, settings and mode, and its id unless that is 0. Returns the revised record.
    service_result<item_record> create_item(session_id id, std::uint32_t subscription_id, const item_record& record) {
        return with_own<service_result<item_record>>(id, subscription_id,
                                                     [&](scheduled& one) { return items_of(one).create(record); });
    }

    service_result<item_settings> modify_item(session_id id, std::uint32_t subscription_id, std::uint32_t item_id,
                                              const item_settings& settings) {
        return with_item<service_result<item_settings>>(
            id, subscription_id, item_id, [&](auto items, item& one) { return items.modify(one, settings); });
    }

    status_code set_monitoring_mode(session_id id, std::uint32_t subscription_id, std::uint32_t item_id,
                                    monitoring_mode mode) {
        return with_item<status_code>(id, subscription_id, item_id,
                                      [&](auto items, item& one) { return items.set_mode(one, mode); });
    }

    service_result<triggering_results> set_triggering(session_id id, std::uint32_t subscription_id,
                                                      std::uint32_t item_id,
                                                      std::span<const std::uint32_t> links_to_add,
                                                      std::span<const std::uint32_t> links_to_remove = {}) {
        return with_item<service_result<triggering_results>>(id, subscription_id, item_id, [&](auto items, item& one) {
            return items.set_triggering(one, links_to_add, links_to_remove);
        });
    }

    status_code delete_item(session_id id, std::uint32_t subscription_id, std::uint32_t item_id) {
        return with_item<status_code>(id, subscription_id, item_id,
                                      [](auto items, item& one) { return items.remove(one); });
    }

    /// Offers a data item a new sample. Good also if its mode or filter passes it over. A refused sample is marked as a
    /// gap.
    status_code sample(std::uint32_t subscription_id, std::uint32_t item_id, const data_value<value_type>& value) {
        return offer(subscription_id, item_id, queue_kind::data, [&](item& one) { return one.sample(value); });
    }

    /// As sample(), for an event that has passed the item's where clause.
    status_code report_event(std::uint32_t subscription_id, std::uint32_t item_id, const event_type& event,
                             std::optional<event_key> key = {}) {
        return offer(subscription_id, item_id, queue_kind::event, [&](item& one) { return one.report(event, key); });
    }

    /// Records that the host has lost a sample or an event of this item.
    status_code mark_gap(std::uint32_t subscription_id, std::uint32_t item_id) {
        const item_record* record = find_item(subscription_id, item_id);
        return offer(subscription_id, item_id, record != nullptr ? record->kind() : queue_kind::data,
                     [](item& one) { return one.mark_gap(); });
    }

    /// Applies the acknowledgements and queues the request. A later poll() returns exactly one response to it.
    void publish(session_id id, std::uint64_t request_handle, std::span<const acknowledgement> acknowledgements = {}) {
        const auto client = schedule_.sessions.find(id);
        if (client == schedule_.sessions.end())
            return schedule_.refuse(id, request_handle, status::bad_session_id_invalid);
        typename dispatcher::request request{request_handle, {}};
        for (const acknowledgement& one : acknowledgements)
            request.acknowledgement_results.push_back(acknowledge(id, one));
        schedule_.enqueue(client->second, std::move(request));
    }

    status_code acknowledge(session_id id, acknowledgement message_id) {
        return with_own<status_code>(id, message_id.subscription_id, [&](scheduled& one) {
            return one.own.acknowledge(message_id.sequence_number) ? status::good : status::bad_sequence_number_unknown;
        });
    }

    /// Whether something waits for a request, for a host that shares a session's requests with subscriptions of its
    /// own.
    [[nodiscard]] bool needs_request(session_id id) const {
        const auto client = schedule_.sessions.find(id);
        return client != schedule_.sessions.end() && dispatcher::needs_request(client->second);
    }

    /// After poll(), for such a host: gives back the newest request that no message waits for. It gets no response.
    [[nodiscard]] std::optional<std::uint64_t> withdraw_request(session_id id) noexcept {
        const auto client = schedule_.sessions.find(id);
        return client != schedule_.sessions.end() ? dispatcher::withdraw_request(client->second) : std::nullopt;
    }

    /// Runs the timers, and returns the responses that are ready. A durable message is ready once it is on disk:
    /// this never waits for that, so call it again after store_options::on_synced, or after commit() in manual mode.
    [[nodiscard]] std::vector<response> poll() { return schedule_.poll(); }

    /// The steady clock's time at which poll() next has work, other than from the disk.
    [[nodiscard]] std::optional<ticks> next_deadline() const { return schedule_.next_deadline(); }

    /// Whether the last poll() left a response waiting for the disk, for a host whose loop no thread can wake.
    [[nodiscard]] bool waits_for_disk() const noexcept { return schedule_.waits_for_disk(); }

    service_result<message> republish(session_id id, std::uint32_t subscription_id, std::uint32_t sequence_number) {
        return with_own<service_result<message>>(id, subscription_id, [&](scheduled& one) -> service_result<message> {
            auto found = one.own.republish(sequence_number);
            if (!found) return {status::bad_message_not_available};
            return {status::good, std::move(*found)};
        });
    }

    /// One id of TransferSubscriptions. Returns the available sequence numbers.
    service_result<std::vector<std::uint32_t>> transfer(session_id id, std::uint32_t subscription_id,
                                                        bool send_initial_values) {
        using result = service_result<std::vector<std::uint32_t>>;
        return with_session<result>(id, [&](session& client) -> result {
            scheduled* one = find(subscription_id);
            if (one == nullptr) return {status::bad_subscription_id_invalid};
            if (one->client == &client) return {status::bad_nothing_to_do};
            if (!may_transfer(one->own.record().owner, client.who, options_.allow_insecure_transfer))
                return {status::bad_user_access_denied};
            if (client.subscriptions.size() >= options_.max_subscriptions_per_session)
                return {status::bad_too_many_subscriptions};
            if (send_initial_values) items_of(*one).repeat_last_values();
            one->own.update([&](subscription_record& record) { record.owner = client.who, record.lifetime_used = 0; });
            result taken{status::good, one->own.available_sequence_numbers()};
            schedule_.assign(*one, &client, status::good_subscription_transferred);
            if (one->own.has_notifications()) schedule_.make_due(*one);
            return taken;
        });
    }

    status_code resend_data(session_id id, std::uint32_t subscription_id) {
        const auto action = [&](scheduled& one) { return items_of(one).repeat_last_values(), status::good; };
        return with_own<status_code>(id, subscription_id, action, status::bad_user_access_denied);
    }

    /// In the order of their ids.
    service_result<std::vector<item_handles>> get_monitored_items(session_id id, std::uint32_t subscription_id) {
        using result = service_result<std::vector<item_handles>>;
        const auto action = [](scheduled& one) {
            result found;
            one.own.items.for_each(
                [&](const item& each) { found.value.push_back({each.record.id, each.record.settings.client_handle}); });
            std::ranges::sort(found.value, {}, &item_handles::item_id);
            return found;
        };
        return with_own<result>(id, subscription_id, action, status::bad_user_access_denied);
    }

    /// For the host's own eyes, so with no owner check. Null if there is none; valid until the next call that changes
    /// anything.
    [[nodiscard]] const subscription_record* find_subscription(std::uint32_t subscription_id) {
        const scheduled* one = find(subscription_id);
        return one != nullptr ? &one->own.record() : nullptr;
    }

    [[nodiscard]] const item_record* find_item(std::uint32_t subscription_id, std::uint32_t item_id) {
        const item* found = find(subscription_id, item_id);
        return found != nullptr ? &found->record : nullptr;
    }

    /// The value that a data item queued last, for a host that filters for itself. It throws if that cannot be read.
    [[nodiscard]] std::optional<data_value<value_type>> last_pushed(std::uint32_t subscription_id,
                                                                    std::uint32_t item_id) {
        const item* found = find(subscription_id, item_id);
        return found != nullptr && found->queue.data ? found->queue.data->last_pushed() : std::nullopt;
    }

    [[nodiscard]] const publish_statistics& statistics() const noexcept { return schedule_.totals; }

private:
    using dispatcher = detail::dispatcher<Store>;
    using scheduled = typename dispatcher::scheduled;
    using session = typename dispatcher::session;
    using item = detail::monitored_item<Store>;

    struct no_host {
        static void recreate(const restored_subscription<Store>& /*subscription*/) noexcept {}
        static void remove(std::uint32_t /*id*/) noexcept {}
    };

    template <restore_host<Store> Host>
    struct restorer {
        publish_engine* engine;
        Host* host;

        void recreate(restored_subscription<Store>& restored) const {
            scheduled& added = engine->schedule_.add(restored.record, true);
            added.own.update(
                [&](subscription_record& record) { record.settings = engine->revised(record.settings, true); });
            restored.record = added.own.record();
            engine->items_of(added).adopt(restored, engine->after_possible_loss());
            host->recreate(restored);
        }

        void remove(std::uint32_t id) const {
            if (scheduled* one = engine->find(id)) engine->schedule_.drop(*one);
            host->remove(id);
        }
    };

    [[nodiscard]] bool after_possible_loss() const { return store_->store().statistics().opened_after_possible_loss; }

    [[nodiscard]] scheduled* find(std::uint32_t subscription_id) noexcept {
        const auto found = schedule_.subscriptions.find(subscription_id);
        return found == schedule_.subscriptions.end() ? nullptr : &found->second;
    }

    [[nodiscard]] item* find(std::uint32_t subscription_id, std::uint32_t item_id) noexcept {
        scheduled* one = find(subscription_id);
        return one != nullptr ? one->own.items.find(item_id) : nullptr;
    }

    [[nodiscard]] detail::item_services<Store> items_of(scheduled& one) const noexcept {
        return {*store_, options_, one.own};
    }

    [[nodiscard]] subscription_settings revised(const subscription_settings& settings, bool durable) const noexcept {
        return detail::revised(settings, options_,
                               durable ? store_->config().max_durable_subscription_lifetime_hours * 3'600'000.0
                                       : options_.max_lifetime_ms);
    }

    [[nodiscard]] bool has_room_for_another(const session& client) const {
        const auto& all = schedule_.subscriptions;
        const auto owned = std::ranges::count_if(
            all, [&](const auto& one) { return detail::same_owner(one.second.own.record().owner, client.who); });
        return all.size() < options_.max_subscriptions && std::cmp_less(owned, options_.max_subscriptions_per_owner) &&
               client.subscriptions.size() < options_.max_subscriptions_per_session;
    }

    [[nodiscard]] static status_code status_of(const error& failure) noexcept {
        if (failure.code() == errc::too_large) return status::bad_encoding_limits_exceeded;
        return failure.code() == errc::no_space || failure.code() == errc::busy ? status::bad_resource_unavailable
                                                                                : status::bad_internal_error;
    }

    template <class Result, std::invocable<session&> Action>
    Result with_session(session_id id, const Action& action) {
        const auto client = schedule_.sessions.find(id);
        if (client == schedule_.sessions.end()) return Result{status::bad_session_id_invalid};
        try {
            return action(client->second);
        } catch (const error& failure) {
            detail::write_log(detail::subscription_access::log(*store_), log_level::error, "a service failed: {}",
                              failure.what());
            return Result{status_of(failure)};
        }
    }

    /// Any service on a subscription shows that its client is there.
    template <class Result, std::invocable<scheduled&> Action>
    Result with_own(session_id id, std::uint32_t subscription_id, const Action& action,
                    status_code if_foreign = status::bad_subscription_id_invalid) {
        return with_session<Result>(id, [&](const session& client) -> Result {
            scheduled* one = find(subscription_id);
            if (one == nullptr) return Result{status::bad_subscription_id_invalid};
            if (one->client != &client) return Result{if_foreign};
            detail::attempt([one] { one->own.set_lifetime_used(0); });
            return action(*one);
        });
    }

    template <class Result, std::invocable<detail::item_services<Store>, item&> Action>
    Result with_item(session_id id, std::uint32_t subscription_id, std::uint32_t item_id, const Action& action) {
        return with_own<Result>(id, subscription_id, [&](scheduled& one) -> Result {
            item* found = one.own.items.find(item_id);
            return found != nullptr ? action(items_of(one), *found) : Result{status::bad_monitored_item_id_invalid};
        });
    }

    template <std::predicate<item&> Action>
    status_code offer(std::uint32_t subscription_id, std::uint32_t item_id, queue_kind kind,
                      const Action& queues_something) {
        scheduled* one = find(subscription_id);
        if (one == nullptr) return status::bad_subscription_id_invalid;
        item* found = one->own.items.find(item_id);
        if (found == nullptr || found->record.kind() != kind) return status::bad_monitored_item_id_invalid;
        try {
            if (queues_something(*found)) one->own.items.note_queued(*found);
            return status::good;
        } catch (const error& failure) {
            one->own.log_once(failure.code() == errc::busy ? "samples are refused while the disk is behind"
                                                           : failure.what());
            detail::attempt([&] { one->own.items.refresh(*found); });
            return status_of(failure);
        }
    }

    Store* store_;
    publish_options options_;
    dispatcher schedule_;
    std::uint64_t sessions_opened_ = 0;
};

} // namespace duraq
