#pragma once

#include <duraq/open62541/detail/owned.hpp>
#include <duraq/open62541/seam/internals.hpp>
#include <duraq/subscription/records.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// Also makes the item's last value spell Good as this one does, or the filter would see a change of status.
[[nodiscard]] inline UA_DataValue read_as_owner(UA_Server* server, UA_MonitoredItem& item) noexcept {
    const UA_DataValue value =
        readWithSession(server, item.subscription->session, &item.itemToMonitor, item.timestampsToReturn);
    if (value.status == item.lastValue.status) item.lastValue.hasStatus = value.hasStatus;
    return value;
}

/// An ordinary subscription, as SetSubscriptionDurable finds it.
struct candidate {
    UA_Subscription* subscription;
    const UA_Session* session;
    bool has_items;
    subscription_record record;

    [[nodiscard]] static std::optional<candidate> find(UA_Server* server, std::uint32_t id) noexcept {
        UA_Subscription* found = getSubscriptionById(server, id);
        if (found == nullptr) return std::nullopt;
        return candidate{found,
                         found->session,
                         found->monitoredItemsSize != 0,
                         {.id = id,
                          .settings = {found->publishingInterval, found->lifeTimeCount, found->maxKeepAliveCount,
                                       found->notificationsPerPublish, 0, found->priority},
                          .publishing_enabled = found->state == UA_SUBSCRIPTIONSTATE_ENABLED,
                          .next_sequence_number = found->nextSequenceNumber}};
    }
};

/// open62541's side of a durable subscription. Its items only sample and filter, and its publishing timer is stopped.
/// It sits on its client's session, or else on one of its own that has no channel and carries the owner's rights.
class twin {
public:
    twin(UA_Server* server, UA_Subscription* adopted) noexcept : server_{server}, subscription_{adopted} {
        prepare_parking();
        stop_publishing();
    }

    twin(UA_Server* server, const subscription_record& stored) : server_{server} {
        prepare_parking();
        const UA_CreateSubscriptionRequest request{};
        owned<UA_CreateSubscriptionResponse, UA_TYPES_CREATESUBSCRIPTIONRESPONSE> response;
        const std::uint32_t last_id = std::exchange(server_->lastSubscriptionId, stored.id - 1);
        __real_Service_CreateSubscription(server_, &parking_, &request, &response);
        server_->lastSubscriptionId = last_id;
        check(response.responseHeader.serviceResult, "recreate the subscription");
        subscription_ = TAILQ_FIRST(&parking_.subscriptions);
        stop_publishing();
        show(stored.settings);
    }

    twin(const twin&) = delete;
    twin& operator=(const twin&) = delete;

    /// The hooks must no longer find it.
    ~twin() {
        __real_UA_Subscription_delete(server_, subscription_);
        __real_UA_Session_clear(&parking_, server_);
    }

    [[nodiscard]] bool is(const UA_Subscription* subscription) const noexcept { return subscription == subscription_; }
    [[nodiscard]] UA_Session* session() const noexcept { return subscription_->session; }
    [[nodiscard]] bool is_parked() const noexcept { return session() == &parking_; }

    /// For open62541's diagnostics, and for items that sample at the publishing interval.
    void show(const subscription_settings& settings) noexcept {
        subscription_->publishingInterval = settings.publishing_interval_ms;
        subscription_->lifeTimeCount = settings.lifetime_count;
        subscription_->maxKeepAliveCount = settings.keep_alive_count;
        subscription_->notificationsPerPublish = settings.max_notifications;
        subscription_->priority = settings.priority;
    }

    void attach(UA_Session* client) noexcept {
        move_to(client);
#ifdef UA_ENABLE_DIAGNOSTICS
        createSubscriptionObject(server_, client, subscription_);
#endif
        parking_.sessionHandle = nullptr;
        context_.reset();
    }

    /// From here access control is asked with `context`, and with the session attributes of `owner`.
    void park(const identity& owner, std::shared_ptr<void> context) {
        if (!is_parked()) move_to(&parking_);
        context_ = std::move(context);
        parking_.sessionHandle = context_.get();
        replace(parking_.clientUserIdOfSession, owner.user_id);
        replace(parking_.clientDescription.applicationUri, owner.application_uri);
    }

    /// For a message from before it became durable.
    UA_StatusCode republish_earlier(const UA_RepublishRequest& request, UA_RepublishResponse& response) noexcept {
        __real_Service_Republish(server_, session(), &request, &response);
        return response.responseHeader.serviceResult;
    }

    [[nodiscard]] bool has_sampler(std::uint32_t item_id) const noexcept { return samplers_.contains(item_id); }

    [[nodiscard]] std::vector<std::uint32_t> sampler_ids() const {
        std::vector<std::uint32_t> ids;
        ids.reserve(samplers_.size());
        for (const auto& [id, sampler] : samplers_) ids.push_back(id);
        return ids;
    }

    /// Has open62541 check and revise an item. If `result` is Good, `name` is asked for its id, or 0 to drop it again.
    /// It samples nothing before set_sampling().
    template <std::invocable Name>
    void add_sampler(UA_MonitoredItemCreateRequest item, UA_MonitoredItemCreateResult& result, const Name& name) {
        item.monitoringMode = UA_MONITORINGMODE_DISABLED;
        UA_CreateMonitoredItemsRequest request{};
        request.subscriptionId = subscription_->subscriptionId;
        // The engine drops the times that the client does not want.
        request.timestampsToReturn = UA_TIMESTAMPSTORETURN_BOTH;
        request.itemsToCreate = &item;
        request.itemsToCreateSize = 1;
        owned<UA_CreateMonitoredItemsResponse, UA_TYPES_CREATEMONITOREDITEMSRESPONSE> response;
        __real_Service_CreateMonitoredItems(server_, session(), &request, &response);
        check(response.responseHeader.serviceResult, "create a monitored item");
        std::swap(result, response.results[0]);
        if (result.statusCode != UA_STATUSCODE_GOOD) return;

        const auto drop = [this](UA_MonitoredItem* sampler) { UA_MonitoredItem_delete(server_, sampler); };
        std::unique_ptr<UA_MonitoredItem, decltype(drop)> added{LIST_FIRST(&subscription_->monitoredItems), drop};
        result.monitoredItemId = added->monitoredItemId = name();
        if (result.monitoredItemId == 0) return;
        UA_MonitoredItem*& place = samplers_[result.monitoredItemId];
        place = added.release();
    }

    void modify_sampler(UA_MonitoredItemModifyRequest item, UA_MonitoredItemModifyResult& result) {
        UA_ModifyMonitoredItemsRequest request{};
        request.subscriptionId = subscription_->subscriptionId;
        request.itemsToModify = &item;
        request.itemsToModifySize = 1;
        owned<UA_ModifyMonitoredItemsResponse, UA_TYPES_MODIFYMONITOREDITEMSRESPONSE> response;
        __real_Service_ModifyMonitoredItems(server_, session(), &request, &response);
        check(response.responseHeader.serviceResult, "modify a monitored item");
        std::swap(result, response.results[0]);
        give_own_timers();
    }

    /// Starting takes a sample at once. The filter compares it with `baseline`, which is moved from, or passes it.
    void set_sampling(std::uint32_t item_id, bool enabled, UA_DataValue* baseline = nullptr) {
        UA_MonitoredItem* sampler = samplers_.at(item_id);
        if (enabled == (sampler->monitoringMode != UA_MONITORINGMODE_DISABLED)) return;
        UA_DataValue_clear(&sampler->lastValue);
        sampler->lastValue.hasStatus = true;
        sampler->lastValue.status = ~UA_StatusCode{0};
        if (baseline != nullptr) {
            std::swap(sampler->lastValue, *baseline);
            UA_DataValue present = read_as_owner(server_, *sampler);
            UA_DataValue_clear(&present);
        }
        check(UA_MonitoredItem_setMonitoringMode(server_, sampler,
                                                 enabled ? UA_MONITORINGMODE_REPORTING : UA_MONITORINGMODE_DISABLED),
              "start sampling");
        give_own_timers();
    }

    void remove_sampler(std::uint32_t item_id) noexcept {
        if (const auto removed = samplers_.extract(item_id)) UA_MonitoredItem_delete(server_, removed.mapped());
    }

private:
    static void replace(UA_String& target, std::string_view text) {
        const UA_String source = borrow(text);
        UA_String_clear(&target);
        check(UA_String_copy(&source, &target), "copy a name");
    }

    void prepare_parking() noexcept {
        UA_Session_init(&parking_);
        parking_.sessionId = UA_NODEID_GUID(1, UA_Guid_random());
    }

    void stop_publishing() noexcept {
        Subscription_setState(server_, subscription_, UA_SUBSCRIPTIONSTATE_STOPPED);
        subscription_->late = false;
        if (std::exchange(subscription_->delayedCallbackRegistered, false)) {
            UA_EventLoop* loop = server_->config.eventLoop;
            loop->removeDelayedCallback(loop, &subscription_->delayedMoreNotifications);
        }
    }

    void move_to(UA_Session* target) noexcept {
#ifdef UA_ENABLE_DIAGNOSTICS
        if (!UA_NodeId_isNull(&subscription_->ns0Id)) deleteNode(server_, subscription_->ns0Id, true);
        UA_NodeId_clear(&subscription_->ns0Id);
#endif
        __real_UA_Session_detachSubscription(server_, session(), subscription_, true);
        UA_Session_attachSubscription(target, subscription_);
    }

    /// open62541 hangs an item on the publishing timer if their intervals are equal.
    void give_own_timers() {
        const double interval = std::exchange(subscription_->publishingInterval, -1.0);
        UA_StatusCode outcome = UA_STATUSCODE_GOOD;
        while (UA_MonitoredItem* sampler = LIST_FIRST(&subscription_->samplingMonitoredItems)) {
            UA_MonitoredItem_unregisterSampling(server_, sampler);
            outcome |= UA_MonitoredItem_registerSampling(server_, sampler);
        }
        subscription_->publishingInterval = interval;
        check(outcome, "start a sampling timer");
    }

    UA_Server* server_;
    UA_Subscription* subscription_ = nullptr;
    UA_Session parking_{};
    std::shared_ptr<void> context_;
    std::unordered_map<std::uint32_t, UA_MonitoredItem*> samplers_;
};

} // namespace duraq::open62541::detail
