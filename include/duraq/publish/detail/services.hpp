#pragma once

#include <duraq/publish/detail/service_scope.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The services on sessions and subscriptions that take more than one step. publish_engine says what each does.
template <any_subscription_store Store>
class services : public service_scope<Store> {
    using scope = service_scope<Store>;
    using scope::log;
    using scope::revised;
    using scope::store;
    using typename scope::item;
    using typename scope::scheduled;
    using typename scope::session;

public:
    using scope::find;
    using scope::items_of;
    using scope::keeping;
    using scope::options;
    using scope::schedule;
    using service_scope<Store>::service_scope;

    session_id open_session(identity who, std::uint32_t max_bytes) {
        const session_id id{++sessions_opened_};
        schedule.open(session{id, std::move(who), max_bytes});
        return id;
    }

    status_code close_session(session_id id, bool delete_subscriptions) {
        return this->template with_session<status_code>(id, [&](session& client) {
            while (!client.subscriptions.empty()) {
                scheduled& one = **client.subscriptions.begin();
                delete_subscriptions ? keeping.end(one) : schedule.assign(one, nullptr);
            }
            schedule.close(client);
            return status::good;
        });
    }

    status_code channel_closed(session_id id) {
        return this->template with_session<status_code>(
            id, [&](session& client) { return schedule.close_channel(client), status::good; });
    }

    status_code update_session(session_id id, const identity& who, std::uint32_t max_bytes) {
        return this->template with_session<status_code>(id, [&](session& client) {
            const auto durable = [](const scheduled* one) { return one->own.durable(); };
            if (!who.storable() && std::ranges::any_of(client.subscriptions, durable)) return status::bad_not_supported;
            for (scheduled* one : std::vector<scheduled*>{client.subscriptions.begin(), client.subscriptions.end()}) {
                // A new user must get nothing that was recorded for the former user.
                const bool must_end = one->own.record().kept &&
                                      !may_transfer(one->own.record().owner, who, options.allow_insecure_transfer);
                must_end ? keeping.end(*one, status::bad_timeout) : change_owner(*one, who);
            }
            if (client.who != who) client.kept.reset();
            client.who = who;
            const bool is_smaller = message_limits::tighter(client.max_bytes, max_bytes) != client.max_bytes;
            client.max_bytes = max_bytes;
            client.has_channel = schedule.clients_changed = true;
            for (scheduled* one : client.subscriptions) {
                if (is_smaller) fit_messages(*one, client);
                schedule.connect(*one);
                schedule.refresh(*one);
            }
            return status::good;
        });
    }

    service_result<subscription_record> adopt_subscription(session_id id, const subscription_record& begun) {
        using result = service_result<subscription_record>;
        return this->template with_session<result>(id, [&](session& client) -> result {
            const std::optional<keep_terms> terms = this->recordings.terms_for(client.who);
            if (client.subscriptions.size() >= options.max_subscriptions_per_session)
                return {status::bad_too_many_subscriptions};
            if (terms) keeping.end_superseded(client.who);
            while (is_at_limit(client.who)) {
                if (!terms || !keeping.end_longest_absent(client.who)) return {status::bad_too_many_subscriptions};
            }
            if (find(begun.id) != nullptr || this->records().is_stored(begun.id))
                return {status::bad_subscription_id_invalid};
            store->claim_ids({.subscription = begun.id});
            scheduled& added = schedule.add({.id = begun.id != 0 ? begun.id : store->new_subscription_id(),
                                             .settings = revised(begun.settings, terms.has_value(), terms),
                                             .publishing_enabled = begun.publishing_enabled,
                                             .next_sequence_number = std::max(begun.next_sequence_number, 1U),
                                             .owner = client.who,
                                             .kept = terms ? std::optional{keep_state{}} : std::nullopt},
                                            false);
            added.own.terms = terms;
            try {
                result created{status::good, added.own.record()};
                schedule.assign(added, &client);
                if (terms) {
                    added.own.store_as_kept();
                    log_durable(added, "the keep rule");
                }
                return created;
            } catch (...) {
                schedule.drop(added);
                throw;
            }
        });
    }

    service_result<item_record> create_item(session_id id, std::uint32_t subscription_id, item_record record) {
        using result = service_result<item_record>;
        return this->template with_own<result>(id, subscription_id, [&](scheduled& one) -> result {
            if (const status_code outcome = items_of(one).admit(record); outcome != status::good) return {outcome};
            if (const char* remedy = lack_of_room(one.own, record)) {
                log.write(log_topic::refused, "{} has as many durable items as it may{}",
                          logged_identity{&one.own.record().owner}, remedy);
                return {status::bad_too_many_monitored_items};
            }
            try {
                items_of(one).create(record);
            } catch (const error& failure) {
                if (failure.code() != errc::too_large || !one.own.record().kept) throw;
                log.write(log_topic::refused, "an item of subscription {} is refused: {}", one.id(), failure.what());
                return {status::bad_too_many_monitored_items};
            }
            return {status::good, std::move(record)};
        });
    }

    service_result<subscription_settings> modify_subscription(session_id id, std::uint32_t subscription_id,
                                                              const subscription_settings& settings) {
        using result = service_result<subscription_settings>;
        return this->template with_own<result>(id, subscription_id, [&](scheduled& one) -> result {
            one.own.update([&](subscription_record& record) {
                record.settings = revised(settings, one.own.durable(), one.own.terms);
            });
            schedule.restart_timer(one);
            if (one.own.record().kept)
                one.own.items.for_each([&](item& each) { each.kept->set_lifetime(one.own.own_lifetime()); });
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
            std::uint32_t hours = store->config().revise_lifetime_hours(lifetime_hours);
            if (one.own.terms) {
                const std::int64_t least = std::chrono::floor<std::chrono::hours>(one.own.terms->lifetime).count();
                hours = static_cast<std::uint32_t>(std::clamp<std::int64_t>(least, hours, 0xFFFF'FFFF));
            }
            subscription_settings settings = one.own.record().settings;
            settings.lifetime_count = subscription_config::lifetime_count(hours, settings.publishing_interval_ms);
            const bool was_durable = one.own.durable();
            one.own.make_durable(revised(settings, true, one.own.terms));
            if (!was_durable) log_durable(one, "SetSubscriptionDurable");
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
            if (!one.own.acknowledge(message_id.sequence_number)) return status::bad_sequence_number_unknown;
            schedule.refresh(one);
            return status::good;
        });
    }

    auto republish(session_id id, std::uint32_t subscription_id, std::uint32_t sequence_number) {
        using result = service_result<typename subscription<Store>::message_type>;
        return this->template with_own<result>(id, subscription_id, [&](scheduled& one) -> result {
            auto found = one.own.republish(sequence_number);
            if (!found) return {status::bad_message_not_available};
            schedule.refresh(one);
            return {status::good, std::move(*found)};
        });
    }

    service_result<std::vector<std::uint32_t>> transfer(session_id id, std::uint32_t subscription_id,
                                                        bool send_initial_values) {
        using result = service_result<std::vector<std::uint32_t>>;
        return this->template with_session<result>(id, [&](session& client) -> result {
            scheduled* one = find(subscription_id);
            const auto refuse = [&](status_code code, const char* cause) -> result {
                log.write(log_topic::refused, "the transfer of subscription {} to {} is refused: {}", subscription_id,
                          logged_identity{&client.who}, cause);
                return {code};
            };
            if (one == nullptr || one->own.is_left())
                return refuse(status::bad_subscription_id_invalid, "it has expired or does not exist");
            if (one->client == &client) return {status::bad_nothing_to_do};
            if (const identity& owner = one->own.record().owner;
                !may_transfer(owner, client.who, options.allow_insecure_transfer)) {
                return refuse(status::bad_user_access_denied,
                              same_owner(owner, client.who) ? missing_proof(client.who, options.allow_insecure_transfer)
                                                            : "it has another owner");
            }
            if (client.subscriptions.size() >= options.max_subscriptions_per_session)
                return refuse(status::bad_too_many_subscriptions, "the session has max_subscriptions_per_session");
            if (send_initial_values && !one->own.record().kept) one->own.items.repeat_last_values();
            change_owner(*one, client.who);
            one->own.update([](subscription_record& record) { record.lifetime_used = 0; });
            fit_messages(*one, client);
            result taken{status::good, one->own.available_sequence_numbers()};
            schedule.assign(*one, &client, status::good_subscription_transferred);
            if (send_initial_values && one->own.record().kept) one->own.items.repeat_last_values();
            if (one->own.has_notifications()) schedule.make_due(*one);
            return taken;
        });
    }

    service_result<std::vector<item_handles>> get_monitored_items(session_id id, std::uint32_t subscription_id) {
        using result = service_result<std::vector<item_handles>>;
        const auto action = [](scheduled& one) {
            result found;
            for (const item* each : one.own.items.by_id())
                found.value.push_back({each->record.id, each->record.settings.client_handle});
            return found;
        };
        return this->template with_own<result>(id, subscription_id, action, status::bad_user_access_denied);
    }

private:
    /// A message that cannot be read or replaced stays as it is, and Republish reports the cause.
    void fit_messages(scheduled& one, const session& client) noexcept {
        log.logging_failure("cut messages to a session's limit", [&] { one.own.fit_messages(client.max_bytes); });
    }

    [[nodiscard]] bool is_at_limit(const identity& who) const {
        std::size_t all = 0;
        std::size_t owned = 0;
        for (const auto& [id, one] : schedule.subscriptions) {
            if (one.own.is_left()) continue;
            ++all;
            if (same_owner(one.own.record().owner, who)) ++owned;
        }
        return owned >= options.max_subscriptions_per_owner || all >= options.max_subscriptions;
    }

    /// Returns null if the item may be created, or else advice for the log. Even an idle queue takes room, so one owner
    /// may have at most half of the queues that still fit beside those of other owners.
    [[nodiscard]] const char* lack_of_room(const subscription<Store>& target, const item_record& record) {
        constexpr std::uint64_t place_bytes = 4096;
        if (!target.durable()) return nullptr;
        const identity& owner = target.record().owner;
        std::uint64_t owned = 0;
        if (target.record().kept) {
            if (recorder_access::find(this->recordings, owner, record) != nullptr) return nullptr;
            const auto& users = recorder_access::users(this->recordings);
            if (const auto user = users.find(user_key(owner)); user != users.end())
                owned = user->second.recordings.size();
            if (owned >= options.max_recordings_per_user) return "; erase recordings that it no longer needs";
        }
        const room_report room = transaction{*this->records().engine_for(true)}.room();
        const std::uint64_t places = room.whole_bytes / place_bytes;
        if (room.queues < places / 2) return nullptr;
        for (const auto& [id, one] : schedule.subscriptions) {
            if (one.own.durable() && !one.own.record().kept && same_owner(one.own.record().owner, owner))
                owned += one.own.items.size();
        }
        return owned + room.queues < places ? nullptr
                                            : " in a store of this size; raise quota_bytes or free disk space";
    }

    void log_durable(const scheduled& one, const char* cause) {
        const subscription_settings& settings = one.own.record().settings;
        schedule.clients_changed = true;
        const identity& owner = one.own.record().owner;
        log.write(log_topic::durable, "subscription {} of {} is durable by {}, with a lifetime of {:.0f} s", one.id(),
                  logged_identity{&owner}, cause, settings.lifetime_count * settings.publishing_interval_ms / 1000);
        if (const char* obstacle = missing_proof(owner, options.allow_insecure_transfer)) {
            log.write(log_topic::advice, "no other session can transfer durable subscription {} of {}: {}", one.id(),
                      logged_identity{&owner}, obstacle);
        }
    }

    void change_owner(scheduled& one, const identity& who) {
        const auto terms = one.own.record().kept ? this->recordings.terms_for(who, one.own.terms) : std::nullopt;
        one.own.update([&](subscription_record& record) { record.owner = who; });
        one.own.terms = terms;
    }

    std::uint64_t sessions_opened_ = 0;
};

} // namespace duraq::detail
