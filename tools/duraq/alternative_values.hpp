#pragma once

#include "cell.hpp"

#include <duraq/serializer/native.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// Shows a std::optional or a std::variant of the shipped serializers, by the name that its queue stores for the type.
namespace tool::alternatives {

/// The types between the outer brackets of a name such as `variant<bool,vector<int8>>`.
inline std::vector<std::string_view> arguments_of(std::string_view type) {
    std::vector<std::string_view> found;
    std::size_t start = type.find('<') + 1;
    int depth = 0;
    for (std::size_t index = start; index < type.size(); ++index) {
        if (depth == 0 && (type[index] == ',' || type[index] == '>'))
            found.push_back(type.substr(start, index - start)), start = index + 1;
        depth += static_cast<int>(type[index] == '<') - static_cast<int>(type[index] == '>');
    }
    return found;
}

/// Reads a number if `type` names one of the template's types.
template <class Number, class... Others>
std::optional<cell> number(std::string_view type, duraq::detail::byte_reader& in) {
    if (type == duraq::detail::type_name<Number>())
        return cell::number(duraq::detail::from_bits<Number>(in.little<duraq::detail::bits_of<Number>>()));
    if constexpr (sizeof...(Others) != 0) return number<Others...>(type, in);
    return std::nullopt;
}

inline std::optional<cell> any_number(std::string_view type, duraq::detail::byte_reader& in) {
    return number<bool, float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                  std::uint16_t, std::uint32_t, std::uint64_t>(type, in);
}

/// Throws if the bytes are malformed, or hold a type that only its own program knows.
inline cell value(std::string_view type, std::string_view bytes, int depth = 0) { // NOLINT(misc-no-recursion)
    if (depth > 16) duraq::detail::malformed("a type is nested too deeply");
    if (type == "string") return cell::text(bytes);
    duraq::detail::byte_reader in{bytes};
    const std::vector<std::string_view> inner = arguments_of(type);
    const auto argument = [&](std::size_t index) {
        if (index >= inner.size()) duraq::detail::malformed("a type has no such alternative");
        return inner[index];
    };
    if (type.starts_with("variant<")) {
        const std::string_view held = argument(in.varint<std::uint8_t>());
        return value(held, in.rest(), depth + 1);
    }
    if (type.starts_with("vector<")) {
        std::vector<cell> elements;
        while (!in.empty()) {
            const auto element = any_number(argument(0), in);
            elements.push_back(element ? *element : value(argument(0), in.sized(), depth + 1));
        }
        return cell::list(elements);
    }
    const bool is_optional = type.starts_with("optional<");
    if (is_optional && in.flag()) return value(argument(0), in.rest(), depth + 1);
    const auto found = is_optional || type == "monostate" ? cell{} : any_number(type, in);
    if (!found) duraq::detail::malformed("a type is unknown");
    in.expect_end();
    return *found;
}

[[nodiscard]] inline bool is_one(std::string_view type) noexcept {
    return type.starts_with("optional<") || type.starts_with("variant<");
}

} // namespace tool::alternatives
