#pragma once

#include <duraq/open62541/detail/adapter.hpp>
#include <duraq/open62541/detail/messages.hpp>

#include <algorithm>
#include <cstdint>
#include <string_view>

// The Subscription service set, for durable subscriptions.
namespace duraq::open62541::detail {

/// CreateSubscription. Under a keep rule or with an item_source, open62541's new subscription goes to the engine at
/// once.
template <class Stock>
void create_subscription(adapter& state, client& caller, const UA_CreateSubscriptionRequest& request,
                         UA_CreateSubscriptionResponse& response, const Stock& stock) {
    bool keeps = state.engine.keeps(caller.id);
    if (const std::string_view obstacle = state.obstacle_for(caller); keeps && !obstacle.empty()) {
        state.log(log_topic::advice, "the keep rule names {}, but it is not kept: {}",
                  duraq::detail::logged_identity{&caller.who}, obstacle);
        keeps = false;
    }
    status_code& outcome = response.responseHeader.serviceResult;
    stock(request, response);
    if (outcome != status::good) return;
    std::uint32_t id = response.subscriptionId;
    // A failing store must not stop ordinary subscriptions.
    if (state.store.supports_durable_queues())
        state.logging_failure([&] { state.store.claim_ids({.subscription = id}); });

    duraq_ua_subscription_facts found{};
    const bool has_source = state.options.source != nullptr;
    if (!(keeps || has_source) || !duraq_ua_find_subscription(state.server, id, &found)) return;
    const status_code adopted = state.adopt(caller, id, found, [&] {
        return has_source || state.engine.is_durable(id) ? status::good : status::bad_not_supported;
    });
    if (adopted == status::good) {
        const subscription_settings& revised = state.engine.find_subscription(id)->settings;
        response.revisedLifetimeCount = revised.lifetime_count;
        response.revisedMaxKeepAliveCount = revised.keep_alive_count;
        if (keeps) outcome = state.sync_before_answering();
        if (outcome == status::good) return;
        // Delete the subscription: the client does not learn its id, so it could never delete it.
        state.engine.delete_subscription(caller.id, id);
        state.follow_engine();
    } else if (has_source || adopted == status::bad_too_many_subscriptions) {
        const UA_DeleteSubscriptionsRequest undo{{}, 1, &id};
        owned<UA_DeleteSubscriptionsResponse, UA_TYPES_DELETESUBSCRIPTIONSRESPONSE> undone;
        duraq_ua_serve(state.server, caller.stack.get(), &UA_TYPES[UA_TYPES_DELETESUBSCRIPTIONSREQUEST], &undo,
                       &undone);
        outcome = adopted;
    } else {
        state.log(log_topic::loss, "subscription {} is not kept, and goes on as an ordinary one: {}", id,
                  UA_StatusCode_name(adopted));
    }
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_ModifySubscriptionRequest& request,
                         UA_ModifySubscriptionResponse& response) {
    const UA_UInt32Range keep_alive = state.config().keepAliveCountLimits;
    const std::uint32_t most = state.config().maxNotificationsPerPublish;
    const auto revised = state.engine.modify_subscription(
        caller.id, request.subscriptionId,
        {.publishing_interval_ms = request.requestedPublishingInterval,
         .lifetime_count = request.requestedLifetimeCount,
         .keep_alive_count = std::min(std::max(request.requestedMaxKeepAliveCount, keep_alive.min), keep_alive.max),
         .max_notifications =
             request.maxNotificationsPerPublish == 0 ? most : std::min(request.maxNotificationsPerPublish, most),
         .priority = request.priority});
    if (!revised) return revised.status;
    one.stack.set_publishing_interval(revised.value.publishing_interval_ms);
    one.stack.announce(DURAQ_UA_MODIFIED, *state.engine.find_subscription(request.subscriptionId));
    ++one.counted.modifications;
    response.revisedPublishingInterval = revised.value.publishing_interval_ms;
    response.revisedLifetimeCount = revised.value.lifetime_count;
    response.revisedMaxKeepAliveCount = revised.value.keep_alive_count;
    return status::good;
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_RepublishRequest& request,
                         UA_RepublishResponse& response) {
    auto found = state.engine.republish(caller.id, request.subscriptionId, request.retransmitSequenceNumber);
    if (found.status == status::bad_message_not_available) {
        // open62541 may hold the message from before the subscription became durable.
        duraq_ua_serve(state.server, caller.stack.get(), &UA_TYPES[UA_TYPES_REPUBLISHREQUEST], &request, &response);
        return response.responseHeader.serviceResult;
    }
    if (!found) return found.status;
    ++one.counted.republished;
    render(state, std::move(found.value), response.notificationMessage);
    // The message may have been made for a client with a higher size limit.
    const bool fits = caller.stack.can_take(&response, UA_TYPES_REPUBLISHRESPONSE);
    return fits ? status::good : UA_STATUSCODE_BADRESPONSETOOLARGE;
}

// The rest serve one id of a request that lists several.

inline void serve_id(adapter& state, client& caller, std::uint32_t id, const UA_SetPublishingModeRequest& request,
                     UA_StatusCode& result) {
    result = state.engine.set_publishing_mode(caller.id, id, request.publishingEnabled);
    if (result == status::good)
        state.durables.at(id).stack.announce(DURAQ_UA_NEW_MODE, *state.engine.find_subscription(id));
}

inline void serve_id(adapter& state, client& caller, std::uint32_t id, const UA_DeleteSubscriptionsRequest& /*request*/,
                     UA_StatusCode& result) {
    result = state.engine.delete_subscription(caller.id, id);
    state.follow_engine();
}

inline void serve_id(adapter& state, client& caller, std::uint32_t id, const UA_TransferSubscriptionsRequest& request,
                     UA_TransferResult& result) {
    durable& one = state.durables.at(id);
    ++one.counted.transfer_requests;
    client* previous = state.find_client(one.stack.session());
    const std::uint32_t limit = state.config().maxSubscriptionsPerSession;
    if (previous != &caller && !state.is_left(id) && limit != 0 && caller.stack.facts().subscription_count >= limit) {
        result.statusCode = status::bad_too_many_subscriptions;
        return;
    }
    // open62541 sends no initial values to the session that has the subscription.
    const auto moved =
        state.engine.transfer_or_confirm(caller.id, id, request.sendInitialValues && previous != &caller);
    result.statusCode = moved.status;
    if (!moved) return;
    assign(result.availableSequenceNumbers, result.availableSequenceNumbersSize, moved.value);
    if (previous == &caller) {
        ++one.counted.transfers_to_own_session;
        return;
    }
    // The old session needs a request to carry Good_SubscriptionTransferred. Take its requests now, before open62541
    // refuses them because the session has no subscription.
    if (previous != nullptr) state.logging_failure([&] { state.pump.lend_requests(*previous); });
    state.samplers.attach(id, one, caller);
    ++one.counted.transfers;
    state.pump.await_first_publish(caller);
}

} // namespace duraq::open62541::detail
