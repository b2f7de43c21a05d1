#pragma once

#include <duraq/open62541/detail/codec.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

// Several kept items with different filters read one recording, so duraq applies their DataChangeFilters itself.
namespace duraq::open62541::detail {

/// open62541 has turned a percent deadband into an absolute one, if it could.
[[nodiscard]] inline data_change_filter filter_in(const UA_ExtensionObject& filter) noexcept {
    const auto* given = body_of<UA_DataChangeFilter>(filter, UA_TYPES_DATACHANGEFILTER);
    if (given == nullptr) return {};
    const auto number = static_cast<std::uint32_t>(given->trigger);
    const auto trigger = number <= UA_DATACHANGETRIGGER_STATUSVALUETIMESTAMP ? static_cast<data_change_trigger>(number)
                                                                             : data_change_trigger::status_value;
    // With such a deadband open62541 reports every change, so duraq applies none either.
    if (given->deadbandType != UA_DEADBANDTYPE_ABSOLUTE || !(given->deadbandValue > 0)) return {trigger};
    return {trigger, deadband_type::absolute, std::min(given->deadbandValue, std::numeric_limits<double>::max())};
}

/// Loads the filter as open62541 revised it. A kept data item has no encoded filter.
inline void load_filter(codec& values, const item_settings& settings, UA_ExtensionObject& filter) {
    const std::string& bytes = settings.host_data.empty() ? settings.encoded_filter : settings.host_data;
    if (!bytes.empty()) values.load(bytes, &filter, UA_TYPES_EXTENSIONOBJECT, true);
}

/// Decodes the stored filter into `settings.filter`, for an item that becomes kept in an upgrade.
inline void take_filter_from_bytes(codec& values, item_record& item) {
    if (item.kind() != queue_kind::data || item.settings.encoded_filter.empty()) return;
    owned<UA_ExtensionObject, UA_TYPES_EXTENSIONOBJECT> filter;
    load_filter(values, item.settings, filter);
    item.settings.filter = filter_in(filter);
    item.settings.encoded_filter.clear();
    item.settings.host_data.clear();
}

/// Makes a filter without a deadband for a recording's sampler, since the recording applies the deadband itself.
inline void set_trigger(UA_ExtensionObject& filter, data_change_trigger trigger) {
    UA_DataChangeFilter wanted{};
    wanted.trigger = static_cast<UA_DataChangeTrigger>(trigger);
    UA_ExtensionObject_clear(&filter);
    check(UA_ExtensionObject_setValueCopy(&filter, &wanted, &UA_TYPES[UA_TYPES_DATACHANGEFILTER]), "copy a filter");
}

} // namespace duraq::open62541::detail
