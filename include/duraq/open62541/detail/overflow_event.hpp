#pragma once

#include <duraq/core/time.hpp>
#include <duraq/open62541/detail/owned.hpp>

#include <cstddef>
#include <string_view>

namespace duraq::open62541::detail {

/// The EventQueueOverflowEventType event for one marker.
struct overflow_event {
    ticks time;
    UA_Guid id = UA_Guid_random();

    /// Without a filter, the event's type is its only field.
    void render(const UA_EventFilter* filter, UA_EventFieldList& event) const {
        const auto fields = allocate(event.eventFields, event.eventFieldsSize,
                                     filter != nullptr ? filter->selectClausesSize : 1, UA_TYPES_VARIANT);
        for (std::size_t index = 0; index < fields.size(); ++index)
            set(fields[index], filter != nullptr ? name_of(filter->selectClauses[index]) : "EventType");
    }

private:
    [[nodiscard]] static std::string_view name_of(const UA_SimpleAttributeOperand& clause) noexcept {
        const bool is_base_field = clause.attributeId == UA_ATTRIBUTEID_VALUE && clause.browsePathSize == 1 &&
                                   clause.browsePath[0].namespaceIndex == 0;
        return is_base_field ? view(clause.browsePath[0].name) : "";
    }

    void set(UA_Variant& field, std::string_view name) const {
        const auto to = [&field](const auto& value, std::size_t type_index) {
            check(UA_Variant_setScalarCopy(&field, &value, &UA_TYPES[type_index]), "make an overflow event");
        };
        if (name == "EventId") to(borrow({reinterpret_cast<const char*>(&id), sizeof id}), UA_TYPES_BYTESTRING);
        if (name == "EventType") to(UA_NODEID_NUMERIC(0, UA_NS0ID_EVENTQUEUEOVERFLOWEVENTTYPE), UA_TYPES_NODEID);
        if (name == "SourceNode") to(UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER), UA_TYPES_NODEID);
        if (name == "SourceName") to(borrow("Internal/EventQueueOverflow"), UA_TYPES_STRING);
        if (name == "Time" || name == "ReceiveTime") to(time, UA_TYPES_DATETIME);
        if (name == "Message") to(UA_LocalizedText{borrow("en"), borrow("Events were lost")}, UA_TYPES_LOCALIZEDTEXT);
        if (name == "Severity") to(UA_UInt16{500}, UA_TYPES_UINT16);
    }
};

} // namespace duraq::open62541::detail
