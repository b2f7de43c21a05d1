#pragma once

#include <duraq/open62541/detail/core.hpp>

#include <cstdint>

namespace duraq::open62541::detail {

/// open62541 has filled `diagnostics` with what it knows: the items, and the traffic before the subscription became
/// durable. Counts begin again at a restart.
inline void describe([[maybe_unused]] core& state, [[maybe_unused]] std::uint32_t subscription_id,
                     [[maybe_unused]] void* diagnostics) noexcept {
#ifdef UA_ENABLE_DIAGNOSTICS
    const durable* one = state.find_durable(subscription_id);
    const subscription_record* record = state.engine.find_subscription(subscription_id);
    if (one == nullptr || record == nullptr) return;
    auto& shown = *static_cast<UA_SubscriptionDiagnosticsDataType*>(diagnostics);
    shown.priority = record->settings.priority;
    shown.maxKeepAliveCount = record->settings.keep_alive_count;
    shown.maxLifetimeCount = record->settings.lifetime_count;
    shown.maxNotificationsPerPublish = record->settings.max_notifications;
    shown.publishingEnabled = record->publishing_enabled;
    shown.monitoredItemCount += static_cast<std::uint32_t>(one->dormant.size());

    const duraq::detail::subscription_figures figures = state.engine.figures(subscription_id);
    const auto low = [](std::uint64_t count) { return static_cast<std::uint32_t>(count); };
    shown.currentKeepAliveCount = low(figures.keep_alive_count);
    shown.currentLifetimeCount = figures.lifetime_count;
    shown.nextSequenceNumber = figures.next_sequence_number;
    shown.disabledMonitoredItemCount = low(figures.disabled_items);
    shown.unacknowledgedMessageCount += low(figures.unacknowledged_messages);
    shown.discardedMessageCount += low(figures.evicted_messages);
    shown.monitoringQueueOverflowCount += low(figures.data_overflows + figures.event_overflows);
    // open62541 changed the spelling of this field between two patch releases.
    [&](auto& fields) {
        if constexpr (requires { fields.eventQueueOverflowCount; }) {
            fields.eventQueueOverflowCount += low(figures.overflow_events);
        } else {
            fields.eventQueueOverFlowCount += low(figures.overflow_events);
        }
    }(shown);

    const traffic& counted = one->counted;
    shown.modifyCount += counted.modifications;
    // open62541 counts each start of a subscription's timer, and a transfer starts one.
    shown.enableCount += counted.transfers;
    shown.republishRequestCount += counted.republished;
    shown.republishMessageRequestCount += counted.republished;
    shown.republishMessageCount += counted.republished;
    shown.transferRequestCount += counted.transfer_requests;
    shown.transferredToSameClientCount += counted.transfers_to_own_session;
    shown.publishRequestCount += counted.responses;
    shown.dataChangeNotificationsCount += counted.data_changes;
    shown.eventNotificationsCount += counted.events;
    shown.notificationsCount += counted.data_changes + counted.events;
#endif
}

} // namespace duraq::open62541::detail
