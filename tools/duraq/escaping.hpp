#pragma once

#include <duraq/core/printable.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <fmt/format.h>

// Stored text came from clients, so these functions stop terminals and spreadsheets from acting on it.
namespace tool {

/// Control characters and bytes that are not UTF-8 become \xNN, and a backslash is doubled so that this can be undone.
inline std::string escaped(std::string_view text) {
    std::string doubled;
    for (const char letter : text) doubled.append(letter == '\\' ? 2 : 1, letter);
    return duraq::printable(doubled);
}

/// A character that is not printable becomes \uNNNN, and a byte that is not UTF-8 becomes \u00NN.
inline std::string json_string(std::string_view text) {
    std::string result = "\"";
    while (!text.empty()) {
        const duraq::detail::character next = duraq::detail::first_character(text);
        if (next.point == '"' || next.point == '\\') result += '\\';
        if (next.is_printable()) {
            result += text.substr(0, next.length);
        } else {
            result +=
                fmt::format("\\u{:04x}", next.length != 0 ? next.point : static_cast<unsigned char>(text.front()));
        }
        text.remove_prefix(std::max<std::size_t>(next.length, 1));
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

} // namespace tool
