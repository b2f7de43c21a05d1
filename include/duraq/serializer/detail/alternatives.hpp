#pragma once

#include <duraq/core/detail/bytes.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

// What the serializers share for std::optional and std::variant.
namespace duraq::detail {

template <class T>
inline constexpr bool is_std_optional = false;
template <class T>
inline constexpr bool is_std_optional<std::optional<T>> = true;

template <class T>
inline constexpr bool is_std_variant = false;
template <class... Types>
inline constexpr bool is_std_variant<std::variant<Types...>> = true;

/// Gives the variant a new value of the alternative at a stored index, and calls `load` with that value.
template <class... Types, class Load>
void load_alternative(std::variant<Types...>& value, std::uint64_t index, const Load& load) {
    if (index >= sizeof...(Types)) malformed("the variant has no such alternative");
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        ((Index == index ? load(value.template emplace<Index>()) : void()), ...);
    }(std::index_sequence_for<Types...>{});
}

} // namespace duraq::detail
