#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/publisher.hpp>
#include <duraq/open62541/detail/sampling.hpp>
#include <duraq/open62541/detail/source_bridge.hpp>

#include <concepts>
#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

namespace duraq::open62541::detail {

/// One server's durable subscriptions, and the sessions that come and go around them.
class adapter : public core {
public:
    using core::core;
    adapter(const adapter&) = delete;
    adapter& operator=(const adapter&) = delete;

    /// Stored subscriptions stay in the store.
    ~adapter() {
        while (!durables.empty()) remove_durable(durables.begin()->first);
    }

    sampling samplers{*this};
    publisher pump{*this, samplers};
    source_bridge bridge{*this, samplers};
    /// open62541's callbacks for the methods that the adapter has taken over.
    std::map<UA_UInt32, UA_MethodCallback> stock_methods;

    void restore() {
        // Open the store before the restore, so that a failure keeps its error code, such as errc::fenced.
        if (!options.continue_on_restore_failure || options.source != nullptr)
            std::ignore = duraq::detail::subscription_access::open(store);
        if (options.source != nullptr) {
            values.set_namespaces({});
            options.source->attach(bridge);
        }
        if (const restore_result result = engine.restore(samplers); !result)
            fail(errc::storage_failure, "{}", result.error);
        if (store.supports_durable_queues()) values.has_moved();
        // Ordinary subscriptions skip the used ids too. Otherwise a client of the last run could claim a new
        // subscription.
        duraq_ua_skip_subscription_ids(server, store.used_ids().subscription);
        pump.run_soon();
    }

    /// Whether the user could be recognised, and sampled for, once the session has gone.
    [[nodiscard]] bool can_own(const client& caller) const noexcept {
        return caller.who.storable() && (caller.stack.facts().context == nullptr || options.session_context);
    }

    /// Why this client can have no durable subscription. Empty if it can.
    [[nodiscard]] std::string_view obstacle_for(const client& caller) const noexcept {
        if (!caller.who.storable()) return "its user has no id to store; see options::issued_user_id";
        if (!can_own(caller)) return "its session has a context; see options::session_context";
        return store.supports_durable_queues() ? "" : "the store could not be opened";
    }

    /// Moves an open62541 subscription without items to the engine, and then calls `finish`. If either step fails, the
    /// subscription stays with open62541.
    template <std::invocable Finish>
    status_code adopt(const client& caller, std::uint32_t id, const duraq_ua_subscription_facts& found,
                      const Finish& finish) {
        const auto begun = engine.adopt_subscription(
            caller.id, {.id = id,
                        .settings = {found.publishing_interval_ms, found.lifetime_count, found.keep_alive_count,
                                     found.max_notifications, 0, found.priority},
                        .publishing_enabled = found.publishing_enabled,
                        .next_sequence_number = found.next_sequence_number});
        if (!begun) return begun.status;
        status_code outcome = status::bad_internal_error;
        logging_failure([&] {
            const status_code finished = finish();
            if (finished == status::good) {
                durable& one = durables.try_emplace(id, server, begun.value).first->second;
                one.stack.announce(DURAQ_UA_MODIFIED, *engine.find_subscription(id));
            }
            outcome = finished;
        });
        if (outcome != status::good) engine.delete_subscription(caller.id, id);
        follow_engine();
        pump.run_soon();
        return outcome;
    }

    /// Called at each ActivateSession, which may bring another channel or another user.
    void activate(duraq_ua_session* session, const UA_ExtensionObject& token) {
        const stack_session stack{server, session};
        client next{stack, {}, stack.identify(token), stack.facts().max_response_bytes, stack.facts().channel};
        if (next.who.token == token_type::issued && options.issued_user_id)
            next.who.user_id = options.issued_user_id(stack.facts().context);

        client* known = find_client(session);
        if (known != nullptr) notice_lost_channel(*known);
        if (known != nullptr && can_own(next) &&
            engine.update_session(known->id, next.who, next.notification_bytes()) == status::good) {
            known->who = std::move(next.who);
            known->max_response_bytes = next.max_response_bytes;
            if (std::exchange(known->channel, next.channel) != next.channel) pump.note_new_channel(*known);
            follow_engine();
            pump.run_soon();
            return;
        }
        // Subscriptions that the new user cannot own are detached, and stay with the former user.
        leave(session, false);
        next.id = engine.open_session(next.who, next.notification_bytes());
        clients.emplace(session, std::move(next));
    }

    /// The session's durable subscriptions go on without it, unless it deletes them.
    void leave(const duraq_ua_session* session, bool deletes) noexcept {
        const auto gone = clients.extract(session);
        if (!gone) return;
        client& leaver = gone.mapped();
        for (auto& [handle, request] : leaver.lent) leaver.stack.put_back(std::move(request));
        // If the store refuses the deletion, the session must still end.
        logging_failure([&] {
            if (engine.close_session(leaver.id, deletes) != status::good) engine.close_session(leaver.id, false);
        });
        follow_engine();
        for (auto& [id, one] : durables) {
            if (one.stack.session() == session) samplers.park(id, one);
        }
        pump.run_soon();
    }

    void follow_engine() noexcept { samplers.follow_engine(); }

    /// A power cut must not remove an item that the client was told of: no queue would be left to mark that. Returns
    /// Bad unless the change is on disk. The change is not undone then, and the store goes on trying.
    [[nodiscard]] status_code sync_before_answering() noexcept {
        // sync() also throws for an earlier failure that it has since repaired, so check is_synced() too.
        bool is_safe = false;
        logging_failure([&] {
            const change_id change = store.store().last_change();
            is_safe = logging_failure([this] { store.store().sync(); }) || store.store().is_synced(change);
        });
        return is_safe ? status::good : status::bad_resource_unavailable;
    }
};

} // namespace duraq::open62541::detail
