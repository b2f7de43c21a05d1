#pragma once

#include <duraq/open62541/detail/adapter.hpp>
#include <duraq/open62541/detail/diagnostics.hpp>
#include <duraq/open62541/detail/routing.hpp>

#include <memory>

// The functions that open62541's hooks call. No exception leaves them.
namespace duraq::open62541::detail {

[[nodiscard]] inline adapter& adapter_in(void* context) noexcept {
    return *static_cast<adapter*>(context);
}

/// Null if the server has no durable subscriptions.
[[nodiscard]] inline adapter* adapter_of(UA_Server* server) noexcept {
    return static_cast<adapter*>(duraq_ua_context(server));
}

inline void remove_adapter(void* context) noexcept {
    UA_Server* server = adapter_in(context).server;
    delete &adapter_in(context);
    duraq_ua_set_hooks_1(server, nullptr);
}

inline UA_StatusCode on_activated(void* context, duraq_ua_session* session, const UA_ExtensionObject* token) noexcept {
    adapter& state = adapter_in(context);
    if (state.logging_failure([&] { state.activate(session, *token); })) return status::good;
    state.leave(session, false);
    return status::bad_internal_error;
}

inline void on_service(void* context, duraq_ua_session* session, const UA_DataType* type, const void* request,
                       void* response) noexcept {
    adapter& state = adapter_in(context);
    // A session whose activation failed here could otherwise reach a durable subscription through open62541's transfer.
    client* caller = state.find_client(session);
    if (caller == nullptr || !state.logging_failure([&] { route_by_type(state, *caller, *type, request, response); }))
        static_cast<UA_ResponseHeader*>(response)->serviceResult = status::bad_internal_error;
    state.follow_engine();
}

inline UA_StatusCode on_acknowledged(void* context, duraq_ua_session* session, UA_UInt32 subscription_id,
                                     UA_UInt32 number) noexcept {
    adapter& state = adapter_in(context);
    status_code outcome = status::bad_internal_error;
    state.logging_failure(
        [&] { outcome = state.engine.acknowledge(state.clients.at(session).id, {subscription_id, number}); });
    return outcome;
}

inline void on_losing_node(void* context, UA_UInt32 subscription_id, UA_UInt32 item_id) noexcept {
    adapter& state = adapter_in(context);
    state.samplers.lose_node(subscription_id, item_id);
    state.pump.run_soon();
}

/// From here the server owns the adapter, until remove_adapter().
inline adapter& install(std::unique_ptr<adapter> state) {
    const duraq_ua_hooks hooks{
        .context = state.get(),
        .activated = on_activated,
        .closing = [](void* context, duraq_ua_session* session,
                      UA_Boolean deletes) { adapter_in(context).leave(session, deletes); },
        .serve = on_service,
        .claims_request = [](void* context,
                             duraq_ua_session* session) { return adapter_in(context).pump.claims_request(session); },
        .request_queued = [](void* context,
                             duraq_ua_session* session) { adapter_in(context).pump.note_request(session); },
        .acknowledged = on_acknowledged,
        .sampled =
            [](void* context, UA_UInt32 subscription_id, UA_UInt32 item_id, const UA_DataValue* value) {
                adapter_in(context).samplers.take(subscription_id, item_id, *value);
            },
        .event_raised =
            [](void* context, UA_UInt32 subscription_id, UA_UInt32 item_id, const UA_EventFieldList* event) {
                adapter_in(context).samplers.take(subscription_id, item_id, *event);
            },
        .describe = [](void* context, UA_UInt32 subscription_id,
                       void* diagnostics) { describe(adapter_in(context), subscription_id, diagnostics); },
        .deleting = remove_adapter,
        .losing_node = on_losing_node};
    check(duraq_ua_set_hooks_1(state->server, &hooks), "take the adapter's hooks");
    return *state.release();
}

} // namespace duraq::open62541::detail
