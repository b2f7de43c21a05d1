#pragma once

#include "ua.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gateway {

/// What the upstream server says of itself.
struct upstream_facts {
    /// These two nodes are newer than open62541's list of node ids.
    static constexpr UA_UInt32 max_items = 24'097;
    static constexpr UA_UInt32 max_items_per_subscription = 24'104;
    static constexpr UA_UInt32 max_items_per_call =
        UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXMONITOREDITEMSPERCALL;
    static constexpr UA_UInt32 max_read = UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERREAD;
    static constexpr UA_UInt32 max_write = UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERWRITE;
    static constexpr UA_UInt32 max_call = UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERMETHODCALL;
    static constexpr UA_UInt32 max_browse = UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERBROWSE;
    static constexpr UA_UInt32 max_register =
        UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERREGISTERNODES;
    static constexpr UA_UInt32 max_translate =
        UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERTRANSLATEBROWSEPATHSTONODEIDS;
    static constexpr UA_UInt32 max_history =
        UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERHISTORYREADDATA;
    static constexpr UA_UInt32 max_event_history =
        UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERHISTORYREADEVENTS;

    /// The nodes to read at each connection.
    static constexpr std::array<UA_UInt32, 13> nodes{UA_NS0ID_SERVER_SERVERSTATUS_STARTTIME,
                                                     max_items,
                                                     max_items_per_subscription,
                                                     max_items_per_call,
                                                     max_read,
                                                     max_write,
                                                     max_call,
                                                     max_browse,
                                                     max_register,
                                                     max_translate,
                                                     max_history,
                                                     max_event_history,
                                                     UA_NS0ID_SERVER_NAMESPACEARRAY};

    /// Empty until the server has sent them.
    std::vector<std::string> namespaces;
    /// 0 if the server does not report it.
    UA_DateTime start_time = 0;
    std::map<UA_UInt32, std::size_t> limits;

    /// SIZE_MAX if the server states no limit.
    [[nodiscard]] std::size_t limit(UA_UInt32 node) const {
        const auto found = limits.find(node);
        return found != limits.end() ? found->second : SIZE_MAX;
    }

    void take(UA_UInt32 node, const UA_Variant& value) {
        if (node == UA_NS0ID_SERVER_NAMESPACEARRAY) {
            const auto uris = elements_of<UA_String>(value, UA_TYPES_STRING);
            if (uris.empty()) return;
            namespaces.clear();
            for (const UA_String& uri : uris.first(std::min<std::size_t>(uris.size(), UINT16_MAX)))
                namespaces.emplace_back(text_of(uri));
        }
        for (const UA_DateTime time : elements_of<UA_DateTime>(value, UA_TYPES_DATETIME)) start_time = time;
        for (const UA_UInt32 most : elements_of<UA_UInt32>(value, UA_TYPES_UINT32)) {
            if (most != 0) limits[node] = most;
        }
    }
};

} // namespace gateway
