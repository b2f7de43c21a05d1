#pragma once

#include <duraq/open62541/detail/hook_table.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// The Server object's three methods that concern subscriptions.
namespace duraq::open62541::detail {

struct method_call {
    adapter& state;
    client& caller;
    std::uint32_t subscription_id;
    std::span<const UA_Variant> input;
    std::span<UA_Variant> output;
};

inline status_code make_durable(const method_call& call, std::uint32_t hours, std::uint32_t& revised_hours) {
    adapter& state = call.state;
    const std::uint32_t id = call.subscription_id;
    duraq_ua_subscription_facts found{};
    if (state.is_left(id) || !duraq_ua_find_subscription(state.server, id, &found))
        return status::bad_subscription_id_invalid;
    if (found.session != call.caller.stack.get()) return status::bad_user_access_denied;
    const bool is_new = state.find_durable(id) == nullptr;
    if (is_new && found.item_count != 0) return status::bad_invalid_state;
    if (const std::string_view obstacle = state.obstacle_for(call.caller); !obstacle.empty()) {
        state.log(log_topic::refused, "subscription {} cannot be durable: {}", id, obstacle);
        return status::bad_not_supported;
    }
    const auto set_lifetime = [&] {
        const auto revised = state.engine.set_subscription_durable(call.caller.id, id, hours);
        revised_hours = revised.value;
        return revised.status;
    };
    const status_code outcome = is_new ? state.adopt(call.caller, id, found, set_lifetime) : set_lifetime();
    if (outcome == status::good && !is_new)
        state.durables.at(id).stack.announce(DURAQ_UA_MODIFIED, *state.engine.find_subscription(id));
    return outcome == status::good ? state.sync_before_answering() : outcome;
}

inline status_code set_subscription_durable(const method_call& call) {
    if (call.input.size() != 2 || !UA_Variant_hasScalarType(&call.input[1], &UA_TYPES[UA_TYPES_UINT32]))
        return UA_STATUSCODE_BADINVALIDARGUMENT;
    std::uint32_t hours = 0;
    const status_code outcome = make_durable(call, *static_cast<const UA_UInt32*>(call.input[1].data), hours);
    return outcome != status::good ? outcome
                                   : UA_Variant_setScalarCopy(call.output.data(), &hours, &UA_TYPES[UA_TYPES_UINT32]);
}

inline status_code resend_data(const method_call& call) {
    return call.state.engine.resend_data(call.caller.id, call.subscription_id);
}

inline status_code get_monitored_items(const method_call& call) {
    const auto items = call.state.engine.get_monitored_items(call.caller.id, call.subscription_id);
    if (!items) return items.status;
    auto next = call.output.begin();
    for (const auto column : {&item_handles::item_id, &item_handles::client_handle}) {
        UA_UInt32* numbers = nullptr;
        std::size_t count = 0;
        const auto filled = allocate(numbers, count, items.value.size(), UA_TYPES_UINT32);
        std::ranges::transform(items.value, filled.begin(), column);
        UA_Variant_setArray(&*next++, numbers, count, &UA_TYPES[UA_TYPES_UINT32]);
    }
    return status::good;
}

/// A method that open62541 already has goes on serving ordinary subscriptions.
template <UA_UInt32 Method, status_code (*Serve)(const method_call&)>
UA_StatusCode method_callback(UA_Server* server, const UA_NodeId* session_id, void* session_context,
                              const UA_NodeId* method_id, void* method_context, const UA_NodeId* object_id,
                              void* object_context, std::size_t input_size, const UA_Variant* input,
                              std::size_t output_size, UA_Variant* output) noexcept {
    const server_lock held{server};
    adapter* state = adapter_of(server);
    if (state == nullptr) return status::bad_not_supported;
    const bool has_id = input_size != 0 && UA_Variant_hasScalarType(input, &UA_TYPES[UA_TYPES_UINT32]);
    const std::uint32_t id = has_id ? *static_cast<const UA_UInt32*>(input->data) : 0;
    if (const auto stock = state->stock_methods.find(Method);
        stock != state->stock_methods.end() && state->find_durable(id) == nullptr) {
        return stock->second(server, session_id, session_context, method_id, method_context, object_id, object_context,
                             input_size, input, output_size, output);
    }
    const auto caller = std::ranges::find_if(
        state->clients, [&](const auto& one) { return UA_NodeId_equal(one.second.stack.facts().id, session_id); });
    if (caller == state->clients.end()) return status::bad_user_access_denied;
    status_code outcome = status::bad_internal_error;
    state->logging_failure(
        [&] { outcome = Serve({*state, caller->second, id, {input, input_size}, {output, output_size}}); });
    state->pump.run_soon();
    return outcome;
}

template <UA_UInt32 Method, status_code (*Serve)(const method_call&)>
void take_over_method(adapter& state) {
    const UA_NodeId id = UA_NODEID_NUMERIC(0, Method);
    UA_MethodCallback stock = nullptr;
    // The host may have deleted the method's node.
    if (UA_Server_getMethodNodeCallback(state.server, id, &stock) != UA_STATUSCODE_GOOD || stock == nullptr) return;
    state.stock_methods.emplace(Method, stock);
    check(UA_Server_setMethodNodeCallback(state.server, id, method_callback<Method, Serve>), "take over a method");
}

inline void add_methods(adapter& state) {
    const auto argument = [](std::string_view name) {
        UA_Argument made{};
        made.name = borrow(name);
        made.dataType = UA_TYPES[UA_TYPES_UINT32].typeId;
        made.valueRank = UA_VALUERANK_SCALAR;
        return made;
    };
    const auto standard = [](UA_UInt32 number) { return UA_NODEID_NUMERIC(0, number); };
    constexpr UA_UInt32 method = UA_NS0ID_SERVER_SETSUBSCRIPTIONDURABLE;
    const std::array input{argument("SubscriptionId"), argument("LifetimeInHours")};
    const UA_Argument output = argument("RevisedLifetimeInHours");
    UA_MethodAttributes attributes = UA_MethodAttributes_default;
    attributes.displayName.text = borrow("SetSubscriptionDurable");
    attributes.executable = attributes.userExecutable = true;
    // The full namespace zero has the node, without a callback.
    UA_Server_deleteNode(state.server, standard(method), true);
    check(UA_Server_addMethodNodeEx(
              state.server, standard(method), standard(UA_NS0ID_SERVER), standard(UA_NS0ID_HASCOMPONENT),
              {0, attributes.displayName.text}, attributes, method_callback<method, set_subscription_durable>,
              input.size(), input.data(), standard(UA_NS0ID_SERVER_SETSUBSCRIPTIONDURABLE_INPUTARGUMENTS), nullptr, 1,
              &output, standard(UA_NS0ID_SERVER_SETSUBSCRIPTIONDURABLE_OUTPUTARGUMENTS), nullptr, nullptr, nullptr),
          "add the method SetSubscriptionDurable");
    take_over_method<UA_NS0ID_SERVER_RESENDDATA, resend_data>(state);
    take_over_method<UA_NS0ID_SERVER_GETMONITOREDITEMS, get_monitored_items>(state);
}

inline void remove_methods(const adapter& state) noexcept {
    UA_Server_deleteNode(state.server, UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER_SETSUBSCRIPTIONDURABLE), true);
    for (const auto& [method, stock] : state.stock_methods)
        UA_Server_setMethodNodeCallback(state.server, UA_NODEID_NUMERIC(0, method), stock);
}

} // namespace duraq::open62541::detail
