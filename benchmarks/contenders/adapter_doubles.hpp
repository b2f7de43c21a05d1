#pragma once

#include <duraq/open62541/detail/stored_types.hpp>
#include <duraq/queue/data_value.hpp>
#include <duraq/serializer/native.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace bench {

/// Doubles as the open62541 adapter queues them, so that measuring their size needs no open62541.
struct adapter_doubles {
    using type = duraq::open62541::detail::encoded_value;
    using serializer = duraq::open62541::detail::binary_serializer;

    /// In OPC UA Binary: a DataValue that has only a value, and a Variant that holds one Double.
    static constexpr std::string_view prefix = "\x01\x0b";

    [[nodiscard]] static type value_for(double reading) {
        type value{std::string{prefix}};
        duraq::native_serializer::save(reading, value.bytes);
        return value;
    }

    [[nodiscard]] static double reading_of(std::uint32_t /*queue*/, const duraq::data_value<type>& found) {
        const std::string_view bytes = found.value.bytes;
        if (!bytes.starts_with(prefix)) throw std::runtime_error{"a stored value is no Double"};
        double reading = 0;
        duraq::native_serializer::load(bytes.substr(prefix.size()), reading);
        return reading;
    }
};

} // namespace bench
