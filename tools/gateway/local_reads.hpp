#pragma once

#include "ua.hpp"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

// Reads that the gateway answers itself, so that clients stay connected while the upstream server is slow or down.
namespace gateway {

/// The node that a Read takes the whole value of, if that is in namespace 0. Otherwise 0.
[[nodiscard]] inline UA_UInt32 standard_value(const UA_ReadValueId& target) noexcept {
    const bool is_whole = target.attributeId == UA_ATTRIBUTEID_VALUE && target.indexRange.length == 0;
    return is_whole ? standard_number(target.nodeId) : 0;
}

/// Clients read the server's state to see whether their own connection works.
[[nodiscard]] inline bool is_keep_alive(const UA_ReadRequest& request) noexcept {
    return request.nodesToReadSize == 1 && standard_value(*request.nodesToRead) == UA_NS0ID_SERVER_SERVERSTATUS_STATE;
}

[[nodiscard]] inline owned<UA_ReadResponse> read_locally(UA_Server* server, const UA_ReadRequest& request,
                                                         std::span<const std::string> namespaces) {
    owned<UA_ReadResponse> response;
    auto next = allocate(response->results, response->resultsSize, request.nodesToReadSize).begin();
    for (const UA_ReadValueId& target : std::span{request.nodesToRead, request.nodesToReadSize}) {
        UA_DataValue& result = *next++;
        const UA_UInt32 node = standard_value(target);
        if (node >= UA_NS0ID_SERVER_SERVERSTATUS && node <= UA_NS0ID_SERVER_SERVERSTATUS_STATE) {
            result = UA_Server_read(server, &target, request.timestampsToReturn);
        } else if (node == UA_NS0ID_SERVER_NAMESPACEARRAY && !namespaces.empty()) {
            std::vector<UA_String> uris(namespaces.size());
            std::ranges::transform(namespaces, uris.begin(), ua_text);
            require(UA_Variant_setArrayCopy(&result.value, uris.data(), uris.size(), type_of<UA_String>()),
                    "copy the namespaces");
            result.hasValue = true;
        } else {
            result.status = UA_STATUSCODE_BADNOCOMMUNICATION;
            result.hasStatus = true;
        }
    }
    return response;
}

} // namespace gateway
