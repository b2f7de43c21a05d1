#pragma once

#include "../../examples/support/open62541_server.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <string_view>

// Nodes in namespace 1 that change only when a test changes them.
namespace workbench {

using namespace examples;

inline void add_variable(UA_Server* server, std::string_view name, std::size_t type_index) {
    UA_VariableAttributes variable = UA_VariableAttributes_default;
    variable.accessLevel = 0xFF;
    variable.writeMask = UINT32_MAX;
    variable.dataType = UA_TYPES[type_index].typeId;
    const auto add = [&](const std::string& id, std::string_view browse_name, const UA_NodeId& parent) {
        require(UA_Server_addVariableNode(server, named_node(id), parent, standard_node(UA_NS0ID_HASCOMPONENT),
                                          {0, ua_text(browse_name)}, standard_node(UA_NS0ID_BASEDATAVARIABLETYPE),
                                          variable, nullptr, nullptr),
                "add a variable");
    };
    add(std::string{name}, name, standard_node(UA_NS0ID_OBJECTSFOLDER));
    variable.dataType = UA_TYPES[UA_TYPES_VARIANT].typeId;
    add(fmt::format("{}.EURange", name), "EURange", named_node(name));
}

inline void add_event_source(UA_Server* server, std::string_view name, const UA_NodeId& parent) {
    UA_ObjectAttributes object = UA_ObjectAttributes_default;
    object.eventNotifier = UA_EVENTNOTIFIER_SUBSCRIBE_TO_EVENT;
    object.writeMask = UINT32_MAX;
    require(UA_Server_addObjectNode(server, named_node(name), parent, standard_node(UA_NS0ID_ORGANIZES),
                                    {1, ua_text(name)}, standard_node(UA_NS0ID_BASEOBJECTTYPE), object, nullptr,
                                    nullptr),
            "add an event source");
}

/// The method Raise(message, severity), on the object that is to be the event's source.
inline UA_StatusCode raise(UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/,
                           const UA_NodeId* /*method*/, void* /*method_context*/, const UA_NodeId* source,
                           void* /*source_context*/, std::size_t /*input_size*/, const UA_Variant* input,
                           std::size_t /*output_size*/, UA_Variant* /*output*/) {
    return raise_event(server, {.source = *source,
                                .source_name = source->identifier.string,
                                .severity = *static_cast<const UA_UInt16*>(input[1].data),
                                .message = *static_cast<const UA_LocalizedText*>(input[0].data)});
}

inline void add_method(UA_Server* server, std::string_view source, std::string_view name, UA_MethodCallback callback) {
    std::array<UA_Argument, 2> input{};
    input[0].dataType = UA_TYPES[UA_TYPES_LOCALIZEDTEXT].typeId;
    input[1].dataType = UA_TYPES[UA_TYPES_UINT16].typeId;
    input[0].valueRank = input[1].valueRank = UA_VALUERANK_SCALAR;
    require(UA_Server_addMethodNode(server, named_node(fmt::format("{}.{}", source, name)), named_node(source),
                                    standard_node(UA_NS0ID_HASCOMPONENT), {1, ua_text(name)},
                                    UA_MethodAttributes_default, callback, input.size(), input.data(), 0, nullptr,
                                    nullptr, nullptr),
            "add a method");
}

#ifdef UA_ENABLE_SUBSCRIPTIONS_ALARMS_CONDITIONS
/// The method Alarm(message, ignored), which reports the condition Jam and has it retained. A client enables Jam.
inline UA_StatusCode report_jam(UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/,
                                const UA_NodeId* /*method*/, void* /*method_context*/, const UA_NodeId* source,
                                void* /*source_context*/, std::size_t /*input_size*/, const UA_Variant* input,
                                std::size_t /*output_size*/, UA_Variant* /*output*/) {
    const UA_NodeId jam = named_node("Jam");
    bool yes = true;
    UA_Variant is_set{};
    UA_Variant_setScalar(&is_set, &yes, &UA_TYPES[UA_TYPES_BOOLEAN]);
    UA_StatusCode outcome = UA_Server_setConditionField(server, jam, &is_set, {0, ua_text("Retain")});
    outcome |= UA_Server_setConditionField(server, jam, &input[0], {0, ua_text("Message")});
    return outcome | UA_Server_triggerConditionEvent(server, jam, *source, nullptr);
}

inline void add_alarm(UA_Server* server) {
    UA_NodeId added{};
    require(UA_Server_createCondition(server, named_node("Jam"), standard_node(UA_NS0ID_OFFNORMALALARMTYPE),
                                      {1, ua_text("Jam")}, named_node("Press"), standard_node(UA_NS0ID_HASCOMPONENT),
                                      &added),
            "add a condition");
    UA_NodeId_clear(&added);
    add_method(server, "Press", "Alarm", report_jam);
}
#endif

/// Applies a binary WriteRequest, so that a test chooses what the nodes hold when subscriptions are restored.
inline void apply_writes(UA_Server* server, const std::filesystem::path& path) {
    std::ifstream file{path, std::ios::binary};
    const std::string bytes{std::istreambuf_iterator<char>{file}, {}};
    const UA_ByteString encoded = ua_text(bytes);
    UA_DecodeBinaryOptions known{};
    known.customTypes = UA_Server_getConfig(server)->customDataTypes;
    UA_WriteRequest request{};
    require(UA_decodeBinary(&encoded, &request, &UA_TYPES[UA_TYPES_WRITEREQUEST], &known), "decode the writes");
    for (const UA_WriteValue& write : std::span{request.nodesToWrite, request.nodesToWriteSize})
        require(UA_Server_write(server, &write), "apply a write");
    UA_WriteRequest_clear(&request);
}

/// X, Y and Z take any value and Span a Duration; none has one at first. Line's events include Press's.
inline void add_nodes(UA_Server* server) {
    for (const char* name : {"X", "Y", "Z"}) add_variable(server, name, UA_TYPES_VARIANT);
    add_variable(server, "Span", UA_TYPES_DURATION);
    add_event_source(server, "Line", standard_node(UA_NS0ID_OBJECTSFOLDER));
    add_event_source(server, "Press", named_node("Line"));
    for (const char* name : {"Line", "Press"}) add_method(server, name, "Raise", raise);
#ifdef UA_ENABLE_SUBSCRIPTIONS_ALARMS_CONDITIONS
    add_alarm(server);
#endif
}

} // namespace workbench
