#pragma once

#include <duraq/core/detail/fmt.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace duraq {
namespace detail {

struct character {
    /// In bytes. 0 if they are not UTF-8.
    std::size_t length = 0;
    unsigned point = 0;

    /// False also for those that break a line or turn the direction of writing.
    [[nodiscard]] bool is_printable() const noexcept {
        const bool steers_display = point < 0x20 || (point >= 0x7F && point < 0xA0) ||
                                    (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
        return length != 0 && !steers_display;
    }
};

/// `text` must not be empty.
[[nodiscard]] inline character first_character(std::string_view text) noexcept {
    const unsigned lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) return {1, lead};
    if (lead < 0xC2 || lead > 0xF4) return {};
    const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
    if (text.size() < length) return {};
    unsigned point = lead & (0x7FU >> length);
    for (const char next : text.substr(1, length - 1)) {
        const unsigned bits = static_cast<unsigned char>(next);
        if ((bits & 0xC0U) != 0x80) return {};
        point = (point << 6U) | (bits & 0x3FU);
    }
    const bool malformed = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000) || point > 0x10FFFF ||
                           (point >= 0xD800 && point < 0xE000);
    return malformed ? character{} : character{length, point};
}

/// The length of the printable UTF-8 character that starts `text`, or 0.
[[nodiscard]] inline std::size_t printable_length(std::string_view text) noexcept {
    const character first = first_character(text);
    return first.is_printable() ? first.length : 0;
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
