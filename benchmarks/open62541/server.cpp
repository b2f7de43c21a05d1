// usage: SERVER DIRECTORY ITEMS. Writing N to Fill makes it write 1 to N to each of ns=1;i=1 and up, in rounds.
// With STOCK it is built without duraq.

#include "../../examples/support/open62541_server.hpp"
#include "../../examples/support/program.hpp"

#ifndef STOCK
#include <duraq/open62541.hpp>
#endif

#include <open62541/server_config_default.h>

#include <cstdint>

namespace {

using namespace examples;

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

} // namespace

int main(int count, char** words) {
    return run_main("open62541_bench_server", [&] {
        if (count != 3) throw usage_error{"it needs a directory and a number of items"};
        auto items = static_cast<std::uint32_t>(whole_number("ITEMS", words[2], 1, 100'000));
        UA_ServerConfig config{};
        config.logging = warning_logger();
        require(UA_ServerConfig_setMinimal(&config, 0, nullptr), "configure");
        config.queueSizeLimits.max = config.lifeTimeCountLimits.max = UINT32_MAX;
        const server_handle server = make_server(config, "127.0.0.1", 0);
        for (std::uint32_t item = 1; item <= items; ++item)
            add_variable(server.get(), UA_NODEID_NUMERIC(1, item), nullptr);
        add_variable(server.get(), named_node("Fill"), &items);
        const UA_ValueCallback on_write{nullptr, fill};
        require(UA_Server_setVariableNode_valueCallback(server.get(), named_node("Fill"), on_write), "add Fill");
#ifndef STOCK
        duraq::open62541::enable_durable_subscriptions(server.get(), words[1],
                                                       {.max_durable_notification_queue_size = UINT32_MAX});
#endif
        serve(server.get());
        return 0;
    });
}
