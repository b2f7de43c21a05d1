// usage: SERVER DIRECTORY ITEMS KEEP_SECONDS. Unless the last is 0, it keeps every client. With STOCK it is built
// without duraq.
//
// Writing N to Fill makes it write 1 to N to each of ns=1;i=1 and up, in rounds. FillLarge writes N values of 1 MiB to
// the first, and Erase erases the recordings. Items is how many items open62541 has.

#include "../../examples/support/open62541_server.hpp"
#include "../../examples/support/program.hpp"

#ifndef STOCK
#include <duraq/open62541.hpp>
#endif

#include <open62541/server_config_default.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

namespace {

using namespace examples;

double item_count = 0; // NOLINT(*-avoid-non-const-global-variables): open62541's callback has no context

void add_variable(UA_Server* server, const UA_NodeId& id, void* context) {
    double zero = 0;
    UA_VariableAttributes variable = UA_VariableAttributes_default;
    variable.accessLevel = UA_ACCESSLEVELMASK_READ | UA_ACCESSLEVELMASK_WRITE;
    UA_Variant_setScalar(&variable.value, &zero, &UA_TYPES[UA_TYPES_DOUBLE]);
    require(UA_Server_addVariableNode(server, id, standard_node(UA_NS0ID_OBJECTSFOLDER),
                                      standard_node(UA_NS0ID_ORGANIZES), {1, ua_text("Value")},
                                      standard_node(UA_NS0ID_BASEDATAVARIABLETYPE), variable, context, nullptr),
            "add a variable");
}

void fill(UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/, const UA_NodeId* /*node*/,
          void* items, const UA_NumericRange* /*range*/, const UA_DataValue* asked) {
    if (!UA_Variant_hasScalarType(&asked->value, &UA_TYPES[UA_TYPES_DOUBLE])) return;
    for (double round = 1; round <= *static_cast<const double*>(asked->value.data); ++round) {
        UA_Variant value{};
        UA_Variant_setScalar(&value, &round, &UA_TYPES[UA_TYPES_DOUBLE]);
        for (std::uint32_t item = 1; item <= *static_cast<const std::uint32_t*>(items); ++item)
            UA_Server_writeValue(server, UA_NODEID_NUMERIC(1, item), value);
    }
}

void fill_large(UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/, const UA_NodeId* /*node*/,
                void* /*context*/, const UA_NumericRange* /*range*/, const UA_DataValue* asked) {
    if (!UA_Variant_hasScalarType(&asked->value, &UA_TYPES[UA_TYPES_DOUBLE])) return;
    std::vector<UA_UInt64> image((1U << 20U) / sizeof(UA_UInt64));
    std::mt19937_64 noise{1}; // NOLINT(cert-msc*): each run gets the same images
    for (double round = 1; round <= *static_cast<const double*>(asked->value.data); ++round) {
        std::ranges::generate(image, std::ref(noise));
        UA_Variant value{};
        UA_Variant_setArray(&value, image.data(), image.size(), &UA_TYPES[UA_TYPES_UINT64]);
        UA_Server_writeValue(server, UA_NODEID_NUMERIC(1, 1), value);
    }
}

void erase_all([[maybe_unused]] UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/,
               const UA_NodeId* /*node*/, void* /*context*/, const UA_NumericRange* /*range*/,
               const UA_DataValue* /*asked*/) {
#ifndef STOCK
    // Listing would take time of its own. The first client's subscription is 1, so that of the recordings is 2.
    duraq::open62541::erase_subscription(server, 2);
#endif
}

void show_item_count(UA_Server* server, const UA_NodeId* /*session*/, void* /*session_context*/, const UA_NodeId* node,
                     void* /*context*/, const UA_NumericRange* /*range*/, const UA_DataValue* /*present*/) {
    UA_Variant value{};
    UA_Variant_setScalar(&value, &item_count, &UA_TYPES[UA_TYPES_DOUBLE]);
    UA_Server_writeValue(server, *node, value);
}

void add_control(UA_Server* server, std::string_view name, UA_ValueCallback callbacks, void* context = nullptr) {
    add_variable(server, named_node(name), context);
    require(UA_Server_setVariableNode_valueCallback(server, named_node(name), callbacks), "add a callback");
}

} // namespace

int main(int count, char** words) {
    return run_main("open62541_bench_server", [&] {
        if (count != 4) throw usage_error{"it needs a directory, a number of items and a lifetime"};
        auto items = static_cast<std::uint32_t>(whole_number("ITEMS", words[2], 1, 100'000));
        UA_ServerConfig config{};
        config.logging = warning_logger();
        require(UA_ServerConfig_setMinimal(&config, 0, nullptr), "configure");
        config.queueSizeLimits.max = config.lifeTimeCountLimits.max = UINT32_MAX;
        config.monitoredItemRegisterCallback = [](UA_Server*, const UA_NodeId*, void*, const UA_NodeId*, void*,
                                                  UA_UInt32, UA_Boolean removed) { item_count += removed ? -1 : 1; };
        const server_handle server = make_server(config, "127.0.0.1", 0);
        for (std::uint32_t item = 1; item <= items; ++item)
            add_variable(server.get(), UA_NODEID_NUMERIC(1, item), nullptr);
        add_control(server.get(), "Fill", {nullptr, fill}, &items);
        add_control(server.get(), "FillLarge", {nullptr, fill_large});
        add_control(server.get(), "Erase", {nullptr, erase_all});
        add_control(server.get(), "Items", {show_item_count, nullptr});
#ifndef STOCK
        duraq::open62541::options options{.max_durable_notification_queue_size = UINT32_MAX,
                                          .allow_insecure_transfer = true};
        const std::chrono::seconds lifetime{whole_number("KEEP_SECONDS", words[3], 0, 1'000'000)};
        if (lifetime.count() != 0)
            options.keep = [lifetime](const duraq::identity&) {
                return duraq::keep_terms{.lifetime = lifetime, .pace = {}};
            };
        duraq::open62541::enable_durable_subscriptions(server.get(), words[1], std::move(options));
#endif
        serve(server.get());
        return 0;
    });
}
