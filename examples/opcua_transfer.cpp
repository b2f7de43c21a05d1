// What a client does that asks for a durable subscription: SetSubscriptionDurable, TransferSubscriptions, Republish and
// Publish. It subscribes to durable_server and leaves, the server is killed twice, and another client gets everything.

#include "support/command_line.hpp"
#include "support/open62541_client.hpp"

#include <open62541/client_highlevel_async.h>

#include <array>
#include <chrono>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

using namespace examples;

enum handle : std::uint8_t { input_item, level_item, alarm_item };

struct history {
    std::vector<double> inputs;
    std::size_t levels = 0;
    std::size_t input_alarms = 0;
    std::vector<std::string> alarms;
    std::size_t messages = 0;
};

/// By hand, since open62541's client cannot take over a subscription that it did not make.
template <class Response>
auto ask(UA_Client* client, const auto& request, std::size_t request_type, std::size_t response_type) {
    const auto release = [response_type](Response* response) { UA_delete(response, &UA_TYPES[response_type]); };
    std::unique_ptr<Response, decltype(release)> response{static_cast<Response*>(UA_new(&UA_TYPES[response_type])),
                                                          release};
    if (!response) throw std::bad_alloc{};
    std::optional<Response> arrived;
    const auto take = [](UA_Client*, void* target, UA_UInt32, void* answer) {
        *static_cast<std::optional<Response>*>(target) = std::exchange(*static_cast<Response*>(answer), {});
    };
    require(__UA_Client_AsyncService(client, &request, &UA_TYPES[request_type], take, &UA_TYPES[response_type],
                                     &arrived, nullptr),
            "send a request");
    // A lost connection or a timeout also ends in the callback.
    while (!arrived) UA_Client_run_iterate(client, 100);
    *response = *arrived;
    require(response->responseHeader.serviceResult, "call a service");
    return response;
}

UA_UInt32 subscribe(UA_Client* client) {
    const UA_UInt32 id =
        ask<UA_CreateSubscriptionResponse>(client, UA_CreateSubscriptionRequest{{}, 20, 1000, 1, 0, true, 0},
                                           UA_TYPES_CREATESUBSCRIPTIONREQUEST, UA_TYPES_CREATESUBSCRIPTIONRESPONSE)
            ->subscriptionId;
    set_durable(client, id, 24);

    const auto item = [](std::string_view node, UA_UInt32 attribute, handle name) {
        return UA_MonitoredItemCreateRequest{
            {named_node(node), attribute, {}, {}}, UA_MONITORINGMODE_REPORTING, {name, 0, {}, 1'000'000, true}};
    };
    std::array items{item("Input", UA_ATTRIBUTEID_VALUE, input_item), item("Level", UA_ATTRIBUTEID_VALUE, level_item),
                     item("Plant", UA_ATTRIBUTEID_EVENTNOTIFIER, alarm_item)};
    UA_QualifiedName message{0, ua_text("Message")};
    UA_SimpleAttributeOperand clause{standard_node(UA_NS0ID_BASEEVENTTYPE), 1, &message, UA_ATTRIBUTEID_VALUE, {}};
    UA_EventFilter filter{1, &clause, {}};
    UA_ExtensionObject_setValueNoDelete(&items[alarm_item].requestedParameters.filter, &filter,
                                        &UA_TYPES[UA_TYPES_EVENTFILTER]);
    const auto created = ask<UA_CreateMonitoredItemsResponse>(
        client, UA_CreateMonitoredItemsRequest{{}, id, UA_TIMESTAMPSTORETURN_BOTH, items.size(), items.data()},
        UA_TYPES_CREATEMONITOREDITEMSREQUEST, UA_TYPES_CREATEMONITOREDITEMSRESPONSE);
    for (const auto& result : std::span{created->results, created->resultsSize})
        require(result.statusCode, "monitor a node");
    // This message is never acknowledged, as if the connection had lost it.
    while (ask<UA_PublishResponse>(client, UA_PublishRequest{}, UA_TYPES_PUBLISHREQUEST, UA_TYPES_PUBLISHRESPONSE)
               ->notificationMessage.notificationDataSize == 0) {}
    ask<UA_CloseSessionResponse>(client, UA_CloseSessionRequest{{}, false}, UA_TYPES_CLOSESESSIONREQUEST,
                                 UA_TYPES_CLOSESESSIONRESPONSE);
    return id;
}

/// Writes 1,000 values of a wave that crosses the alarm limit.
void operate(const child_server& server, history& expected) {
    const client_handle client = connect(server);
    expected.inputs.push_back(0);
    for (int count = 0; count < 1000; ++count) {
        const double next = 50 + (45 * std::sin(static_cast<double>(expected.inputs.size()) / 100));
        write_number(client.get(), "Input", next);
        if ((next > 90) != (expected.inputs.back() > 90)) ++expected.input_alarms;
        expected.inputs.push_back(next);
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    fmt::print("   An operator writes 1,000 values to Input, and the plant runs on. No one is listening.\n");
}

void note_part(const UA_ExtensionObject& part, history& received) {
    const auto& [type, data] = part.content.decoded;
    if (type == &UA_TYPES[UA_TYPES_DATACHANGENOTIFICATION]) {
        const auto& changes = *static_cast<const UA_DataChangeNotification*>(data);
        for (const auto& [name, sample] : std::span{changes.monitoredItems, changes.monitoredItemsSize}) {
            if (name == input_item) received.inputs.push_back(*static_cast<const double*>(sample.value.data));
            if (name == level_item) ++received.levels;
        }
    } else if (type == &UA_TYPES[UA_TYPES_EVENTNOTIFICATIONLIST]) {
        const auto& list = *static_cast<const UA_EventNotificationList*>(data);
        for (const UA_EventFieldList& event : std::span{list.events, list.eventsSize}) {
            const UA_String& text = static_cast<const UA_LocalizedText*>(event.eventFields[0].data)->text;
            if (received.alarms.emplace_back(text_of(text)).starts_with("Input")) ++received.input_alarms;
        }
    }
}

void note(const UA_NotificationMessage& message, history& received) {
    for (const auto& part : std::span{message.notificationData, message.notificationDataSize})
        note_part(part, received);
    ++received.messages;
}

history take_over(UA_Client* client, UA_UInt32 id) {
    const auto moved = ask<UA_TransferSubscriptionsResponse>(client, UA_TransferSubscriptionsRequest{{}, 1, &id, false},
                                                             UA_TYPES_TRANSFERSUBSCRIPTIONSREQUEST,
                                                             UA_TYPES_TRANSFERSUBSCRIPTIONSRESPONSE);
    require(moved->results[0].statusCode, "transfer the subscription");
    history received;
    // These messages were stored, and maybe sent, but never acknowledged.
    const UA_TransferResult& result = moved->results[0];
    std::vector<UA_SubscriptionAcknowledgement> to_acknowledge;
    for (const UA_UInt32 number : std::span{result.availableSequenceNumbers, result.availableSequenceNumbersSize}) {
        const auto answer = ask<UA_RepublishResponse>(client, UA_RepublishRequest{{}, id, number},
                                                      UA_TYPES_REPUBLISHREQUEST, UA_TYPES_REPUBLISHRESPONSE);
        note(answer->notificationMessage, received);
        to_acknowledge.push_back({id, number});
    }
    for (bool more = true; more;) {
        const auto answer =
            ask<UA_PublishResponse>(client, UA_PublishRequest{{}, to_acknowledge.size(), to_acknowledge.data()},
                                    UA_TYPES_PUBLISHREQUEST, UA_TYPES_PUBLISHRESPONSE);
        note(answer->notificationMessage, received);
        to_acknowledge = {{id, answer->notificationMessage.sequenceNumber}};
        more = answer->moreNotifications;
    }
    return received;
}

int tell_story() {
    const temporary_directory scratch;
    const std::string program = sibling_program("durable_server");
    const std::vector<std::string> command{program, "--store", scratch / "store", "--port", "0", "--allow-insecure"};
    std::optional<child_server> server{std::in_place, command, scratch / "log"};
    fmt::print("1. durable_server, an open62541 server, listens on {}.\n", server->url());
    const UA_UInt32 id = subscribe(connect(*server).get());
    fmt::print("2. A client subscribes to Input, Level and the alarms, makes subscription {} durable, and leaves.\n",
               id);
    history expected;
    operate(*server, expected);
    for (const int step : {3, 4}) {
        const pid_t killed = server->pid();
        server.emplace(command, scratch / "log");
        fmt::print("{}. kill -9 {}. The server starts again as process {}.\n", step, killed, server->pid());
        operate(*server, expected);
    }

    const history received = take_over(connect(*server).get(), id);
    fmt::print("5. A new client transfers subscription {}. In {} messages it gets:\n", id, received.messages);
    fmt::print("   {} values of Input, with the 0 of each start; {} of Level; and {} alarms:\n", received.inputs.size(),
               received.levels, received.alarms.size());
    for (const std::string& alarm : received.alarms) fmt::print("     {}\n", duraq::printable(alarm));
    if (received.inputs != expected.inputs || received.input_alarms != expected.input_alarms)
        throw std::runtime_error{"that is not what was written"};
    fmt::print("Every value that was written arrived, in order and once, and so did its alarms.\n");
    return 0;
}

} // namespace

int main(int count, char** words) {
    return run_main("opcua_transfer", [&] {
        command_line line{"opcua_transfer", "Kills durable_server twice, and shows what a returning client gets."};
        return line.read(count, words) ? tell_story() : 0;
    });
}
