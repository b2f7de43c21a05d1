#pragma once

#include <duraq/open62541/detail/stack.hpp>
#include <duraq/subscription/records.hpp>

// What open62541's notification callbacks say of the engine's subscriptions and items.
namespace duraq::open62541::detail {

[[nodiscard]] inline duraq_ua_subscription_facts facts_of(const subscription_record& record) noexcept {
    duraq_ua_subscription_facts facts{};
    facts.publishing_interval_ms = record.settings.publishing_interval_ms;
    facts.lifetime_count = record.settings.lifetime_count;
    facts.keep_alive_count = record.settings.keep_alive_count;
    facts.max_notifications = record.settings.max_notifications;
    facts.priority = record.settings.priority;
    facts.publishing_enabled = record.publishing_enabled;
    return facts;
}

[[nodiscard]] inline duraq_ua_item_facts facts_of(const item_record& record) noexcept {
    return {.mode = static_cast<UA_MonitoringMode>(record.mode),
            .timestamps = static_cast<UA_TimestampsToReturn>(record.settings.timestamps),
            .queue_size = record.settings.queue_size,
            .discard_oldest = record.settings.discard == discard::oldest};
}

} // namespace duraq::open62541::detail
