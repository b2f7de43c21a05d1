#pragma once

#include "server_process.hpp"

#include <algorithm>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

namespace bench {

/// A client that calls the services itself, so that only the server's work is measured.
class collector {
public:
    explicit collector(const examples::child_server& server) : client_{examples::connect(server)} {}

    [[nodiscard]] UA_Client* get() const noexcept { return client_.get(); }

    UA_UInt32 subscribe(double publishing_interval_ms, UA_UInt32 lifetime_count, UA_UInt32 max_notifications = 0) {
        UA_CreateSubscriptionRequest request{{}, publishing_interval_ms, lifetime_count, 1, max_notifications, true, 0};
        const auto response = ask<UA_CreateSubscriptionResponse>(request, UA_TYPES_CREATESUBSCRIPTIONREQUEST,
                                                                 UA_TYPES_CREATESUBSCRIPTIONRESPONSE);
        return id_ = response.value.subscriptionId;
    }

    /// In one request, for the nodes from `first` on.
    void monitor(std::uint32_t first, std::uint32_t count, double interval_ms, std::uint32_t queue_size) {
        std::vector<UA_MonitoredItemCreateRequest> items;
        items.reserve(count);
        for (std::uint32_t node = first; node < first + count; ++node) {
            items.push_back({{UA_NODEID_NUMERIC(1, node), UA_ATTRIBUTEID_VALUE, {}, {}},
                             UA_MONITORINGMODE_REPORTING,
                             {node, interval_ms, {}, queue_size, true}});
        }
        UA_CreateMonitoredItemsRequest request{{}, id_, UA_TIMESTAMPSTORETURN_BOTH, items.size(), items.data()};
        const auto response = ask<UA_CreateMonitoredItemsResponse>(request, UA_TYPES_CREATEMONITOREDITEMSREQUEST,
                                                                   UA_TYPES_CREATEMONITOREDITEMSRESPONSE);
        for (const auto& result : std::span{response.value.results, response.value.resultsSize})
            examples::require(result.statusCode, "monitor a node");
    }

    /// Publishes and acknowledges until it has had that many values.
    void receive(std::uint64_t count) {
        const auto deadline = clock_type::now() + std::chrono::minutes{10};
        for (std::uint64_t received = 0; received < count;) {
            if (clock_type::now() > deadline)
                throw std::runtime_error{fmt::format("only {} of {} values came", received, count)};
            UA_PublishRequest request{{}, last_.sequenceNumber != 0 ? 1U : 0U, &last_};
            const auto response = ask<UA_PublishResponse>(request, UA_TYPES_PUBLISHREQUEST, UA_TYPES_PUBLISHRESPONSE);
            const UA_NotificationMessage& message = response.value.notificationMessage;
            last_ = {id_, message.notificationDataSize != 0 ? message.sequenceNumber : 0};
            for (const UA_ExtensionObject& data : std::span{message.notificationData, message.notificationDataSize}) {
                if (data.content.decoded.type == &UA_TYPES[UA_TYPES_DATACHANGENOTIFICATION])
                    received +=
                        static_cast<const UA_DataChangeNotification*>(data.content.decoded.data)->monitoredItemsSize;
            }
        }
    }

    void leave(bool deletes_subscriptions) {
        UA_CloseSessionRequest request{{}, deletes_subscriptions};
        ask<UA_CloseSessionResponse>(request, UA_TYPES_CLOSESESSIONREQUEST, UA_TYPES_CLOSESESSIONRESPONSE);
    }

private:
    template <class Response>
    struct answer {
        answer(UA_Client* client, void* request, std::size_t request_type, std::size_t response_type)
            : type{&UA_TYPES[response_type]} {
            __UA_Client_Service(client, request, &UA_TYPES[request_type], &value, type);
            examples::require(value.responseHeader.serviceResult, type->typeName);
        }
        answer(const answer&) = delete;
        answer& operator=(const answer&) = delete;
        ~answer() { UA_clear(&value, type); }

        Response value{};
        const UA_DataType* type;
    };

    template <class Response>
    answer<Response> ask(auto& request, std::size_t request_type, std::size_t response_type) {
        return {get(), &request, request_type, response_type};
    }

    examples::client_handle client_;
    UA_UInt32 id_ = 0;
    UA_SubscriptionAcknowledgement last_{};
};

/// A second client, which reads a node every 2 ms while it lives.
class stall_probe {
public:
    explicit stall_probe(const examples::child_server& server)
        : client_{examples::connect(server)}, thread_{[this](const std::stop_token& stop) { run(stop); }} {}

    /// The longest that a Read has waited.
    double finish_ms() {
        thread_.request_stop();
        thread_.join();
        if (failed_) throw std::runtime_error{"a Read failed"};
        return longest_ * 1000;
    }

private:
    void run(const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            const auto start = clock_type::now();
            UA_Variant value{};
            failed_ = UA_Client_readValueAttribute(client_.get(), examples::named_node("Fill"), &value) !=
                          UA_STATUSCODE_GOOD ||
                      failed_;
            UA_Variant_clear(&value);
            longest_ = std::max(longest_, seconds_since(start));
            std::this_thread::sleep_for(std::chrono::milliseconds{2});
        }
    }

    examples::client_handle client_;
    double longest_ = 0;
    bool failed_ = false;
    std::jthread thread_;
};

} // namespace bench
