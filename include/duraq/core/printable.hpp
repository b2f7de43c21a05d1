#pragma once

#include <duraq/core/detail/fmt.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace duraq {
namespace detail {

/// The length of the printable UTF-8 character that starts `text`, or 0.
[[nodiscard]] inline std::size_t printable_length(std::string_view text) noexcept {
    const unsigned lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
    if (lead < 0xC2 || lead > 0xF4) return 0;
    const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
    if (text.size() < length) return 0;
    unsigned point = lead & (0x7FU >> length);
    for (const char next : text.substr(1, length - 1)) {
        const unsigned bits = static_cast<unsigned char>(next);
        if ((bits & 0xC0U) != 0x80) return 0;
        point = (point << 6U) | (bits & 0x3FU);
    }
    const bool malformed = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000) || point > 0x10FFFF ||
                           (point >= 0xD800 && point < 0xE000);
    const bool steers_display =
        point < 0xA0 || (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
    return malformed || steers_display ? 0 : length;
}

} // namespace detail

/// Writes control characters and malformed UTF-8 as \xNN, so that foreign text cannot steer a log or a terminal.
[[nodiscard]] inline std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::size_t length = detail::printable_length(text);
        if (length == 0) {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
        } else {
            result += text.substr(0, length);
        }
        text.remove_prefix(length == 0 ? 1 : length);
    }
    return result;
}

} // namespace duraq
