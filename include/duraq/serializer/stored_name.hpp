#pragma once

#include <duraq/core/detail/fmt.hpp>
#include <duraq/detail/platform/compiler.hpp>

#include <concepts>
#include <cstddef>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

namespace duraq {

/// The name under which a queue records a class or enumeration T. By default that is its C++ name.
/// Specialize it, and the type can be renamed or moved:
///
///     template <> inline constexpr std::string_view duraq::stored_name<alarm> = "plant.alarm";
template <class T>
inline constexpr std::string_view stored_name{};

namespace detail {

template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;

/// Built-in types are named by their layout, so that the name is the same on every machine.
template <class T>
[[nodiscard]] std::string type_name() {
    if constexpr (!stored_name<T>.empty()) {
        return std::string{stored_name<T>};
    } else if constexpr (std::same_as<T, bool>) {
        return "bool";
    } else if constexpr (std::same_as<T, char>) {
        return "char";
    } else if constexpr (std::same_as<T, std::byte>) {
        return "byte";
    } else if constexpr (std::floating_point<T>) {
        return fmt::format("float{}", 8 * sizeof(T));
    } else if constexpr (std::integral<T>) {
        return fmt::format("{}int{}", std::is_signed_v<T> ? "" : "u", 8 * sizeof(T));
    } else if constexpr (std::same_as<T, std::string>) {
        return "string";
    } else if constexpr (is_vector<T>) {
        return "vector<" + type_name<typename T::value_type>() + ">";
    } else {
        return demangled(typeid(T));
    }
}

} // namespace detail
} // namespace duraq
