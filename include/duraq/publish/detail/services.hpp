#pragma once

#include <duraq/publish/detail/service_scope.hpp>
#include <duraq/subscription/restore.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The services on sessions and subscriptions that take more than one step. publish_engine says what each does.
template <any_subscription_store Store>
class services : public service_scope<Store> {
    using scope = service_scope<Store>;
    using scope::options;
    using scope::store;
    using typename scope::item;
    using typename scope::scheduled;
    using typename scope::session;

public:
    using scope::find;
    using scope::items_of;
    using scope::schedule;
    using service_scope<Store>::service_scope;

    template <restore_host<Store> Host>
    restore_result restore(Host& host, const restore_options& how) {
        restorer<Host> both{this, &host};
        restore_result result = duraq::restore(*store, both, how);
        for (auto& [id, one] : schedule.subscriptions)
            one.own.items.for_each([&items = one.own.items](item& each) { items.refresh(each); });
        return result;
    }

    session_id open_session(identity who, std::uint32_t max_bytes) {
        const session_id id{++sessions_opened_};
        schedule.open(session{id, std::move(who), max_bytes});
        return id;
    }

    status_code close_session(session_id id, bool delete_subscriptions) {
        return this->template with_session<status_code>(id, [&](session& client) {
            while (!client.subscriptions.empty()) {
                scheduled& one = **client.subscriptions.begin();
                delete_subscriptions ? schedule.erase(one) : schedule.assign(one, nullptr);
            }
            schedule.close(client);
            return status::good;
        });
    }

    status_code update_session(session_id id, const identity& who, std::uint32_t max_bytes) {
        return this->template with_session<status_code>(id, [&](session& client) {
            const auto durable = [](const scheduled* one) { return one->own.durable(); };
            if (!who.storable() && std::ranges::any_of(client.subscriptions, durable)) return status::bad_not_supported;
            for (scheduled* one : client.subscriptions)
                one->own.update([&](subscription_record& record) { record.owner = who; });
            client.who = who;
            client.max_bytes = max_bytes;
            return status::good;
        });
    }

    service_result<subscription_record> adopt_subscription(session_id id, const subscription_record& begun) {
        using result = service_result<subscription_record>;
        return this->template with_session<result>(id, [&](session& client) -> result {
            if (!has_room_for_another(client)) return {status::bad_too_many_subscriptions};
            if (find(begun.id) != nullptr || subscription_access::records(*store).is_stored(begun.id))
                return {status::bad_subscription_id_invalid};
            store->claim_ids({.subscription = begun.id});
            scheduled& added = schedule.add({.id = begun.id != 0 ? begun.id : store->new_subscription_id(),
                                             .settings = revised(begun.settings, false),
                                             .publishing_enabled = begun.publishing_enabled,
                                             .next_sequence_number = std::max(begun.next_sequence_number, 1U),
                                             .owner = client.who},
                                            false);
            try {
                result created{status::good, added.own.record()};
                schedule.assign(added, &client);
                return created;
            } catch (...) {
                schedule.drop(added);
                throw;
            }
        });
    }

    service_result<subscription_settings> modify_subscription(session_id id, std::uint32_t subscription_id,
                                                              const subscription_settings& settings) {
        using result = service_result<subscription_settings>;
        return this->template with_own<result>(id, subscription_id, [&](scheduled& one) -> result {
            one.own.update(
                [&](subscription_record& record) { record.settings = revised(settings, one.own.durable()); });
            schedule.restart_timer(one);
            return {status::good, one.own.record().settings};
        });
    }

    service_result<std::uint32_t> set_subscription_durable(session_id id, std::uint32_t subscription_id,
                                                           std::uint32_t lifetime_hours) {
        using result = service_result<std::uint32_t>;
        const auto action = [&](scheduled& one) -> result {
            if (one.own.items.size() != 0) return {status::bad_invalid_state};
            if (!store->supports_durable_queues() || !one.own.record().owner.storable())
                return {status::bad_not_supported};
            const std::uint32_t hours = store->config().revise_lifetime_hours(lifetime_hours);
            subscription_settings settings = one.own.record().settings;
            settings.lifetime_count = subscription_config::lifetime_count(hours, settings.publishing_interval_ms);
            one.own.make_durable(revised(settings, true));
            return {status::good, hours};
        };
        return this->template with_own<result>(id, subscription_id, action, status::bad_user_access_denied);
    }

    void publish(session_id id, std::uint64_t request_handle, std::span<const acknowledgement> acknowledgements) {
        const auto client = schedule.sessions.find(id);
        if (client == schedule.sessions.end())
            return schedule.refuse(id, request_handle, status::bad_session_id_invalid);
        typename dispatcher<Store>::request request{request_handle, {}};
        for (const acknowledgement& one : acknowledgements)
            request.acknowledgement_results.push_back(acknowledge(id, one));
        schedule.enqueue(client->second, std::move(request));
    }

    status_code acknowledge(session_id id, acknowledgement message_id) {
        return this->template with_own<status_code>(id, message_id.subscription_id, [&](scheduled& one) {
            return one.own.acknowledge(message_id.sequence_number) ? status::good : status::bad_sequence_number_unknown;
        });
    }

    service_result<std::vector<std::uint32_t>> transfer(session_id id, std::uint32_t subscription_id,
                                                        bool send_initial_values) {
        using result = service_result<std::vector<std::uint32_t>>;
        return this->template with_session<result>(id, [&](session& client) -> result {
            scheduled* one = find(subscription_id);
            if (one == nullptr) return {status::bad_subscription_id_invalid};
            if (one->client == &client) return {status::bad_nothing_to_do};
            if (!may_transfer(one->own.record().owner, client.who, options.allow_insecure_transfer))
                return {status::bad_user_access_denied};
            if (client.subscriptions.size() >= options.max_subscriptions_per_session)
                return {status::bad_too_many_subscriptions};
            if (send_initial_values) items_of(*one).repeat_last_values();
            one->own.update([&](subscription_record& record) { record.owner = client.who, record.lifetime_used = 0; });
            result taken{status::good, one->own.available_sequence_numbers()};
            schedule.assign(*one, &client, status::good_subscription_transferred);
            if (one->own.has_notifications()) schedule.make_due(*one);
            return taken;
        });
    }

    service_result<std::vector<item_handles>> get_monitored_items(session_id id, std::uint32_t subscription_id) {
        using result = service_result<std::vector<item_handles>>;
        const auto action = [](scheduled& one) {
            result found;
            one.own.items.for_each(
                [&](const item& each) { found.value.push_back({each.record.id, each.record.settings.client_handle}); });
            std::ranges::sort(found.value, {}, &item_handles::item_id);
            return found;
        };
        return this->template with_own<result>(id, subscription_id, action, status::bad_user_access_denied);
    }

private:
    template <restore_host<Store> Host>
    struct restorer {
        services* owner;
        Host* host;

        void recreate(restored_subscription<Store>& restored) const {
            scheduled& added = owner->schedule.add(restored.record, true);
            added.own.update(
                [&](subscription_record& record) { record.settings = owner->revised(record.settings, true); });
            restored.record = added.own.record();
            owner->items_of(added).adopt(restored, owner->after_possible_loss());
            host->recreate(restored);
        }

        void remove(std::uint32_t id) const {
            if (scheduled* one = owner->find(id)) owner->schedule.drop(*one);
            host->remove(id);
        }
    };

    [[nodiscard]] bool after_possible_loss() const { return store->store().statistics().opened_after_possible_loss; }

    [[nodiscard]] subscription_settings revised(const subscription_settings& settings, bool durable) const noexcept {
        return detail::revised(settings, options,
                               durable ? store->config().max_durable_subscription_lifetime_hours * 3'600'000.0
                                       : options.max_lifetime_ms);
    }

    [[nodiscard]] bool has_room_for_another(const session& client) const {
        const auto& all = schedule.subscriptions;
        const auto owned = std::ranges::count_if(
            all, [&](const auto& one) { return same_owner(one.second.own.record().owner, client.who); });
        return all.size() < options.max_subscriptions && std::cmp_less(owned, options.max_subscriptions_per_owner) &&
               client.subscriptions.size() < options.max_subscriptions_per_session;
    }

    std::uint64_t sessions_opened_ = 0;
};

} // namespace duraq::detail
