#pragma once

#include <duraq/open62541/detail/adapter.hpp>
#include <duraq/open62541/detail/messages.hpp>

#include <algorithm>
#include <cstdint>

// The Subscription service set, for durable subscriptions.
namespace duraq::open62541::detail {

inline status_code serve(adapter& state, client& caller, durable& one, const UA_ModifySubscriptionRequest& request,
                         UA_ModifySubscriptionResponse& response) {
    const UA_UInt32Range keep_alive = state.config().keepAliveCountLimits;
    const auto revised = state.engine.modify_subscription(
        caller.id, request.subscriptionId,
        {.publishing_interval_ms = request.requestedPublishingInterval,
         .lifetime_count = request.requestedLifetimeCount,
         .keep_alive_count = std::min(std::max(request.requestedMaxKeepAliveCount, keep_alive.min), keep_alive.max),
         .max_notifications = request.maxNotificationsPerPublish,
         .priority = request.priority});
    if (!revised) return revised.status;
    one.stack.show(revised.value);
    response.revisedPublishingInterval = revised.value.publishing_interval_ms;
    response.revisedLifetimeCount = revised.value.lifetime_count;
    response.revisedMaxKeepAliveCount = revised.value.keep_alive_count;
    return status::good;
}

inline status_code serve(adapter& state, client& caller, durable& one, const UA_RepublishRequest& request,
                         UA_RepublishResponse& response) {
    const auto found = state.engine.republish(caller.id, request.subscriptionId, request.retransmitSequenceNumber);
    if (found.status == status::bad_message_not_available) return one.stack.republish_earlier(request, response);
    if (!found) return found.status;
    render(state, found.value, response.notificationMessage);
    // It may have been made for a client with a higher limit.
    const bool fits = caller.max_response_bytes == 0 ||
                      UA_calcSizeBinary(&response, &UA_TYPES[UA_TYPES_REPUBLISHRESPONSE]) <= caller.max_response_bytes;
    return fits ? status::good : UA_STATUSCODE_BADRESPONSETOOLARGE;
}

// The rest serve one id of a request that lists several.

inline void serve_id(adapter& state, client& caller, std::uint32_t id, const UA_SetPublishingModeRequest& request,
                     UA_StatusCode& result) {
    result = state.engine.set_publishing_mode(caller.id, id, request.publishingEnabled);
}

inline void serve_id(adapter& state, client& caller, std::uint32_t id, const UA_DeleteSubscriptionsRequest& /*request*/,
                     UA_StatusCode& result) {
    result = state.engine.delete_subscription(caller.id, id);
    state.remove_deleted_twins();
}

inline void serve_id(adapter& state, client& caller, std::uint32_t id, const UA_TransferSubscriptionsRequest& request,
                     UA_TransferResult& result) {
    durable& one = state.durables.at(id);
    client* previous = state.find_client(one.stack.session());
    const std::uint32_t limit = state.config().maxSubscriptionsPerSession;
    if (previous != &caller && limit != 0 && caller.stack.subscription_count() >= limit) {
        result.statusCode = status::bad_too_many_subscriptions;
        return;
    }
    const auto moved = state.engine.transfer(caller.id, id, request.sendInitialValues);
    result.statusCode = moved.status;
    if (!moved) return;
    // Before open62541 refuses them for want of a subscription: one has to carry Good_SubscriptionTransferred.
    if (previous != nullptr) attempt([&] { state.pump.lend_requests(*previous); });
    state.samplers.attach(id, one, caller);
    assign(result.availableSequenceNumbers, result.availableSequenceNumbersSize, moved.value);
}

} // namespace duraq::open62541::detail
