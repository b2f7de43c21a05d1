#pragma once

#include <duraq/core/detail/fmt.hpp>

#include <chrono>
#include <cstdint>
#include <ratio>
#include <string>

namespace duraq {

/// An OPC UA time (100 ns units since 1601-01-01 UTC), or a span in those units.
using ticks = std::int64_t;

inline constexpr ticks ticks_per_millisecond = 10'000;
inline constexpr ticks ticks_per_second = 10'000'000;

namespace detail {
inline constexpr std::int64_t seconds_from_1601_to_1970 = 11'644'473'600;
}

/// The system clock's time.
[[nodiscard]] inline ticks now() noexcept {
    using tick_span = std::chrono::duration<ticks, std::ratio<1, ticks_per_second>>;
    const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<tick_span>(since_1970).count() +
           (detail::seconds_from_1601_to_1970 * ticks_per_second);
}

/// ISO 8601 in UTC with every tick, such as 2024-05-01T12:00:00.0000000Z.
[[nodiscard]] inline std::string to_iso_string(ticks time) {
    namespace chrono = std::chrono;
    const bool borrows = time % ticks_per_second < 0;
    const ticks fraction = (time % ticks_per_second) + (borrows ? ticks_per_second : 0);
    const chrono::sys_seconds instant{
        chrono::seconds{(time / ticks_per_second) - (borrows ? 1 : 0) - detail::seconds_from_1601_to_1970}};
    const auto midnight = chrono::floor<chrono::days>(instant);
    const chrono::year_month_day date{midnight};
    const auto second = (instant - midnight).count();
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:07}Z", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), second / 3600,
                       second / 60 % 60, second % 60, fraction);
}

} // namespace duraq
