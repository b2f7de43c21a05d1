#pragma once

#include "escaping.hpp"

#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include <fmt/format.h>

namespace tool {

/// A value as `dump` shows it. In CSV, an array or a structure is one cell of JSON.
struct cell {
    enum class kind : std::uint8_t { null, number, text, json };

    kind what = kind::null;
    std::string content{};

    template <class Number>
        requires std::is_arithmetic_v<Number>
    static cell number(Number value) {
        bool is_finite = true;
        if constexpr (std::floating_point<Number>) is_finite = std::isfinite(value);
        return {is_finite ? kind::number : kind::text, fmt::format("{}", value)};
    }

    static cell text(std::string_view value) { return {kind::text, std::string{value}}; }

    static cell bytes(std::string_view value) {
        std::string digits = "0x";
        for (const char byte : value) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
        return text(digits);
    }

    static cell list(std::span<const cell> elements) {
        std::string joined = "[";
        for (const cell& element : elements) joined.append(joined.size() == 1 ? "" : ",").append(element.json());
        return {kind::json, joined + ']'};
    }

    [[nodiscard]] std::string json() const {
        if (what == kind::null) return "null";
        return what == kind::text ? json_string(content) : content;
    }

    [[nodiscard]] std::string csv() const {
        if (what == kind::text) return csv_string(content);
        if (what != kind::json) return content;
        // JSON has semicolons only in strings. An escaped semicolon starts no spreadsheet cell, so needs no apostrophe.
        std::string safe;
        for (const char letter : content) safe += letter == ';' ? "\\u003b" : std::string{letter};
        return csv_cell(safe);
    }
};

} // namespace tool
