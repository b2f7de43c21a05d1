#pragma once

#include <duraq/open62541/detail/adapter.hpp>
#include <duraq/open62541/detail/routing.hpp>
#include <duraq/open62541/seam/internals.hpp>

#include <set>
#include <string_view>
#include <utility>

// Where the linker sends open62541's calls. For a server without an adapter, each hook only passes its call on.
namespace duraq::open62541::detail {

/// During the self-test, the hooks that have not fired yet.
inline thread_local std::set<std::string_view>* awaited_hooks = nullptr;
/// During a Publish, since the hook for its acknowledgements is given no server.
inline thread_local adapter* publishing = nullptr;

inline void note_hook(std::string_view name) noexcept {
    if (awaited_hooks != nullptr) awaited_hooks->erase(name);
}

[[nodiscard]] inline adapter* enter_hook(std::string_view name, const UA_Server* server) noexcept {
    note_hook(name);
    return registry::find(server);
}

/// By address, since open62541's own transfer leaves a copy with the same id on the old session.
[[nodiscard]] inline bool is_durable(adapter* state, const UA_Subscription* subscription) noexcept {
    const durable* one =
        state != nullptr && subscription != nullptr ? state->find_durable(subscription->subscriptionId) : nullptr;
    return one != nullptr && one->stack.is(subscription);
}

template <class Request, class Response>
void service_hook(std::string_view name, void (*real)(UA_Server*, UA_Session*, const Request*, Response*),
                  UA_Server* server, UA_Session* session, const Request* request, Response* response) noexcept {
    const auto stock = [=](const Request& asked, Response& answer) { real(server, session, &asked, &answer); };
    adapter* state = enter_hook(name, server);
    if (state == nullptr) return stock(*request, *response);
    // A session whose activation failed here could otherwise reach a twin through open62541's own transfer.
    client* caller = state->find_client(session);
    if (caller == nullptr || !state->logging_failure([&] { route(*state, *caller, *request, *response, stock); }))
        response->responseHeader.serviceResult = UA_STATUSCODE_BADINTERNALERROR;
}

template <class Notification>
void divert(adapter& state, UA_Notification* notification, const Notification& content) noexcept {
    const UA_MonitoredItem& item = *notification->mon;
    state.samplers.take(item.subscription->subscriptionId, item.monitoredItemId, content);
    UA_Notification_delete(notification);
}

// Every translation unit that includes this has a copy of each hook, and the linker keeps one.
#define DURAQ_HOOK extern "C" [[gnu::used]] inline

#define DURAQ_SERVICE_HOOK(name)                                                                                       \
    DURAQ_HOOK void __wrap_Service_##name(UA_Server* server, UA_Session* session, const UA_##name##Request* request,   \
                                          UA_##name##Response* response) noexcept {                                    \
        service_hook(#name, __real_Service_##name, server, session, request, response);                                \
    }
DURAQ_OPEN62541_SERVICES(DURAQ_SERVICE_HOOK)
#undef DURAQ_SERVICE_HOOK

DURAQ_HOOK void __wrap_Service_ActivateSession(UA_Server* server, UA_SecureChannel* channel,
                                               const UA_ActivateSessionRequest* request,
                                               UA_ActivateSessionResponse* response) noexcept {
    __real_Service_ActivateSession(server, channel, request, response);
    adapter* state = enter_hook("ActivateSession", server);
    if (state == nullptr || response->responseHeader.serviceResult != UA_STATUSCODE_GOOD) return;
    UA_Session* session = getSessionByToken(server, &request->requestHeader.authenticationToken);
    if (session == nullptr || state->logging_failure([&] { state->activate(session, request->userIdentityToken); }))
        return;
    state->leave(session);
    response->responseHeader.serviceResult = UA_STATUSCODE_BADINTERNALERROR;
}

DURAQ_HOOK void __wrap_Service_CloseSession(UA_Server* server, UA_SecureChannel* channel,
                                            const UA_CloseSessionRequest* request,
                                            UA_CloseSessionResponse* response) noexcept {
    adapter* state = enter_hook("CloseSession", server);
    if (state != nullptr) state->closing_deletes = request->deleteSubscriptions;
    __real_Service_CloseSession(server, channel, request, response);
    if (state != nullptr) state->closing_deletes = false;
}

DURAQ_HOOK UA_StatusCode __wrap_Service_Publish(UA_Server* server, UA_Session* session,
                                                const UA_PublishRequest* request, UA_UInt32 request_id) noexcept {
    adapter* state = enter_hook("Publish", server);
    client* caller = state != nullptr ? state->find_client(session) : nullptr;
    if (caller == nullptr) return __real_Service_Publish(server, session, request, request_id);
    publishing = state;
    UA_StatusCode outcome = UA_STATUSCODE_BADOUTOFMEMORY;
    if (!state->logging_failure([&] { outcome = state->pump.publish(*caller, *request, request_id); }))
        sendServiceFault(session->header.channel, request_id, request->requestHeader.requestHandle, outcome);
    publishing = nullptr;
    return outcome;
}

DURAQ_HOOK UA_StatusCode __wrap_UA_Subscription_removeRetransmissionMessage(UA_Subscription* subscription,
                                                                            UA_UInt32 number) noexcept {
    note_hook("acknowledgement");
    // A durable subscription can still have messages from before it became so.
    UA_StatusCode outcome = __real_UA_Subscription_removeRetransmissionMessage(subscription, number);
    if (outcome == UA_STATUSCODE_GOOD || !is_durable(publishing, subscription)) return outcome;
    publishing->logging_failure([&] {
        outcome = publishing->engine.acknowledge(publishing->clients.at(subscription->session).id,
                                                 {subscription->subscriptionId, number});
    });
    return outcome;
}

DURAQ_HOOK void __wrap_UA_Notification_enqueueAndTrigger(UA_Server* server, UA_Notification* notification) noexcept {
    const bool is_event = notification->mon->itemToMonitor.attributeId == UA_ATTRIBUTEID_EVENTNOTIFIER;
    adapter* state = enter_hook(is_event ? "event" : "sample", server);
    if (!is_durable(state, notification->mon->subscription))
        return __real_UA_Notification_enqueueAndTrigger(server, notification);
    if (is_event) return divert(*state, notification, notification->data.event);
    divert(*state, notification, notification->data.dataChange.value);
}

/// Reached only by a write to an item with sampling interval 0, which open62541 has read with the writer's rights.
DURAQ_HOOK void __wrap_UA_MonitoredItem_processSampledValue(UA_Server* server, UA_MonitoredItem* item,
                                                            UA_DataValue* value) noexcept {
    if (is_durable(enter_hook("write", server), item->subscription)) {
        UA_DataValue_clear(value);
        *value = read_as_owner(server, *item);
    }
    __real_UA_MonitoredItem_processSampledValue(server, item, value);
}

DURAQ_HOOK void __wrap_UA_Subscription_delete(UA_Server* server, UA_Subscription* subscription) noexcept {
    adapter* state = enter_hook("deletion with a session", server);
    if (is_durable(state, subscription)) return state->release(subscription->subscriptionId);
    __real_UA_Subscription_delete(server, subscription);
}

DURAQ_HOOK void __wrap_UA_Session_detachSubscription(UA_Server* server, UA_Session* session,
                                                     UA_Subscription* subscription, UA_Boolean for_good) noexcept {
    adapter* state = enter_hook("detachment", server);
    if (is_durable(state, subscription)) return state->release(subscription->subscriptionId);
    __real_UA_Session_detachSubscription(server, session, subscription, for_good);
}

DURAQ_HOOK void __wrap_UA_Session_clear(UA_Session* session, UA_Server* server) noexcept {
    if (adapter* state = enter_hook("end of a session", server)) state->leave(session);
    __real_UA_Session_clear(session, server);
}

/// So that access control can ask for the attributes of an absent owner's session.
DURAQ_HOOK UA_Session* __wrap_getSessionById(UA_Server* server, const UA_NodeId* id) noexcept {
    adapter* state = enter_hook("session lookup", server);
    UA_Session* found = __real_getSessionById(server, id);
    if (found != nullptr || state == nullptr) return found;
    for (const auto& [number, one] : state->durables) {
        if (one.stack.is_parked() && UA_NodeId_equal(&one.stack.session()->sessionId, id)) return one.stack.session();
    }
    return nullptr;
}

DURAQ_HOOK UA_StatusCode __wrap_UA_Server_delete(UA_Server* server) noexcept {
    note_hook("deletion of the server");
    if (server != nullptr && server->state == UA_LIFECYCLESTATE_STOPPED) {
        const server_lock held{server};
        registry::remove(server);
    }
    return __real_UA_Server_delete(server);
}

} // namespace duraq::open62541::detail

#undef DURAQ_HOOK
