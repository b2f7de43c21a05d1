#pragma once

#include <duraq/open62541/detail/core.hpp>

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

// What ServerCapabilities tells clients. The host may have deleted any of these nodes, so nothing here fails.
namespace duraq::open62541::detail {

inline void advertise_facet(UA_Server* server) {
    constexpr std::string_view facet = "http://opcfoundation.org/UA-Profile/Server/DurableSubscription";
    const UA_NodeId node = UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER_SERVERCAPABILITIES_SERVERPROFILEARRAY);
    owned<UA_Variant, UA_TYPES_VARIANT> present;
    UA_Server_readValue(server, node, &present);
    if (!UA_Variant_hasArrayType(&present, &UA_TYPES[UA_TYPES_STRING])) return;
    std::vector<UA_String> profiles;
    for (const UA_String& profile : std::span{static_cast<const UA_String*>(present.data), present.arrayLength}) {
        if (view(profile) != facet) profiles.push_back(profile);
    }
    profiles.push_back(borrow(facet));
    UA_Variant longer{};
    UA_Variant_setArray(&longer, profiles.data(), profiles.size(), &UA_TYPES[UA_TYPES_STRING]);
    UA_Server_writeValue(server, node, longer);
}

inline void advertise_queue_size(UA_Server* server, UA_UInt32 largest) noexcept {
    const auto standard = [](UA_UInt32 number) { return UA_NODEID_NUMERIC(0, number); };
    const UA_NodeId node = standard(UA_NS0ID_SERVER_SERVERCAPABILITIES_MAXMONITOREDITEMSQUEUESIZE);
    UA_VariableAttributes attributes = UA_VariableAttributes_default;
    attributes.displayName.text = borrow("MaxMonitoredItemsQueueSize");
    attributes.dataType = UA_TYPES[UA_TYPES_UINT32].typeId;
    attributes.valueRank = UA_VALUERANK_SCALAR;
    UA_Variant_setScalar(&attributes.value, &largest, &UA_TYPES[UA_TYPES_UINT32]);
    // Later releases have the node, with a callback that gives the limit of ordinary items.
    UA_Server_deleteNode(server, node, true);
    UA_Server_addVariableNode(server, node, standard(UA_NS0ID_SERVER_SERVERCAPABILITIES),
                              standard(UA_NS0ID_HASPROPERTY), {0, attributes.displayName.text},
                              standard(UA_NS0ID_PROPERTYTYPE), attributes, nullptr, nullptr);
}

inline void advertise_capabilities(core& state) noexcept {
    if (!state.store.supports_durable_queues()) return;
    state.logging_failure([&] { advertise_facet(state.server); });
    advertise_queue_size(
        state.server, std::max({state.config().queueSizeLimits.max, state.options.max_durable_notification_queue_size,
                                state.options.max_durable_event_queue_size}));
}

} // namespace duraq::open62541::detail
