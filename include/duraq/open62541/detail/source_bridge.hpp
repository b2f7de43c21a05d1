#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/sampling.hpp>
#include <duraq/open62541/detail/source_items.hpp>
#include <duraq/subscription/detail/opcua_reader.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// What an item_source may do with the adapter.
class source_bridge final : public source_link {
public:
    source_bridge(core& state, sampling& samplers) noexcept : state_{&state}, samplers_{&samplers} {}

    void set_namespaces(std::vector<std::string> uris) override { state_->values.set_namespaces(std::move(uris)); }

    const identity* user_of(const duraq_ua_session* session) override {
        const client* found = state_->find_client(session);
        return found != nullptr ? &found->who : nullptr;
    }

    std::optional<sampled_item> preview(const duraq_ua_session* session, std::uint32_t subscription_id,
                                        const UA_MonitoredItemCreateRequest& item) override {
        if (!state_->values.has_namespace(item.itemToMonitor.nodeId.namespaceIndex)) return std::nullopt;
        return preview(session, subscription_id, state_->values.save_target(item.itemToMonitor),
                       item.requestedParameters);
    }

    std::optional<sampled_item> preview(const duraq_ua_session* session, std::uint32_t subscription_id,
                                        const UA_MonitoredItemModifyRequest& item) override {
        const item_record* before = state_->engine.find_item(subscription_id, item.monitoredItemId);
        if (before == nullptr) return std::nullopt;
        return preview(session, subscription_id, before->target, item.requestedParameters);
    }

    bool fill_request(const sampled_item& item, std::size_t namespace_count,
                      UA_MonitoredItemCreateRequest& request) override {
        if (!state_->values.load_target(item.target, request.itemToMonitor)) return false;
        request.requestedParameters.samplingInterval = item.interval_ms;
        std::uint16_t highest = request.itemToMonitor.nodeId.namespaceIndex;
        if (!item.filter.empty()) {
            UA_ExtensionObject& filter = request.requestedParameters.filter;
            state_->values.load(item.filter, &filter, UA_TYPES_EXTENSIONOBJECT);
            const auto note = [&highest](std::uint16_t index) {
                highest = std::max(highest, index);
                return index;
            };
            const UA_DataType& type = UA_TYPES[UA_TYPES_EXTENSIONOBJECT];
            std::ignore = renumbering{note, nullptr, true}.rewrite(detail::encode(&filter, type), type);
        }
        return highest < namespace_count;
    }

    std::string name_of(const sampled_item& item) override {
        return duraq::detail::opcua::target_text(item.target, true);
    }

    encoded_sample encode(const UA_DataValue& value) override { return state_->values.save_value(value); }

    void sample(item_key key, const encoded_sample& value) override {
        state_->engine.sample(key.subscription_id, key.item_id, value);
    }

    void report_event(item_key key, const UA_EventFieldList& event) override {
        samplers_->take(key.subscription_id, key.item_id, event);
    }

    void mark_gap(item_key key) override { state_->engine.mark_gap(key.subscription_id, key.item_id); }

    /// A note is the last value pushed to a queue. The value is popped at once, so that no alert takes it for a
    /// backlog.
    void save_note(std::string_view name, std::string bytes) override {
        store_type::data_queue& queue = queue_for(name);
        queue.push({.value = {std::move(bytes)}, .server_time = now()});
        std::ignore = queue.pop();
    }

    std::string load_note(std::string_view name) override {
        std::optional<stored_value> last = queue_for(name).last_pushed();
        return last ? std::move(last->value.bytes) : std::string{};
    }

    change_id last_change() override { return state_->store.store().last_change(); }
    bool is_synced(change_id change) override { return state_->store.store().is_synced(change); }
    void sync() override { state_->store.store().sync(); }

private:
    [[nodiscard]] std::optional<sampled_item> preview(const duraq_ua_session* session, std::uint32_t subscription_id,
                                                      item_target target, const UA_MonitoringParameters& asked) {
        const durable* one = state_->find_durable(subscription_id);
        const subscription_record* parent = state_->engine.find_subscription(subscription_id);
        if (one == nullptr || parent == nullptr || one->stack.session() != session) return std::nullopt;
        return sampled_item_of(state_->values, record_for_source(state_->values, *parent, std::move(target), asked));
    }

    [[nodiscard]] store_type::data_queue& queue_for(std::string_view name) {
        if (const auto found = notes_.find(name); found != notes_.end()) return found->second;
        return notes_.emplace(name, state_->store.store().data_queue<encoded_value>(name, {.capacity = 1}))
            .first->second;
    }

    core* state_;
    sampling* samplers_;
    std::map<std::string, store_type::data_queue, std::less<>> notes_;
};

} // namespace duraq::open62541::detail
