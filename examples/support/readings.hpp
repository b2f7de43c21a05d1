#pragma once

#include <duraq/core/printable.hpp>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <memory>

#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/format.h>

// Files with one sensor reading a line.
namespace examples {

inline constexpr std::size_t max_readings_file_bytes = std::size_t{256} << 20U;

namespace detail {

inline std::string_view trimmed(std::string_view text) {
    const std::size_t first = text.find_first_not_of(" \t");
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// Why the text is no reading, or null.
inline const char* parse_reading(std::string_view text, double& value) {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (failure == std::errc::result_out_of_range) return "is out of a double's range";
    if (failure != std::errc{}) return "is not a number";
    if (end == text.data() + text.size()) return std::isfinite(value) ? nullptr : "is not a finite number";
    if (*end == ',') return "has a comma; write one number a line, with a decimal point and no grouping";
    return "has more after the number; write one number a line, with no unit";
}

/// A heading starts with a word and holds no reading, so that a mistyped or missing first reading is not taken for one.
inline bool is_heading(std::string_view text) {
    std::string lower;
    for (const char letter : text) lower += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    for (const std::string_view missing : {"n/a", "na", "null", "none", "nan", "inf", "infinity"}) {
        if (lower == missing) return false;
    }
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    for (std::size_t point = 1; point + 1 < text.size(); ++point) {
        if (text[point] == '.' && is_digit(text[point - 1]) && is_digit(text[point + 1])) return false;
    }
    // A comment starts with "# ", and a spreadsheet's error with "#" alone.
    const std::size_t start = text.find_first_not_of("\"'[( ", text.starts_with("# ") ? 1 : 0);
    if (start == std::string_view::npos) return false;
    // Beyond ASCII: anything but the blocks that hold spaces, signs and wide digits.
    const auto first = static_cast<unsigned char>(text[start]);
    return std::isalpha(first) != 0 || (first >= 0xC3 && first != 0xE2 && first != 0xEF);
}

} // namespace detail

/// The text without its byte-order mark. It throws if that is the mark of UTF-16.
inline std::string_view utf8_text(std::string_view text, std::string_view name) {
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
        throw std::runtime_error{fmt::format("{}, line 1: the file is UTF-16; save it as UTF-8", name)};
    }
    return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

/// Removes the first line from `text`, and returns it without its ending.
inline std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    return line;
}

/// Accepts any line ending, a byte-order mark, blank lines and one heading. Anything else throws, with its line number.
inline std::vector<double> parse_readings(std::string_view text, std::string_view name) {
    text = utf8_text(text, name);
    std::vector<double> readings;
    bool first = true;
    for (std::size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = detail::trimmed(take_line(text));
        if (line.empty() || (std::exchange(first, false) && detail::is_heading(line))) continue;
        if (const char* cause = detail::parse_reading(line, readings.emplace_back())) {
            throw std::runtime_error{
                fmt::format("{}, line {}: '{}' {}", name, number, duraq::printable(line.substr(0, 60)), cause)};
        }
    }
    if (readings.empty()) throw std::runtime_error{fmt::format("{} holds no readings; write one number a line", name)};
    return readings;
}

inline std::string read_file(const std::string& path) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(path.c_str(), "rb"), std::fclose};
    std::string text;
    std::string piece(std::size_t{1} << 16U, '\0');
    while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
        text.append(piece, 0, std::fread(piece.data(), 1, piece.size(), file.get()));
        if (text.size() > max_readings_file_bytes)
            throw std::runtime_error{fmt::format("{} is over the limit of 256 MiB", path)};
    }
    if (!file || std::ferror(file.get()) != 0)
        throw std::system_error{errno, std::generic_category(), "cannot read " + path};
    return text;
}

inline std::vector<double> load_readings(const std::string& path) {
    return parse_readings(read_file(path), path);
}

} // namespace examples
