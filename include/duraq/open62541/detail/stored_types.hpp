#pragma once

#include <duraq/open62541/detail/deadband.hpp>
#include <duraq/serializer/stored_name.hpp>
#include <duraq/subscription/detail/opcua_names.hpp>

#include <concepts>
#include <string>
#include <string_view>

// What the adapter queues. The names are part of the stored format: no other program takes these bytes for its own.
namespace duraq::open62541::detail {

/// A DataValue without its status and times, in the OPC UA binary encoding.
struct encoded_value {
    std::string bytes;

    /// For the filters of recordings and kept items.
    [[nodiscard]] bool differs_by_more(const encoded_value& next, double band) const {
        return bytes != next.bytes && (band == 0 || leaves_deadband(bytes, next.bytes, band));
    }

    friend bool operator==(const encoded_value&, const encoded_value&) = default;
};

/// An EventFieldList, in the OPC UA binary encoding.
struct encoded_event {
    std::string bytes;
};

template <class T>
concept encoded = std::same_as<T, encoded_value> || std::same_as<T, encoded_event>;

struct binary_serializer {
    [[nodiscard]] static std::string name() { return std::string{duraq::detail::opcua::serializer}; }
    static void save(const encoded auto& value, std::string& out) { out += value.bytes; }
    static void load(std::string_view bytes, encoded auto& value) { value.bytes.clear(), value.bytes.append(bytes); }
};

} // namespace duraq::open62541::detail

template <>
inline constexpr std::string_view duraq::stored_name<duraq::open62541::detail::encoded_value> =
    duraq::detail::opcua::value_type;
template <>
inline constexpr std::string_view duraq::stored_name<duraq::open62541::detail::encoded_event> =
    duraq::detail::opcua::event_type;
