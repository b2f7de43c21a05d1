#pragma once

#include <duraq/core/status.hpp>
#include <duraq/queue/data_value.hpp>
#include <duraq/serializer/stored_name.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <vector>

// OPC 10000-4, 7.22.2.
namespace duraq {

enum class data_change_trigger : std::uint8_t {
    status,
    status_value,
    status_value_timestamp,
    /// Not in the specification: for a host that filters for itself.
    every_sample,
};

enum class deadband_type : std::uint8_t { none, absolute, percent };

struct data_change_filter {
    data_change_trigger trigger = data_change_trigger::status_value;
    deadband_type deadband = deadband_type::none;
    double deadband_value = 0;
    /// The EURange, for a percent deadband.
    double range_low = 0;
    double range_high = 0;

    friend bool operator==(const data_change_filter&, const data_change_filter&) = default;
};

namespace detail {

/// A value that may hold numbers in a form of its own.
template <class T>
concept has_own_deadband = requires(const T& value) {
    { value.differs_by_more(value, 0.0) } -> std::same_as<bool>;
};

template <class T>
inline constexpr bool is_numeric = (std::is_arithmetic_v<T> && !std::same_as<T, bool>) || has_own_deadband<T>;
template <class T>
inline constexpr bool is_numeric<std::vector<T>> = is_numeric<T>;

template <class T>
[[nodiscard]] bool differs_by_more(const T& last, const T& next, double band) {
    if constexpr (has_own_deadband<T>) {
        return last.differs_by_more(next, band);
    } else if constexpr (is_vector<T>) {
        using element = typename T::value_type;
        return !std::ranges::equal(last, next, [band](const element& left, const element& right) {
            return !differs_by_more(left, right, band);
        });
    } else if constexpr (std::floating_point<T>) {
        if (std::isnan(last) || std::isnan(next)) return std::isnan(last) != std::isnan(next);
        return last != next && std::abs(static_cast<double>(next) - static_cast<double>(last)) > band;
    } else if constexpr (is_numeric<T>) {
        // In integers, since a double cannot tell large neighbours apart.
        const std::uint64_t distance =
            static_cast<std::uint64_t>(std::max(last, next)) - static_cast<std::uint64_t>(std::min(last, next));
        return band < 0x1p64 && distance > static_cast<std::uint64_t>(band);
    } else if constexpr (std::equality_comparable<T>) {
        return last != next;
    } else {
        return true;
    }
}

} // namespace detail

/// Good, or Bad_DeadbandFilterInvalid. A deadband needs numbers, or vectors of them.
template <class T>
[[nodiscard]] status_code check_filter(const data_change_filter& filter) noexcept {
    const double range = filter.range_high - filter.range_low;
    const bool usable = detail::is_numeric<T> && filter.deadband_value >= 0 && std::isfinite(filter.deadband_value);
    const bool valid = filter.deadband == deadband_type::none ||
                       (filter.deadband == deadband_type::absolute && usable) ||
                       (filter.deadband == deadband_type::percent && usable && filter.deadband_value <= 100 &&
                        range > 0 && std::isfinite(range));
    return valid && filter.trigger <= data_change_trigger::every_sample ? status::good
                                                                        : status::bad_deadband_filter_invalid;
}

/// Whether `next` is to be queued, given the value queued last. The filter must have passed check_filter().
template <class T>
[[nodiscard]] bool passes_filter(const data_change_filter& filter, const data_value<T>& last,
                                 const data_value<T>& next) {
    // These bits belong to one notification: setting one is a change, and clearing it again is not.
    const status_code last_status = last.status & ~(status::semantics_changed | status::structure_changed);
    if (filter.trigger == data_change_trigger::every_sample ||
        (last_status | status::overflow) != (next.status | status::overflow))
        return true;
    if (filter.trigger == data_change_trigger::status) return false;
    if (filter.deadband == deadband_type::none) {
        const bool newer =
            filter.trigger == data_change_trigger::status_value_timestamp && last.source_time != next.source_time;
        return newer || detail::differs_by_more(last.value, next.value, 0);
    }
    const bool absolute = filter.deadband == deadband_type::absolute;
    return detail::differs_by_more(last.value, next.value,
                                   absolute ? filter.deadband_value
                                            : filter.deadband_value * (filter.range_high - filter.range_low) / 100);
}

} // namespace duraq
