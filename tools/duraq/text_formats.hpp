#pragma once

#include "opcua_values.hpp"

#include <duraq/maintenance/store_reader.hpp>

#include <cmath>
#include <string>
#include <string_view>
#include <variant>

#include <fmt/format.h>

// Stored text came from clients, so every form here keeps it text.
namespace tool {

/// Control characters and bytes that are not UTF-8 become \xNN, and a backslash is doubled so that this can be undone.
inline std::string escaped(std::string_view text) {
    std::string doubled;
    for (const char letter : text) doubled.append(letter == '\\' ? 2 : 1, letter);
    return duraq::printable(doubled);
}

/// What escaped() writes as \xNN becomes \u00NN.
inline std::string json_string(std::string_view text) {
    std::string result = "\"";
    bool in_escape = false;
    for (const char letter : escaped(text)) {
        if (letter == '"') result += '\\';
        result += in_escape && letter == 'x' ? "u00" : std::string{letter};
        in_escape = !in_escape && letter == '\\';
    }
    return result + '"';
}

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe. So does such text after a
/// semicolon, where spreadsheets in much of Europe start a new cell whatever the quotes say.
inline std::string csv_cell(std::string_view safe) {
    std::string result = "\"";
    for (std::size_t index = 0; index < safe.size(); ++index) {
        const bool starts_cell = index == 0 || safe[index - 1] == ';';
        const std::size_t first = starts_cell ? safe.find_first_not_of(" \"", index) : std::string::npos;
        if (first != std::string::npos && std::string_view{"=+-@'"}.find(safe[first]) != std::string_view::npos)
            result += '\'';
        result.append(safe[index] == '"' ? 2 : 1, safe[index]);
    }
    return result + '"';
}

inline std::string csv_string(std::string_view text) {
    return csv_cell(escaped(text));
}

inline std::string content_text(const content& any, bool json) {
    const auto text = [json]<class T>(const T& value) -> std::string {
        if constexpr (std::same_as<T, std::monostate>) {
            return json ? "null" : "";
        } else if constexpr (std::same_as<T, std::string>) {
            return json ? json_string(value) : csv_string(value);
        } else if constexpr (std::same_as<T, std::vector<std::byte>>) {
            std::string digits = "\"0x";
            for (const std::byte byte : value) digits += fmt::format("{:02x}", std::to_integer<unsigned>(byte));
            return digits + '"';
        } else if constexpr (std::floating_point<T>) {
            if (std::isfinite(value)) return fmt::format("{}", value);
            return json ? json_string(fmt::format("{}", value)) : csv_string(fmt::format("{}", value));
        } else {
            return fmt::format("{}", value);
        }
    };
    return std::visit(text, any);
}

/// `type` is that of the value's queue. An event's fields are a JSON array, in CSV too.
inline std::string value_text(const content& value, std::string_view type, bool json) {
    const auto* bytes = std::get_if<std::vector<std::byte>>(&value);
    if (bytes != nullptr && type == opcua_value_type)
        return content_text(opcua_reader{*bytes}.data_value().value_or(value), json);
    const auto fields =
        bytes != nullptr && type == opcua_event_type ? opcua_reader{*bytes}.event_fields() : std::nullopt;
    if (!fields) return content_text(value, json);
    std::string list = "[";
    for (const content& field : *fields) list += (list.size() == 1 ? "" : ",") + content_text(field, true);
    list += ']';
    return json ? list : csv_cell(list);
}

/// OPC UA writes 0 for a time that is not set.
inline std::string time_text(duraq::ticks time, bool json) {
    if (time == 0) return json ? "null" : "";
    return json ? json_string(duraq::to_iso_string(time)) : duraq::to_iso_string(time);
}

inline constexpr std::string_view csv_heading = "source_time,server_time,status,after_gap,value";

inline std::string dump_line(const duraq::stored_value& stored, std::string_view type, bool json) {
    constexpr std::string_view json_line =
        R"({{"source_time":{},"server_time":{},"status":"0x{:08X}","after_gap":{},"value":{}}})";
    return fmt::format(fmt::runtime(json ? json_line : "{},{},0x{:08X},{},{}"), time_text(stored.source_time, json),
                       time_text(stored.server_time, json), stored.status, stored.after_gap,
                       value_text(stored.value, type, json));
}

} // namespace tool
