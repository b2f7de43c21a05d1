#pragma once

#include <duraq/open62541/item_source.hpp>
#include <duraq/open62541/options.hpp>

#include <string>

// The calls that need the whole adapter, so that only one unit compiles it.
namespace gateway {

void open_store(UA_Server* server, const std::string& directory, duraq::open62541::options chosen);

/// Any thread may call it.
[[nodiscard]] std::string store_metrics(UA_Server* server);

} // namespace gateway
