#pragma once

#include <duraq/open62541/detail/item_services.hpp>
#include <duraq/open62541/detail/service_list.hpp>
#include <duraq/open62541/detail/subscription_services.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <span>
#include <utility>

// Sends what names a durable subscription to the adapter, and the rest to `stock`, open62541's own service.
namespace duraq::open62541::detail {

template <class Stock>
void route(adapter& state, client& caller, const UA_CreateSubscriptionRequest& request,
           UA_CreateSubscriptionResponse& response, const Stock& stock) {
    create_subscription(state, caller, request, response, stock);
}

template <class Request, class Response, class Stock>
    requires requires(Request request) { request.subscriptionId; }
void route(adapter& state, client& caller, const Request& request, Response& response, const Stock& stock) {
    durable* one = state.find_durable(request.subscriptionId);
    if (one == nullptr || one->stack.session() != caller.stack.get()) return stock(request, response);
    state.pump.run_soon();
    status_code& outcome = response.responseHeader.serviceResult;
    outcome = serve(state, caller, *one, request, response);
    if (std::same_as<Request, UA_RepublishRequest> || outcome != status::good) return;
    if (!state.engine.is_durable(request.subscriptionId)) return;
    outcome = state.sync_before_answering();
    if constexpr (std::same_as<Request, UA_CreateMonitoredItemsRequest>) {
        if (outcome == status::good) return;
        // Delete the new items: the client does not learn their ids, so it could never delete them.
        for (const UA_MonitoredItemCreateResult& made : std::span{response.results, response.resultsSize}) {
            if (made.statusCode == status::good &&
                state.engine.delete_item(caller.id, request.subscriptionId, made.monitoredItemId) == status::good)
                state.remove_item(*one, {request.subscriptionId, made.monitoredItemId});
        }
    }
}

template <class Request, class Response, class Stock>
    requires requires(Request request) { request.subscriptionIds; }
void route(adapter& state, client& caller, const Request& request, Response& response, const Stock& stock) {
    const std::span ids{request.subscriptionIds, request.subscriptionIdsSize};
    if (std::ranges::none_of(ids, [&](std::uint32_t id) { return state.durables.contains(id); }))
        return stock(request, response);
    state.pump.run_soon();
    const bool is_stored = std::ranges::any_of(ids, [&](std::uint32_t id) { return state.engine.is_durable(id); });
    constexpr std::size_t result_type =
        std::same_as<Request, UA_TransferSubscriptionsRequest> ? UA_TYPES_TRANSFERRESULT : UA_TYPES_STATUSCODE;
    const auto results = allocate(response.results, response.resultsSize, ids.size(), result_type);
    for (std::size_t index = 0; index < ids.size(); ++index) {
        if (state.durables.contains(ids[index])) {
            serve_id(state, caller, ids[index], request, results[index]);
            continue;
        }
        Request single = request;
        single.subscriptionIds = &ids[index];
        single.subscriptionIdsSize = 1;
        Response answer{};
        stock(single, answer);
        check(answer.responseHeader.serviceResult, "serve an ordinary subscription");
        std::swap(results[index], answer.results[0]);
        UA_Array_delete(answer.results, answer.resultsSize, &UA_TYPES[result_type]);
    }
    if (is_stored) response.responseHeader.serviceResult = state.sync_before_answering();
}

/// While this object lives, open62541's limits do not count recordings, or kept subscriptions whose clients are away.
/// Otherwise a client at a limit could not come back.
class room_for_kept {
public:
    explicit room_for_kept(adapter& state) noexcept
        : config_{&state.config()}, subscriptions_{config_->maxSubscriptions}, items_{config_->maxMonitoredItems} {
        if (!state.options.keep || (subscriptions_ == 0 && items_ == 0)) return;
        for (const auto& [id, one] : state.durables) {
            const client* reader = state.find_client(one.stack.session());
            if (!one.holds_recordings && (one.samples || (reader != nullptr && reader->channel != 0))) continue;
            raise(config_->maxSubscriptions, 1);
            raise(config_->maxMonitoredItems, one.stack.sampler_count());
        }
    }
    room_for_kept(const room_for_kept&) = delete;
    room_for_kept& operator=(const room_for_kept&) = delete;

    ~room_for_kept() {
        config_->maxSubscriptions = subscriptions_;
        config_->maxMonitoredItems = items_;
    }

private:
    static void raise(UA_UInt32& limit, std::uint64_t extra) noexcept {
        if (limit != 0) limit = static_cast<UA_UInt32>(std::min<std::uint64_t>(limit + extra, UA_UINT32_MAX));
    }

    UA_ServerConfig* config_;
    UA_UInt32 subscriptions_;
    UA_UInt32 items_;
};

inline void route_by_type(adapter& state, client& caller, const UA_DataType& type, const void* request,
                          void* response) {
    // A client that has just been killed and restarted must find its bookmarks free.
    for (auto& [session, one] : state.clients) state.notice_lost_channel(one);
    // Any of these services shows that a client knows of its subscriptions.
    if (caller.first_publish_due) state.pump.await_first_publish(caller);
    const room_for_kept room{state};
    // A user's recordings take a subscription id from the store.
    if (state.store.supports_durable_queues())
        duraq_ua_skip_subscription_ids(state.server, state.store.used_ids().subscription);
    for_each_service([&]<class Request, class Response>(const service<Request, Response>& one) {
        if (&type != &UA_TYPES[one.request_type]) return;
        route(state, caller, *static_cast<const Request*>(request), *static_cast<Response*>(response),
              [&](const Request& asked, Response& answer) {
                  duraq_ua_serve(state.server, caller.stack.get(), &type, &asked, &answer);
              });
    });
}

} // namespace duraq::open62541::detail
