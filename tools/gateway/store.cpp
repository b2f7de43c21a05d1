#include "store.hpp"

#include <duraq/open62541.hpp>

#include <string>
#include <utility>

namespace gateway {

void open_store(UA_Server* server, const std::string& directory, duraq::open62541::options chosen) {
    duraq::open62541::enable_durable_subscriptions(server, directory, std::move(chosen));
}

std::string store_metrics(UA_Server* server) {
    return duraq::open62541::prometheus_metrics(server);
}

} // namespace gateway
