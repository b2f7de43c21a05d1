#pragma once

#include <duraq/core/detail/fmt.hpp>
#include <duraq/core/detail/platform/compiler.hpp>
#include <duraq/serializer/detail/alternatives.hpp>
#include <duraq/serializer/detail/portable_name.hpp>

#include <concepts>
#include <cstddef>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

namespace duraq {

/// The name under which a queue records a class or enumeration T. By default that is its C++ name, spelt
/// the same on every platform. Specialize it, and the type can be renamed or moved:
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
/// Release 0.1 named optionals and variants as the compiler does, which `AsOf01` selects.
template <class T, bool AsOf01 = false>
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
        return "vector<" + type_name<typename T::value_type, AsOf01>() + ">";
    } else if constexpr (!AsOf01 && std::same_as<T, std::monostate>) {
        return "monostate";
    } else if constexpr (!AsOf01 && is_std_optional<T>) {
        return "optional<" + type_name<typename T::value_type>() + ">";
    } else if constexpr (!AsOf01 && is_std_variant<T>) {
        std::string name = []<class... Types>(std::variant<Types...>*) {
            return (std::string{"variant<"} + ... + (type_name<Types>() + ","));
        }(static_cast<T*>(nullptr));
        name.back() = '>';
        return name;
    } else {
        return spelling::portable(demangled(typeid(T)), sizeof(long));
    }
}

} // namespace detail
} // namespace duraq
