#pragma once

#include <duraq/serializer/detail/alternatives.hpp>
#include <duraq/serializer/detail/boost_archives.hpp>

#include <concepts>
#include <cstdint>
#include <variant>

// Boost 1.74 cannot serialize std::optional or std::variant. Boost finds these functions through our archives'
// namespace. Each takes a plain T&, so that a function for std::optional<T>& or std::variant<T...>& is preferred:
// a program that has its own, or that of a later Boost, keeps its bytes.
namespace duraq::detail {

template <class Archive>
concept boost_archive = std::same_as<Archive, boost_writer> || std::same_as<Archive, boost_reader>;

template <class Archive, class T>
    requires boost_archive<Archive> && is_std_optional<T>
void serialize(Archive& archive, T& value, unsigned version) {
    std::uint8_t present = value.has_value() ? 1 : 0;
    archive & present;
    if constexpr (std::same_as<Archive, boost_reader>) {
        if (present > 1) malformed("an optional is neither empty nor set");
        value.reset();
        if (present != 0) value.emplace();
    }
    if (!value) return;
    // Unused, but Boost's own layout for an optional has it.
    boost::serialization::item_version_type item_version{0};
    if (version == 0) archive & item_version;
    auto& held = *value;
    archive & held;
}

template <class Archive, class T>
    requires boost_archive<Archive> && is_std_variant<T>
void serialize(Archive& archive, T& value, unsigned /*version*/) {
    auto index = static_cast<int>(value.index());
    archive & index;
    const auto held = [&](auto& alternative) { archive & alternative; };
    if constexpr (std::same_as<Archive, boost_reader>) {
        load_alternative(value, static_cast<std::uint64_t>(index), held);
    } else {
        std::visit(held, value);
    }
}

template <class Archive, class T>
    requires boost_archive<Archive> && std::same_as<T, std::monostate>
void serialize(Archive& /*archive*/, T& /*value*/, unsigned /*version*/) {}

} // namespace duraq::detail
