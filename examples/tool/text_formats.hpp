#pragma once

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

/// Bytes that are not printable UTF-8 become \u00NN.
inline std::string json_string(std::string_view text) {
    std::string result = "\"";
    while (!text.empty()) {
        const std::size_t length = duraq::detail::printable_length(text);
        if (text.front() == '"' || text.front() == '\\') result += '\\';
        result += length == 0 ? fmt::format("\\u{:04x}", static_cast<unsigned char>(text.front()))
                              : std::string{text.substr(0, length)};
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result + '"';
}

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe.
inline std::string csv_string(std::string_view text) {
    const std::string safe = escaped(text);
    const std::size_t first = safe.find_first_not_of(' ');
    std::string result =
        first != std::string::npos && std::string_view{"=+-@'"}.find(safe[first]) != std::string_view::npos ? "\"'"
                                                                                                            : "\"";
    for (const char letter : safe) result.append(letter == '"' ? 2 : 1, letter);
    return result + '"';
}

inline std::string value_text(const duraq::stored_value& stored, bool json) {
    const auto text = [json]<class T>(const T& value) -> std::string {
        if constexpr (std::same_as<T, std::monostate>) {
            return json ? "null" : "";
        } else if constexpr (std::same_as<T, std::string>) {
            return json ? json_string(value) : csv_string(value);
        } else if constexpr (std::same_as<T, std::vector<std::byte>>) {
            std::string digits = "\"0x";
            for (const std::byte byte : value) digits += fmt::format("{:02x}", std::to_integer<unsigned>(byte));
            return digits + '"';
        } else if constexpr (std::same_as<T, double>) {
            if (std::isfinite(value)) return fmt::format("{}", value);
            return json ? json_string(fmt::format("{}", value)) : csv_string(fmt::format("{}", value));
        } else {
            return fmt::format("{}", value);
        }
    };
    return std::visit(text, stored.value);
}

/// OPC UA writes 0 for a time that is not set.
inline std::string time_text(duraq::ticks time, bool json) {
    if (time == 0) return json ? "null" : "";
    return json ? json_string(duraq::to_iso_string(time)) : duraq::to_iso_string(time);
}

inline constexpr std::string_view csv_heading = "source_time,server_time,status,after_gap,value";

inline std::string dump_line(const duraq::stored_value& stored, bool json) {
    constexpr std::string_view json_line =
        R"({{"source_time":{},"server_time":{},"status":"0x{:08X}","after_gap":{},"value":{}}})";
    return fmt::format(fmt::runtime(json ? json_line : "{},{},0x{:08X},{},{}"), time_text(stored.source_time, json),
                       time_text(stored.server_time, json), stored.status, stored.after_gap, value_text(stored, json));
}

} // namespace tool
