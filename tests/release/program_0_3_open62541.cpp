// A server written against what release 0.3 added to the open62541 adapter in C++. It must build and pass with every
// later release, so never edit it. It replaces the directory that it is given with a store from the given archive.

#include <duraq/maintenance.hpp>
#include <duraq/open62541.hpp>

#include <open62541/server.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

namespace {

namespace adapter = duraq::open62541;

void require(bool holds, const char* claim) {
    if (!holds) throw std::runtime_error{claim};
}

/// A source with only the members that 0.3 asks for.
struct relay : adapter::item_source {
    void attach(adapter::source_link& given) override { link = &given; }

    void check(const adapter::sampled_item& item, UA_MonitoredItemCreateResult& result) override {
        result.statusCode = UA_STATUSCODE_GOOD;
        result.revisedSamplingInterval = item.interval_ms;
    }

    void restore(adapter::item_key key, const adapter::sampled_item& item,
                 const std::optional<adapter::encoded_sample>& /*last*/) override {
        items[key] = item;
    }

    void start(adapter::item_key key, const adapter::sampled_item& item) override { items[key] = item; }
    void stop(adapter::item_key key) noexcept override { items.erase(key); }

    void stop_all(std::uint32_t subscription_id) noexcept override {
        std::erase_if(items, [&](const auto& one) { return one.first.subscription_id == subscription_id; });
    }

    adapter::source_link* link = nullptr;
    std::map<adapter::item_key, adapter::sampled_item> items;
};

std::uint32_t backlog_of(UA_Server* server, adapter::item_key key) {
    for (const adapter::subscription_summary& one : adapter::list_subscriptions(server)) {
        for (const adapter::item_summary& item : one.items) {
            if (one.holds_recordings && one.id == key.subscription_id && item.id == key.item_id) return item.values;
        }
    }
    throw std::runtime_error{"each sampled item is a recording"};
}

void feed(UA_Server* server, const relay& source) {
    adapter::source_link& link = *source.link;
    require(source.items.size() == 2, "both recordings are restored to the source");
    link.set_namespaces({"http://opcfoundation.org/UA/", "urn:plc"});
    for (const auto& [key, item] : source.items) {
        const std::uint32_t before = backlog_of(server, key);
        const bool has_events = item.target.attribute_id == duraq::item_target::event_notifier;
        require(link.name_of(item).ends_with(has_events ? "Plant" : "Input"), "an item has a name");
        UA_MonitoredItemCreateRequest request{};
        const bool is_filled = link.fill_request(item, 2, request);
        UA_MonitoredItemCreateRequest_clear(&request);
        require(is_filled && (!has_events || !item.filter.empty()), "an item can be asked for elsewhere");

        double level = 0.25;
        UA_DataValue value{};
        value.hasValue = true;
        UA_Variant_setScalar(&value.value, &level, &UA_TYPES[UA_TYPES_DOUBLE]);
        link.mark_gap(key);
        if (has_events) {
            link.report_event(key, UA_EventFieldList{0, 1, &value.value});
        } else {
            link.sample(key, link.encode(value));
        }
        require(backlog_of(server, key) == before + 1, "what the source gives is recorded");
    }
    link.save_note("relay.progress", "7");
    link.sync();
    require(link.is_synced(link.last_change()) && link.load_note("relay.progress") == "7", "a note is stored");
}

} // namespace

int main(int count, char** words) {
    try {
        require(count == 3, "usage: program_0_3_open62541 DIRECTORY ARCHIVE");
        std::filesystem::remove_all(words[1]);
        duraq::import_store(words[2], words[1]);
        relay source;
        const std::unique_ptr<UA_Server, decltype(&UA_Server_delete)> server{UA_Server_new(), UA_Server_delete};
        adapter::enable_durable_subscriptions(
            server.get(), words[1],
            {.keep = [](const duraq::identity&) { return duraq::keep_terms{}; }, .source = &source});
        feed(server.get(), source);
        return 0;
    } catch (const std::exception& failure) {
        std::fprintf(stderr, "failed: %s\n", failure.what());
        return 1;
    }
}
