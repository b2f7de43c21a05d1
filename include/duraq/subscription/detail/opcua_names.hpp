#pragma once

#include <string_view>

// Names in what the open62541 adapter stores. They are here so that maintenance, which has no open62541, shares them.
namespace duraq::detail::opcua {

inline constexpr std::string_view serializer = "opcua.binary";
inline constexpr std::string_view value_type = "open62541.value";
inline constexpr std::string_view event_type = "open62541.event";

/// Stands for namespace 1, which is the server's own, whatever its ApplicationUri has become.
inline constexpr std::string_view own_namespace = "urn:duraq:this-server";

} // namespace duraq::detail::opcua
