#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/serializer/detail/alternatives.hpp>
#include <duraq/serializer/stored_name.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace duraq {
namespace detail {

template <class T>
concept scalar = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && !std::same_as<T, long double> && sizeof(T) <= 8;

/// The unsigned integer of a scalar's size.
template <scalar T>
using bits_of = std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                                   std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

template <scalar T>
[[nodiscard]] T from_bits(bits_of<T> bits) noexcept {
    if constexpr (std::same_as<T, bool>) {
        return bits != 0;
    } else {
        return std::bit_cast<T>(bits);
    }
}

template <class T>
inline constexpr bool is_native = scalar<T> || std::same_as<T, std::string> || std::same_as<T, std::monostate>;
template <class T>
inline constexpr bool is_native<std::vector<T>> = is_native<T>;
template <class T>
inline constexpr bool is_native<std::optional<T>> = is_native<T>;
template <class... Types>
inline constexpr bool is_native<std::variant<Types...>> = (is_native<Types> && ...); // NOLINT(misc-redundant-*)

template <class T>
concept native_value = is_native<T>;

} // namespace detail

/// Numbers, enumerations, std::string (text or opaque bytes) and std::monostate, and std::vector, std::optional and
/// std::variant of any of these. The bytes are the same on every machine.
struct native_serializer {
    [[nodiscard]] static std::string name() { return "native"; }

    template <detail::native_value T>
    static void save(const T& value, std::string& out) {
        if constexpr (detail::scalar<T>) {
            detail::put_little(out, std::bit_cast<detail::bits_of<T>>(value));
        } else if constexpr (std::same_as<T, std::string>) {
            out += value;
        } else if constexpr (detail::is_std_optional<T>) {
            detail::put_varint(out, value.has_value() ? 1 : 0);
            if (value) save(*value, out);
        } else if constexpr (detail::is_std_variant<T>) {
            detail::put_varint(out, value.index());
            std::visit([&](const auto& held) { save(held, out); }, value);
        } else if constexpr (detail::is_vector<T>) {
            for (const auto& element : value) save_element<typename T::value_type>(element, out);
        }
    }

    template <detail::native_value T>
    static void load(std::string_view bytes, T& value) {
        detail::byte_reader in{bytes};
        if constexpr (detail::scalar<T>) {
            value = load_element<T>(in);
            in.expect_end();
        } else if constexpr (std::same_as<T, std::string>) {
            value = bytes;
        } else if constexpr (std::same_as<T, std::monostate>) {
            in.expect_end();
        } else if constexpr (detail::is_std_optional<T>) {
            value.reset();
            if (in.flag()) load(in.rest(), value.emplace());
            in.expect_end();
        } else if constexpr (detail::is_std_variant<T>) {
            detail::load_alternative(value, in.varint(), [&](auto& held) { load(in.rest(), held); });
        } else {
            using element = typename T::value_type;
            if constexpr (detail::scalar<element>) value.reserve(bytes.size() / sizeof(element));
            while (!in.empty()) value.push_back(load_element<element>(in));
        }
    }

private:
    // Only a vector's elements need a length: any other value ends with its bytes.
    template <class T>
    static void save_element(const T& element, std::string& out) {
        if constexpr (detail::scalar<T>) {
            save(element, out);
        } else {
            std::string nested;
            save(element, nested);
            detail::put_sized(out, nested);
        }
    }

    template <class T>
    static T load_element(detail::byte_reader& in) {
        if constexpr (detail::scalar<T>) {
            return detail::from_bits<T>(in.little<detail::bits_of<T>>());
        } else {
            T element;
            load(in.sized(), element);
            return element;
        }
    }
};

} // namespace duraq
