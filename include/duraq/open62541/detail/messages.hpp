#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/data_change_writer.hpp>

#include <cstddef>
#include <cstdint>

// Converts the engine's messages to open62541's. A status or an overflow event replaces what cannot be decoded.
namespace duraq::open62541::detail {

DURAQ_ALWAYS_INLINE inline void render_value(core& state, data_change_writer& writer, item_handles item,
                                             std::string_view payload, status_code status, ticks source_time,
                                             ticks server_time) {
    try {
        writer.add(item.client_handle, payload, status, source_time, server_time);
    } catch (const error& failure) {
        state.log(log_topic::failure, "item {}: {}", item.item_id, failure.what());
        writer.add(item.client_handle, {}, UA_STATUSCODE_BADDECODINGERROR, 0, 0);
    }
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

struct rendered_counts {
    std::uint32_t data_changes = 0;
    std::uint32_t events = 0;
};

/// `stored` has the notifications of a message that the engine has not decoded.
inline rendered_counts render(core& state, engine_type::message source, UA_NotificationMessage& target,
                              std::string_view stored = {}) {
    using duraq::detail::notification_kind;
    data_change_writer values{state.values, (2 * stored.size()) + (32 * source.data_changes.size())};
    for (const auto& [item_id, handle, one] : source.data_changes)
        render_value(state, values, {item_id, handle}, one.value.bytes, one.status, one.source_time, one.server_time);
    if (!stored.empty()) {
        duraq::detail::stored_message{stored}.for_each(
            [&](notification_kind kind, item_handles item, const duraq::detail::entry& one) {
                if (queue_kind_of(kind) == queue_kind::data) {
                    render_value(state, values, item, one.payload, one.status | (one.gap ? status::overflow : 0),
                                 one.source_time, one.server_time);
                } else {
                    add_notification<encoded_value, encoded_event, binary_serializer>(source, kind, item, copy_of(one));
                }
                return true;
            });
    }
    const rendered_counts counts{values.count(), static_cast<std::uint32_t>(source.events.size())};

    target.sequenceNumber = source.sequence_number;
    target.publishTime = source.publish_time;
    const std::size_t parts =
        (counts.data_changes != 0 ? 1U : 0U) + (counts.events != 0 ? 1U : 0U) + (source.status_change ? 1U : 0U);
    // A keep-alive has no list at all. Some clients take an empty list for a message, and count its number as received.
    if (parts == 0) return counts;
    auto next = allocate(target.notificationData, target.notificationDataSize, parts, UA_TYPES_EXTENSIONOBJECT).begin();
    if (counts.data_changes != 0) values.finish(*next++);
    if (!source.events.empty())
        render_events(state, source, emplace<UA_EventNotificationList>(*next++, UA_TYPES_EVENTNOTIFICATIONLIST));
    if (source.status_change)
        emplace<UA_StatusChangeNotification>(*next, UA_TYPES_STATUSCHANGENOTIFICATION).status = *source.status_change;
    return counts;
}

} // namespace duraq::open62541::detail
