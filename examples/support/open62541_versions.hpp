#pragma once

#include <open62541/client.h>
#include <open62541/client_subscriptions.h>
#include <open62541/server.h>
#if UA_OPEN62541_VER_MINOR >= 5
#include <open62541/plugin/certificategroup_default.h>
#else
#include <open62541/plugin/pki_default.h>
#endif

#include <cstdarg>
#include <cstddef>
#include <cstdio>
#include <span>
#include <string_view>

// All that differs between open62541 1.4 and 1.5, for the examples, tests and benchmarks.
namespace examples {

/// Views `text`, for calls that copy it.
inline UA_String ua_text(std::string_view text) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): UA_String has no const form.
    return {text.size(), reinterpret_cast<UA_Byte*>(const_cast<char*>(text.data()))};
}

/// An event of BaseEventType.
struct plain_event {
    UA_NodeId source;
    UA_String source_name;
    UA_UInt16 severity;
    UA_LocalizedText message;
};

using event_handler = void (*)(const UA_Variant& first_field);
using write_handler = void (*)(void* node_context, const UA_DataValue& written);

/// How many of the server's monitored items watch_writes() uses up.
inline constexpr UA_UInt32 items_for_a_watch = UA_OPEN62541_VER_MINOR >= 5 ? 0 : 1;

#if UA_OPEN62541_VER_MINOR >= 5

/// The format may hold open62541's own conversions, such as %S. `line` must be zeroed.
inline void format_log_line(std::span<char> line, const char* format, va_list values) noexcept {
    UA_String room{line.size() - 1, reinterpret_cast<UA_Byte*>(line.data())};
    UA_String_vformat(&room, format, values);
}

inline void accept_all_certificates(UA_CertificateGroup& checks) {
    if (checks.clear != nullptr) checks.clear(&checks);
    UA_CertificateGroup_AcceptAll(&checks);
}

inline void allow_clear_password(UA_ClientConfig& config) noexcept {
    config.allowNonePolicyPassword = true;
}

inline UA_StatusCode raise_event(UA_Server* server, plain_event event) noexcept {
    UA_KeyValuePair name{{0, ua_text("/SourceName")}, {}};
    UA_Variant_setScalar(&name.value, &event.source_name, &UA_TYPES[UA_TYPES_STRING]);
    const UA_KeyValueMap fields{1, &name};
    return UA_Server_createEvent(server, event.source, UA_NODEID_NUMERIC(0, UA_NS0ID_BASEEVENTTYPE), event.severity,
                                 event.message, &fields, nullptr, nullptr);
}

/// Calls `Handler` during each write that changes a variable.
template <write_handler Handler>
UA_StatusCode watch_writes(UA_Server* server, UA_NodeId variable) noexcept {
    const auto on_write = [](UA_Server*, const UA_NodeId*, void*, const UA_NodeId*, void* node_context,
                             const UA_NumericRange*, const UA_DataValue* written) { Handler(node_context, *written); };
    const UA_ValueCallback callbacks{nullptr, on_write};
    return UA_Server_setVariableNode_valueCallback(server, variable, callbacks);
}

/// A client's callback for an event item.
template <event_handler Handler>
void on_event(UA_Client* /*client*/, UA_UInt32 /*subscription*/, void* /*subscription_context*/, UA_UInt32 /*item*/,
              void* /*item_context*/, const UA_KeyValueMap fields) {
    if (fields.mapSize > 0) Handler(fields.map[0].value);
}

#else

inline void format_log_line(std::span<char> line, const char* format, va_list values) noexcept {
    std::vsnprintf(line.data(), line.size(), format, values);
}

inline void accept_all_certificates(UA_CertificateVerification& checks) {
    if (checks.clear != nullptr) checks.clear(&checks);
    UA_CertificateVerification_AcceptAll(&checks);
}

/// 1.4's client always allows it.
inline void allow_clear_password(UA_ClientConfig& /*config*/) noexcept {}

inline UA_StatusCode raise_event(UA_Server* server, plain_event event) noexcept {
    UA_NodeId node{};
    const UA_StatusCode created = UA_Server_createEvent(server, UA_NODEID_NUMERIC(0, UA_NS0ID_BASEEVENTTYPE), &node);
    if (created != UA_STATUSCODE_GOOD) return created;
    const auto set = [&](std::string_view field, const auto& content, std::size_t type_index) {
        UA_Server_writeObjectProperty_scalar(server, node, {0, ua_text(field)}, &content, &UA_TYPES[type_index]);
    };
    set("Time", UA_DateTime_now(), UA_TYPES_DATETIME);
    set("Severity", event.severity, UA_TYPES_UINT16);
    set("SourceName", event.source_name, UA_TYPES_STRING);
    set("Message", event.message, UA_TYPES_LOCALIZEDTEXT);
    return UA_Server_triggerEvent(server, node, event.source, nullptr, true);
}

/// Not by a write callback, since 1.4.19 then no longer lets clients sample that variable at each write.
template <write_handler Handler>
UA_StatusCode watch_writes(UA_Server* server, UA_NodeId variable) noexcept {
    const auto on_change = [](UA_Server*, UA_UInt32, void*, const UA_NodeId*, void* node_context, UA_UInt32,
                              const UA_DataValue* written) { Handler(node_context, *written); };
    const UA_MonitoredItemCreateRequest item{{variable, UA_ATTRIBUTEID_VALUE, {}, {}}, UA_MONITORINGMODE_REPORTING, {}};
    return UA_Server_createDataChangeMonitoredItem(server, UA_TIMESTAMPSTORETURN_NEITHER, item, nullptr, on_change)
        .statusCode;
}

template <event_handler Handler>
void on_event(UA_Client* /*client*/, UA_UInt32 /*subscription*/, void* /*subscription_context*/, UA_UInt32 /*item*/,
              void* /*item_context*/, std::size_t count, UA_Variant* fields) {
    if (count > 0) Handler(fields[0]);
}

#endif

} // namespace examples
