#pragma once

#include <duraq/open62541/detail/announcements.hpp>
#include <duraq/open62541/detail/owned.hpp>
#include <duraq/subscription/records.hpp>

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// open62541's side of a durable subscription. Its items, the samplers, only sample and filter. It sits on its client's
/// session, or else is parked on a session of its own that carries the owner's rights.
class stack_subscription {
public:
    /// Adopts open62541's subscription with the record's id, or makes a parked one.
    stack_subscription(UA_Server* server, const subscription_record& record) : own_{duraq_ua_adopt(server, record.id)} {
        if (!own_) throw std::bad_alloc{};
        set_publishing_interval(record.settings.publishing_interval_ms);
    }

    /// Null while the subscription is parked.
    [[nodiscard]] duraq_ua_session* session() const noexcept { return duraq_ua_session_of(own_.get()); }

    void set_publishing_interval(double milliseconds) noexcept {
        duraq_ua_set_publishing_interval(own_.get(), milliseconds);
    }

    void attach(duraq_ua_session* client) noexcept {
        duraq_ua_attach(own_.get(), client);
        context_.reset();
    }

    /// From here access control is asked with `context`, and with the session attributes of `owner`.
    void park(const identity& owner, std::shared_ptr<void> context) {
        context_ = std::move(context);
        check(duraq_ua_park(own_.get(), borrow(owner.user_id), borrow(owner.application_uri), context_.get()),
              "copy a name");
    }

    /// Tells the host's notification callbacks.
    void announce(duraq_ua_news news, const subscription_record& record) noexcept {
        duraq_ua_announce_subscription(own_.get(), news, facts_of(record));
    }

    void announce(duraq_ua_news news, const item_record& record) noexcept {
        if (const auto found = samplers_.find(record.id); found != samplers_.end())
            duraq_ua_announce_item(own_.get(), found->second, news, facts_of(record));
    }

    [[nodiscard]] bool has_sampler(std::uint32_t item_id) const noexcept { return samplers_.contains(item_id); }

    [[nodiscard]] std::size_t sampler_count() const noexcept { return samplers_.size() + pollers_.size(); }

    [[nodiscard]] std::vector<std::uint32_t> sampler_ids() const {
        std::vector<std::uint32_t> ids;
        ids.reserve(samplers_.size());
        for (const auto& [id, sampler] : samplers_) ids.push_back(id);
        return ids;
    }

    /// Has open62541 check and revise an item. It samples nothing before set_sampling().
    void create_sampler(std::uint32_t item_id, const UA_MonitoredItemCreateRequest& item,
                        UA_MonitoredItemCreateResult& result) {
        duraq_ua_item*& place = samplers_[item_id];
        place = duraq_ua_create_item(own_.get(), item_id, &item, &result);
        if (place == nullptr) samplers_.erase(item_id);
    }

    /// The same without checks, for an item that open62541 has accepted before.
    [[nodiscard]] UA_StatusCode restore_sampler(std::uint32_t item_id, const UA_MonitoredItemCreateRequest& item) {
        const UA_StatusCode outcome = duraq_ua_restore_item(own_.get(), item_id, &item, &samplers_[item_id]);
        if (outcome != UA_STATUSCODE_GOOD) samplers_.erase(item_id);
        return outcome;
    }

    /// A second sampler of the same item, which starts at once.
    [[nodiscard]] UA_StatusCode add_poller(std::uint32_t item_id, const UA_MonitoredItemCreateRequest& item) {
        duraq_ua_item*& place = pollers_[item_id];
        const UA_StatusCode outcome = duraq_ua_restore_item(own_.get(), item_id, &item, &place);
        if (outcome == UA_STATUSCODE_GOOD) return duraq_ua_enable_item(own_.get(), place, true, nullptr);
        pollers_.erase(item_id);
        return outcome;
    }

    void modify_sampler(const UA_MonitoredItemModifyRequest& item, UA_MonitoredItemModifyResult& result) noexcept {
        const auto found = samplers_.find(item.monitoredItemId);
        result.statusCode = UA_STATUSCODE_BADMONITOREDITEMIDINVALID;
        if (found != samplers_.end()) duraq_ua_modify_item(own_.get(), found->second, &item, &result);
    }

    /// The item's filter, as open62541 has revised it.
    [[nodiscard]] const UA_ExtensionObject& filter_of(std::uint32_t item_id) const {
        return *duraq_ua_filter_of(samplers_.at(item_id));
    }

    /// Starting takes a sample at once. The filter compares it with `baseline`, which is moved from. Without a baseline
    /// the sample passes.
    [[nodiscard]] UA_StatusCode set_sampling(std::uint32_t item_id, bool enabled, UA_DataValue* baseline = nullptr) {
        return duraq_ua_enable_item(own_.get(), samplers_.at(item_id), enabled, baseline);
    }

    void remove_sampler(std::uint32_t item_id) noexcept {
        for (auto* from : {&samplers_, &pollers_}) {
            if (const auto removed = from->extract(item_id)) duraq_ua_remove_item(own_.get(), removed.mapped());
        }
    }

    /// Returns false if there was no sampler.
    bool remove_any_sampler() noexcept {
        if (samplers_.empty()) return false;
        remove_sampler(samplers_.begin()->first);
        return true;
    }

private:
    struct remove {
        void operator()(duraq_ua_subscription* subscription) const noexcept {
            duraq_ua_remove_subscription(subscription);
        }
    };

    /// Declared before own_, since access control may get this context until own_ is destroyed.
    std::shared_ptr<void> context_;
    std::unique_ptr<duraq_ua_subscription, remove> own_;
    std::unordered_map<std::uint32_t, duraq_ua_item*> samplers_;
    std::unordered_map<std::uint32_t, duraq_ua_item*> pollers_;
};

} // namespace duraq::open62541::detail
