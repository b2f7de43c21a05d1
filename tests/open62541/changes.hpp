#pragma once

#include "workbench.hpp"

#include <cstddef>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

// What a host does to its running server, and what open62541's callbacks tell it.
namespace changes {

using namespace examples;

struct host_state {
    /// The session that access control last saw alice read X with.
    UA_NodeId alices_session{};
    /// While a file with a user's name exists in this directory, access control closes the sessions that it sees.
    std::filesystem::path banned;
    /// Reads of Meter that wait for their result.
    std::set<UA_DataValue*> reads;
    double reading = 0;
};

inline host_state& state() {
    static host_state only;
    return only;
}

inline std::string_view name_of(const UA_NodeId& node) {
    return node.identifierType == UA_NODEIDTYPE_STRING ? text_of(node.identifier.string) : "";
}

inline std::string user_of(UA_Server* server, const UA_NodeId* session) {
    UA_String user{};
    UA_Server_getSessionAttribute_scalar(server, session, {0, ua_text("clientUserId")}, &UA_TYPES[UA_TYPES_STRING],
                                         &user);
    return std::string{text_of(user)};
}

/// For access control, when `session` reads X.
inline void note_reader(UA_Server* server, const UA_NodeId* session) {
    const std::string user = user_of(server, session);
    if (user == "alice") state().alices_session = *session;
    if (!state().banned.empty() && is_regular_file(state().banned / user)) UA_Server_closeSession(server, session);
}

/// Sets an attribute of a session, finds it and deletes it.
inline UA_StatusCode label(UA_Server* server, const UA_NodeId* session) {
    const UA_QualifiedName key{1, ua_text("label")};
    UA_Variant value{};
    UA_Variant_setScalar(&value, &state().reading, &UA_TYPES[UA_TYPES_DOUBLE]);
    if (const UA_StatusCode outcome = UA_Server_setSessionAttribute(server, session, key, &value)) return outcome;
    if (const UA_StatusCode outcome = UA_Server_getSessionAttribute(server, session, key, &value)) return outcome;
    return UA_Server_deleteSessionAttribute(server, session, key);
}

/// The method Change(what, ignored).
inline UA_StatusCode change(UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/,
                            const UA_NodeId* /*method*/, void* /*method_context*/, const UA_NodeId* /*object*/,
                            void* /*object_context*/, std::size_t /*input_size*/, const UA_Variant* input,
                            std::size_t /*output_size*/, UA_Variant* /*output*/) {
    const std::string_view what = text_of(static_cast<const UA_LocalizedText*>(input->data)->text);
    if (what == "close") return UA_Server_closeSession(server, &state().alices_session);
    if (what == "label") return label(server, &state().alices_session);
    if (what == "delete" || what == "reload") {
        for (const char* name : {"X", "Press"}) require(UA_Server_deleteNode(server, named_node(name), true), "delete");
    }
    if (what == "add" || what == "reload") {
        workbench::add_variable(server, "X", UA_TYPES_VARIANT);
        workbench::add_event_source(server, "Press", named_node("Line"));
        workbench::add_method(server, "Press", "Raise", workbench::raise);
    }
    return UA_STATUSCODE_GOOD;
}

/// Stands for a device that is polled only while Y is monitored: each start writes the next number from 101.
inline void poll_on_demand(UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/,
                           const UA_NodeId* node, void* /*node_context*/, UA_UInt32 /*attribute*/, UA_Boolean removed) {
    static std::map<std::string, int, std::less<>> watchers;
    static double reading = 100;
    int& count = watchers[std::string{name_of(*node)}];
    count += removed ? -1 : 1;
    if (count != (removed ? 0 : 1)) return;
    fmt::print(stderr, "polling: {} {}\n", removed ? "stop" : "start", name_of(*node));
    if (removed || name_of(*node) != "Y") return;
    ++reading;
    UA_Variant value{};
    UA_Variant_setScalar(&value, &reading, &UA_TYPES[UA_TYPES_DOUBLE]);
    UA_Server_writeValue(server, *node, value);
}

/// Meter counts its reads. From 1.5 on they are asynchronous.
inline void add_meter(UA_Server* server) {
    const auto read = [](UA_Server*, const UA_NodeId*, void*, const UA_NodeId*, void*, UA_Boolean,
                         const UA_NumericRange*, UA_DataValue* result) -> UA_StatusCode {
        ++state().reading;
        result->hasValue = true;
        UA_Variant_setScalarCopy(&result->value, &state().reading, &UA_TYPES[UA_TYPES_DOUBLE]);
        if (UA_OPEN62541_VER_MINOR < 5) return UA_STATUSCODE_GOOD;
        state().reads.insert(result);
        return UA_STATUSCODE_GOODCOMPLETESASYNCHRONOUSLY;
    };
#if UA_OPEN62541_VER_MINOR >= 5
    UA_Server_getConfig(server)->asyncOperationCancelCallback = [](UA_Server*, const void* result) {
        std::erase_if(state().reads, [result](const UA_DataValue* one) { return one == result; });
    };
    const auto finish = [](UA_Server* own, void*) {
        for (UA_DataValue* result : std::exchange(state().reads, {})) UA_Server_setAsyncReadResult(own, result);
    };
    require(UA_Server_addRepeatedCallback(server, finish, nullptr, 5, nullptr), "add a timer");
#endif
    workbench::add_variable(server, "Meter", UA_TYPES_DOUBLE);
    const UA_DataSource source{read, nullptr};
    require(UA_Server_setVariableNode_dataSource(server, named_node("Meter"), source), "add a data source");
}

#if UA_OPEN62541_VER_MINOR >= 5
template <class T>
T field(const UA_KeyValueMap& fields, std::string_view name) {
    return *static_cast<const T*>(UA_KeyValueMap_get(&fields, {0, ua_text(name)})->data);
}

inline void print_notification(UA_Server* server, UA_ApplicationNotificationType type, const UA_KeyValueMap fields) {
    static const std::map<UA_ApplicationNotificationType, std::string_view> names{
        {UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_CREATED, "created"},
        {UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_MODIFIED, "modified"},
        {UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_PUBLISHINGMODE, "mode"},
        {UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_TRANSFERRED, "transferred"},
        {UA_APPLICATIONNOTIFICATIONTYPE_SUBSCRIPTION_DELETED, "deleted"},
        {UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_CREATED, "created"},
        {UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_MODIFIED, "modified"},
        {UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_MONITORINGMODE, "mode"},
        {UA_APPLICATIONNOTIFICATIONTYPE_MONITOREDITEM_DELETE, "deleted"}};
    const auto session = field<UA_NodeId>(fields, "session-id");
    const std::string start = fmt::format("notified: {} {} {}", field<UA_UInt32>(fields, "subscription-id"),
                                          user_of(server, &session), names.at(type));
    if (UA_KeyValueMap_contains(&fields, {0, ua_text("target-node")})) {
        fmt::print(stderr, "{} {} mode={} size={}\n", start, name_of(field<UA_NodeId>(fields, "target-node")),
                   field<UA_Int32>(fields, "monitoring-mode"), field<UA_UInt32>(fields, "queue-size"));
    } else {
        fmt::print(stderr, "{} every={} on={}\n", start, field<double>(fields, "publishing-interval"),
                   field<bool>(fields, "publishing-enabled"));
    }
}
#endif

inline void start_and_stop(UA_Server* server) {
    require(UA_Server_run_startup(server), "start");
    require(UA_Server_run_shutdown(server), "stop");
    // The next start gets another port.
    UA_ApplicationDescription& own = UA_Server_getConfig(server)->applicationDescription;
    UA_Array_delete(std::exchange(own.discoveryUrls, nullptr), std::exchange(own.discoveryUrlsSize, 0),
                    &UA_TYPES[UA_TYPES_STRING]);
}

inline void watch_items(UA_Server* server) {
    UA_Server_getConfig(server)->monitoredItemRegisterCallback = poll_on_demand;
#if UA_OPEN62541_VER_MINOR >= 5
    UA_Server_getConfig(server)->subscriptionNotificationCallback = print_notification;
    fmt::print(stderr, "this open62541 notifies\n");
#endif
}

} // namespace changes
