// An ordinary open62541 client that knows nothing of durable subscriptions. It subscribes whenever a session is
// activated, and prints the values of Input and the plant's events until SIGTERM.

#include "support/command_line.hpp"
#include "support/open62541_client.hpp"

#include <open62541/client_subscriptions.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace examples;

struct settings {
    std::string url;
    std::string user;
    std::string password;
    std::string application_uri;
    bool every_write = false;
    bool unsubscribe = false;
    bool show_gaps = false;
    std::optional<UA_UInt32> session_timeout_ms;
};

/// The client's context. The ids are those of its newest subscription.
struct collector {
    settings chosen;
    UA_UInt32 subscription = 0;
    std::vector<UA_UInt32> items{};
};

collector& collector_of(UA_Client* client) {
    return *static_cast<collector*>(UA_Client_getContext(client));
}

/// Before the library can acknowledge what it reports.
void print_now(std::string_view kind, std::string_view text) {
    fmt::print("{} {}\n", kind, duraq::printable(text));
    std::fflush(stdout);
}

void print_value(UA_Client* client, UA_UInt32 /*subscription*/, void* /*subscription_context*/, UA_UInt32 /*item*/,
                 void* /*item_context*/, UA_DataValue* sample) {
    constexpr UA_StatusCode overflow = UA_STATUSCODE_INFOTYPE_DATAVALUE | UA_STATUSCODE_INFOBITS_OVERFLOW;
    if (collector_of(client).chosen.show_gaps && (sample->status & overflow) == overflow)
        print_now("gap", "before the next line");
    if (!UA_Variant_hasScalarType(&sample->value, &UA_TYPES[UA_TYPES_DOUBLE]))
        return print_now("status", UA_StatusCode_name(sample->status));
    print_now("value",
              fmt::format("{} at {}", *static_cast<const double*>(sample->value.data), sample->sourceTimestamp));
}

void print_event(const UA_Variant& message) {
    const bool has_text = UA_Variant_hasScalarType(&message, &UA_TYPES[UA_TYPES_LOCALIZEDTEXT]);
    print_now("event", has_text ? text_of(static_cast<const UA_LocalizedText*>(message.data)->text) : "");
}

constexpr auto on_item_created = [](UA_Client* client, void*, UA_UInt32, auto* response) {
    const auto& created = *static_cast<UA_CreateMonitoredItemsResponse*>(response);
    if (created.resultsSize != 1 || created.results[0].statusCode != UA_STATUSCODE_GOOD) return;
    std::vector<UA_UInt32>& items = collector_of(client).items;
    items.push_back(created.results[0].monitoredItemId);
    if (items.size() == 2) print_now("subscribed", "to Input and Plant");
};

void monitor_input(UA_Client* client, UA_UInt32 subscription) {
    UA_MonitoredItemCreateRequest item = UA_MonitoredItemCreateRequest_default(named_node("Input"));
    UA_DataChangeFilter new_time{UA_DATACHANGETRIGGER_STATUSVALUETIMESTAMP, UA_DEADBANDTYPE_NONE, 0};
    if (collector_of(client).chosen.every_write) {
        item.requestedParameters.samplingInterval = 0;
        UA_ExtensionObject_setValueNoDelete(&item.requestedParameters.filter, &new_time,
                                            &UA_TYPES[UA_TYPES_DATACHANGEFILTER]);
    }
    UA_Client_DataChangeNotificationCallback callback = print_value;
    UA_Client_MonitoredItems_createDataChanges_async(client, {{}, subscription, UA_TIMESTAMPSTORETURN_BOTH, 1, &item},
                                                     nullptr, &callback, nullptr, on_item_created, nullptr, nullptr);
}

void monitor_plant(UA_Client* client, UA_UInt32 subscription) {
    UA_QualifiedName message{0, ua_text("Message")};
    UA_SimpleAttributeOperand clause{standard_node(UA_NS0ID_BASEEVENTTYPE), 1, &message, UA_ATTRIBUTEID_VALUE, {}};
    UA_EventFilter filter{1, &clause, {}};
    UA_MonitoredItemCreateRequest item{
        {named_node("Plant"), UA_ATTRIBUTEID_EVENTNOTIFIER, {}, {}}, UA_MONITORINGMODE_REPORTING, {}};
    UA_ExtensionObject_setValueNoDelete(&item.requestedParameters.filter, &filter, &UA_TYPES[UA_TYPES_EVENTFILTER]);
    UA_Client_EventNotificationCallback callback = on_event<print_event>;
    UA_Client_MonitoredItems_createEvents_async(client, {{}, subscription, UA_TIMESTAMPSTORETURN_BOTH, 1, &item},
                                                nullptr, &callback, nullptr, on_item_created, nullptr, nullptr);
}

/// A callback must not wait for the server, so each call is asynchronous.
void subscribe(UA_Client* client, UA_SecureChannelState /*channel*/, UA_SessionState session,
               UA_StatusCode /*status*/) {
    if (session != UA_SESSIONSTATE_ACTIVATED) return;
    const auto on_created = [](UA_Client* same_client, void*, UA_UInt32, auto* response) {
        const auto& created = *static_cast<UA_CreateSubscriptionResponse*>(response);
        if (created.responseHeader.serviceResult != UA_STATUSCODE_GOOD) return;
        collector_of(same_client).subscription = created.subscriptionId;
        collector_of(same_client).items.clear();
        monitor_input(same_client, created.subscriptionId);
        monitor_plant(same_client, created.subscriptionId);
    };
    UA_Client_Subscriptions_create_async(client, UA_CreateSubscriptionRequest_default(), nullptr, nullptr, nullptr,
                                         on_created, nullptr, nullptr);
}

void unsubscribe(UA_Client* client) {
    const collector own = collector_of(client);
    for (const UA_UInt32 item : own.items)
        require(UA_Client_MonitoredItems_deleteSingle(client, own.subscription, item), "delete an item");
    require(UA_Client_Subscriptions_deleteSingle(client, own.subscription), "delete the subscription");
}

/// Nothing after --help.
std::optional<settings> parse(int count, char** words) {
    constexpr std::uint64_t day_ms = 86'400'000;
    settings chosen;
    command_line line{"stock_client"};
    line.add_option("URL", chosen.url)->required();
    line.add_option("USER", chosen.user)->required();
    line.add_option("PASSWORD", chosen.password)->required();
    line.add_flag("--every-write", chosen.every_write,
                  "ask for each write to Input, also of an equal value, instead of a sample every 250 ms");
    line.add_flag("--unsubscribe", chosen.unsubscribe, "delete each item and the subscription before leaving");
    line.add_flag("--show-gaps", chosen.show_gaps, "print a line before each value that has the overflow flag");
    line.add_option("--application-uri", chosen.application_uri, "instead of open62541's default");
    line.add_number("--session-timeout", chosen.session_timeout_ms, 1, day_ms, "in ms, instead of open62541's default");
    return line.read(count, words) ? std::optional{chosen} : std::nullopt;
}

} // namespace

int main(int count, char** words) {
    return run_main("stock_client", [&] {
        const std::optional<settings> parsed = parse(count, words);
        if (!parsed) return 0;
        collector own{*parsed};
        const settings& chosen = own.chosen;
        const client_handle client = make_client(warning_logger<UA_LOGLEVEL_ERROR>());
        UA_ClientConfig& config = *UA_Client_getConfig(client.get());
        config.clientContext = &own;
        if (!chosen.application_uri.empty()) set_text(config.clientDescription.applicationUri, chosen.application_uri);
        config.stateCallback = subscribe;
        config.requestedSessionTimeout = chosen.session_timeout_ms.value_or(config.requestedSessionTimeout);
        allow_clear_password(config);
        require(UA_ClientConfig_setAuthenticationUsername(&config, chosen.user.c_str(), chosen.password.c_str()),
                "set the user");

        for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { stopping = true; });
        while (!stopping) {
            // It does nothing while the client is connected.
            if (UA_Client_connect(client.get(), chosen.url.c_str()) == UA_STATUSCODE_GOOD) {
                UA_Client_run_iterate(client.get(), 1000);
            } else {
                std::this_thread::sleep_for(std::chrono::seconds{1});
            }
        }
        if (chosen.unsubscribe) unsubscribe(client.get());
        return 0;
    });
}
