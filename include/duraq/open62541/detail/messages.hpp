#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/data_change_writer.hpp>

#include <cstddef>
#include <cstdint>

// From the engine's messages to open62541's. What cannot be decoded is reported in its place.
namespace duraq::open62541::detail {

inline void render_values(core& state, const engine_type::message& source, UA_ExtensionObject& target) {
    data_change_writer writer{state.values, source.data_changes.size()};
    for (const auto& change : source.data_changes) {
        try {
            writer.add(change.client_handle, change.content);
        } catch (const error& failure) {
            state.log(log_topic::failure, "item {}: {}", change.item_id, failure.what());
            writer.add(change.client_handle, {.status = UA_STATUSCODE_BADDECODINGERROR});
        }
    }
    writer.finish(target);
}

inline void render_events(core& state, const engine_type::message& source, UA_EventNotificationList& target) {
    auto next = allocate(target.events, target.eventsSize, source.events.size(), UA_TYPES_EVENTFIELDLIST).begin();
    for (const auto& event : source.events) {
        UA_EventFieldList& out = *next++;
        try {
            state.values.load(event.content.value.bytes, &out, UA_TYPES_EVENTFIELDLIST);
        } catch (const error& failure) {
            state.log(log_topic::failure, "item {}: {}", event.item_id, failure.what());
            overflow_event{event.content.time}.render(nullptr, out);
        }
        out.clientHandle = event.client_handle;
    }
}

inline void render(core& state, const engine_type::message& source, UA_NotificationMessage& target) {
    target.sequenceNumber = source.sequence_number;
    target.publishTime = source.publish_time;
    const std::size_t parts =
        (source.data_changes.empty() ? 0U : 1U) + (source.events.empty() ? 0U : 1U) + (source.status_change ? 1U : 0U);
    // A keep-alive has no list at all. Some clients take an empty list for a message, and its number for received.
    if (parts == 0) return;
    auto next = allocate(target.notificationData, target.notificationDataSize, parts, UA_TYPES_EXTENSIONOBJECT).begin();
    if (!source.data_changes.empty()) render_values(state, source, *next++);
    if (!source.events.empty())
        render_events(state, source, emplace<UA_EventNotificationList>(*next++, UA_TYPES_EVENTNOTIFICATIONLIST));
    if (source.status_change)
        emplace<UA_StatusChangeNotification>(*next, UA_TYPES_STATUSCHANGENOTIFICATION).status = *source.status_change;
}

} // namespace duraq::open62541::detail
