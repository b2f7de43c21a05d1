#pragma once

#include "alternative_values.hpp"
#include "cell.hpp"
#include "opcua_values.hpp"

#include <duraq/maintenance/store_reader.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <fmt/format.h>

// One stored value, as CSV or JSON.
namespace tool {

using content = duraq::stored_value::content;
using namespace_table = std::span<const std::string>;

inline std::optional<std::string_view> bytes_of(const content& value) {
    const auto* bytes = std::get_if<std::vector<std::byte>>(&value);
    if (bytes == nullptr) return std::nullopt;
    return std::string_view{reinterpret_cast<const char*>(bytes->data()), bytes->size()};
}

/// Nothing unless `value` is an event of the adapter. `type` is the type name of the value's queue.
inline std::optional<std::vector<cell>> fields_of(const content& value, std::string_view type, namespace_table uris) {
    const auto bytes = bytes_of(value);
    return bytes && type == opcua_event_type ? opcua_decoder{*bytes, uris}.event_fields() : std::nullopt;
}

/// The type by which a queue's values are decoded. Another serializer has its own bytes for an optional or a variant.
inline std::string_view decoded_type(const duraq::queue_info& queue) {
    const bool is_shipped = queue.serializer == "packed" || queue.serializer == "native";
    return is_shipped || !alternatives::is_one(queue.value_type) ? queue.value_type : std::string_view{};
}

/// An event's fields are an array. What cannot be decoded stays bytes.
inline cell cell_of(const content& value, std::string_view type, namespace_table uris) {
    if (const auto fields = fields_of(value, type, uris)) return cell::list(*fields);
    if (const auto bytes = bytes_of(value)) {
        auto sample = type == opcua_value_type ? opcua_decoder{*bytes, uris}.sample() : std::nullopt;
        if (alternatives::is_one(type))
            duraq::detail::tolerate(duraq::errc::damaged, [&] { sample = alternatives::value(type, *bytes); });
        return sample ? *sample : cell::bytes(*bytes);
    }
    const auto plain = []<class T>(const T& known) {
        if constexpr (std::is_arithmetic_v<T>) {
            return cell::number(known);
        } else if constexpr (std::same_as<T, std::string>) {
            return cell::text(known);
        } else {
            return cell{};
        }
    };
    return std::visit(plain, value);
}

inline std::string value_text(const content& value, std::string_view type, bool json, namespace_table uris = {}) {
    const cell shown = cell_of(value, type, uris);
    return json ? shown.json() : shown.csv();
}

/// OPC UA writes 0 for a time that is not set.
inline std::string time_text(duraq::ticks time, bool json) {
    if (time == 0) return json ? "null" : "";
    return json ? json_string(duraq::to_iso_string(time)) : duraq::to_iso_string(time);
}

inline constexpr std::string_view csv_heading = "source_time,server_time,status,after_gap,value";

/// The columns of csv_heading, or the same members without braces.
inline std::string value_columns(const duraq::stored_value& stored, const cell& value, bool json) {
    constexpr std::string_view members =
        R"("source_time":{},"server_time":{},"status":"0x{:08X}","after_gap":{},"value":{})";
    return fmt::format(fmt::runtime(json ? members : "{},{},0x{:08X},{},{}"), time_text(stored.source_time, json),
                       time_text(stored.server_time, json), stored.status, stored.after_gap,
                       json ? value.json() : value.csv());
}

inline std::string dump_line(const duraq::stored_value& stored, std::string_view type, bool json,
                             namespace_table uris = {}) {
    const std::string columns = value_columns(stored, cell_of(stored.value, type, uris), json);
    return json ? fmt::format("{{{}}}", columns) : columns;
}

} // namespace tool
