// A server written against what release 0.2 added to the open62541 adapter in C++. It must build and pass with every
// later release, so never edit it. It replaces the directory that it is given with a store from the given archive.

#include <duraq/maintenance.hpp>
#include <duraq/open62541.hpp>

#include <open62541/server.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

void expect(bool holds, const char* claim) {
    if (!holds) throw std::runtime_error{claim};
}

void administer(UA_Server* server) {
    namespace adapter = duraq::open62541;
    const std::vector<adapter::subscription_summary> found = adapter::list_subscriptions(server);
    const adapter::subscription_summary& first = found.at(0);
    expect(!first.owner.user_id.empty() && !first.kept && !first.connected && first.expires > first.last_seen,
           "a restored subscription waits for its owner");
    const adapter::item_summary& item = first.items.at(0);
    expect(item.id != 0 && !item.node.empty() && item.values <= item.capacity, "its item is described");
    expect(adapter::prometheus_metrics(server).find("duraq_") != std::string::npos, "there are metrics");
    expect(adapter::erase_subscription(server, first.id), "it is erased");
    expect(!adapter::erase_kept_item(server, first.id, item.id), "its item is gone with it");
}

} // namespace

int main(int count, char** words) {
    try {
        expect(count == 3, "usage: program_0_2_open62541 DIRECTORY ARCHIVE");
        std::filesystem::remove_all(words[1]);
        duraq::import_store(words[2], words[1]);
        const std::unique_ptr<UA_Server, decltype(&UA_Server_delete)> server{UA_Server_new(), UA_Server_delete};
        duraq::open62541::enable_durable_subscriptions(
            server.get(), words[1],
            {.keep = [](const duraq::identity&) { return std::optional<duraq::keep_terms>{}; },
             .report_downtime = true});
        administer(server.get());
        return 0;
    } catch (const std::exception& failure) {
        std::fprintf(stderr, "failed: %s\n", failure.what());
        return 1;
    }
}
