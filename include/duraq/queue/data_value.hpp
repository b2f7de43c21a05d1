#pragma once

#include <duraq/core/status.hpp>
#include <duraq/core/time.hpp>

#include <concepts>
#include <string>
#include <utility>

namespace duraq {

/// One sample of a monitored item.
template <class T>
struct data_value {
    T value{};
    status_code status = status::good;
    ticks source_time = 0;
    ticks server_time = 0;
    /// Opaque bytes, stored only by a queue with keep_diagnostics.
    std::string diagnostics{};

    /// Whether values were lost just before this one.
    [[nodiscard]] bool overflow() const noexcept { return status::has_overflow(status); }

    friend bool operator==(const data_value&, const data_value&) = default;
};

/// Specialize this for a stack's own DataValue class, and `data_queue<DataValue>` takes and returns that class:
///
///     using payload_type = ...;  // what the serializer stores
///     static duraq::data_value<payload_type> to_data_value(const DataValue&);
///     static DataValue from_data_value(duraq::data_value<payload_type>&&);
template <class T>
struct data_value_traits {};

} // namespace duraq
