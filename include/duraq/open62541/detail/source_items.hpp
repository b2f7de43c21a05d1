#pragma once

#include <duraq/open62541/detail/kept_filter.hpp>
#include <duraq/open62541/item_source.hpp>

#include <algorithm>
#include <string>
#include <utility>

// Converts items into what an item_source is asked to sample for them.
namespace duraq::open62541::detail {

/// The source applies a filter that is stored as bytes. A recording applies the others, for all its readers.
[[nodiscard]] inline item_settings filter_for_source(codec& values, bool reads_recording,
                                                     const UA_ExtensionObject& filter) {
    const auto* given = body_of<UA_DataChangeFilter>(filter, UA_TYPES_DATACHANGEFILTER);
    const bool is_default = filter.encoding == UA_EXTENSIONOBJECT_ENCODED_NOBODY ||
                            (given != nullptr && given->trigger == UA_DATACHANGETRIGGER_STATUSVALUE &&
                             given->deadbandType == UA_DEADBANDTYPE_NONE);
    // A percent deadband needs the node's range, which only the source has.
    const bool is_simple = is_default || (given != nullptr && given->deadbandType <= UA_DEADBANDTYPE_ABSOLUTE);
    if (reads_recording && is_simple) return {.filter = filter_in(filter)};
    return {.filter = {.trigger = data_change_trigger::every_sample},
            .encoded_filter = is_default ? "" : values.save(&filter, UA_TYPES_EXTENSIONOBJECT)};
}

/// Items that need the same samples get equal results.
[[nodiscard]] inline sampled_item sampled_item_of(codec& values, const item_record& record) {
    const item_settings& settings = record.settings;
    if (record.kind() == queue_kind::event) return {record.target, 0, settings.encoded_filter};
    sampled_item item{record.target, settings.sampling_interval_ms, settings.encoded_filter};
    const data_change_trigger trigger = settings.filter.trigger;
    if (item.filter.empty() && trigger != data_change_trigger::status_value &&
        trigger != data_change_trigger::every_sample) {
        owned<UA_ExtensionObject, UA_TYPES_EXTENSIONOBJECT> filter;
        set_trigger(filter, trigger);
        item.filter = values.save(&filter, UA_TYPES_EXTENSIONOBJECT);
    }
    return item;
}

/// The target, the interval and the filter of an item that a client asks for.
[[nodiscard]] inline item_record record_for_source(codec& values, const subscription_record& parent, item_target target,
                                                   const UA_MonitoringParameters& asked) {
    item_record record{.subscription_id = parent.id, .target = std::move(target)};
    const bool reads_recording = duraq::detail::reads_recordings(parent) && record.kind() == queue_kind::data;
    record.settings = filter_for_source(values, reads_recording, asked.filter);
    // Adding 0 turns -0 into 0.
    record.settings.sampling_interval_ms = asked.samplingInterval >= 0 ? std::min(asked.samplingInterval, 1e12) + 0.0
                                                                       : parent.settings.publishing_interval_ms;
    return record;
}

} // namespace duraq::open62541::detail
