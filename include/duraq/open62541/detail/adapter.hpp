#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/publisher.hpp>
#include <duraq/open62541/detail/sampling.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// One server's durable subscriptions, and the sessions that come and go around them.
class adapter : public core {
public:
    using core::core;
    adapter(const adapter&) = delete;
    adapter& operator=(const adapter&) = delete;

    /// Stored subscriptions stay in the store.
    ~adapter() {
        while (!durables.empty()) remove_twin(durables.begin()->first);
    }

    sampling samplers{*this};
    publisher pump{*this, samplers};
    /// open62541's callbacks for the methods that the adapter has taken over.
    std::map<UA_UInt32, UA_MethodCallback> stock_methods;
    /// While a CloseSession that asks for it is being served.
    bool closing_deletes = false;

    void restore() {
        // Here its failure keeps its code, such as errc::fenced.
        if (!options.continue_on_restore_failure) std::ignore = duraq::detail::subscription_access::open(store);
        if (const restore_result result = engine.restore(samplers); !result)
            fail(errc::storage_failure, "{}", result.error);
        if (store.supports_durable_queues()) values.has_moved();
        // Ordinary subscriptions go on from there too, or a client of the last run could claim one of this run's.
        last_subscription_id(server) = std::max(last_subscription_id(server), store.used_ids().subscription);
        pump.run_soon();
    }

    /// Whether the user could be recognised, and sampled for, once the session has gone.
    [[nodiscard]] bool can_own(const client& caller) const noexcept {
        return caller.who.storable() && (caller.stack.context() == nullptr || options.session_context);
    }

    /// At each activation, which may bring another channel or another user.
    void activate(UA_Session* session, const UA_ExtensionObject& token) {
        const stack_session stack{server, session};
        client next{stack, {}, stack.identify(token), stack.max_response_bytes()};
        if (next.who.token == token_type::issued && options.issued_user_id)
            next.who.user_id = options.issued_user_id(stack.context());

        if (client* known = find_client(session);
            known != nullptr && can_own(next) &&
            engine.update_session(known->id, next.who, next.notification_bytes()) == status::good) {
            known->who = std::move(next.who);
            known->max_response_bytes = next.max_response_bytes;
            return;
        }
        // What the new user cannot own stays with the old one, detached.
        leave(session);
        next.id = engine.open_session(next.who, next.notification_bytes());
        clients.emplace(session, std::move(next));
    }

    /// For one subscription of a session that is ending. open62541 is walking that session's list, so no other moves.
    void release(std::uint32_t id) noexcept {
        logging_failure([&] {
            durable& one = durables.at(id);
            const client* owner = find_client(one.stack.session());
            if (closing_deletes && owner != nullptr && engine.delete_subscription(owner->id, id) == status::good)
                return remove_deleted_twins();
            forget(one.stack.session());
            samplers.park(id, one);
        });
        pump.run_soon();
    }

    /// The session's durable subscriptions go on without it.
    void leave(const UA_Session* session) noexcept {
        forget(session);
        for (const auto& [id, one] : durables) {
            if (one.stack.session() == session) release(id);
        }
    }

    /// A power cut must not remove an item that the client was told of: no queue would be left to mark that.
    /// If the sync fails the change still stands, and the store goes on trying.
    void sync_before_answering() noexcept {
        logging_failure([this] { store.store().sync(); });
    }

    /// For C callbacks. Says whether `action` succeeded.
    template <std::invocable Action>
    bool logging_failure(const Action& action) const noexcept {
        try {
            action();
            return true;
        } catch (...) {
            log(log_level::error, "{}", current_failure());
            return false;
        }
    }

private:
    void forget(const UA_Session* session) noexcept {
        const auto gone = clients.extract(session);
        if (!gone) return;
        for (auto& [handle, request] : gone.mapped().lent) gone.mapped().stack.put_back(std::move(request));
        logging_failure([&] { engine.close_session(gone.mapped().id, false); });
    }
};

/// The hooks are given only a server, and a process may have several.
class registry {
public:
    [[nodiscard]] static adapter* find(const UA_Server* server) noexcept {
        const std::scoped_lock held{instance().mutex_};
        const auto found = instance().position(server);
        return found != instance().adapters_.end() ? found->get() : nullptr;
    }

    static adapter& add(std::unique_ptr<adapter> added) {
        const std::scoped_lock held{instance().mutex_};
        return *instance().adapters_.emplace_back(std::move(added));
    }

    static std::unique_ptr<adapter> remove(const UA_Server* server) noexcept {
        const std::scoped_lock held{instance().mutex_};
        const auto found = instance().position(server);
        if (found == instance().adapters_.end()) return nullptr;
        std::unique_ptr<adapter> removed = std::move(*found);
        instance().adapters_.erase(found);
        return removed;
    }

private:
    using list = std::vector<std::unique_ptr<adapter>>;

    /// Never destroyed, since a server may be deleted by another static object's destructor.
    static registry& instance() noexcept {
        alignas(registry) static std::array<std::byte, sizeof(registry)> place;
        static auto* const only = new (place.data()) registry;
        return *only;
    }

    list::iterator position(const UA_Server* server) noexcept {
        return std::ranges::find(adapters_, server, [](const auto& one) { return one->server; });
    }

    std::mutex mutex_;
    list adapters_;
};

} // namespace duraq::open62541::detail
