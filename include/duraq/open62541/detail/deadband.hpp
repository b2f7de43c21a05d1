#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/subscription/filter.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

// An absolute deadband on DataValues in the OPC UA binary encoding (OPC 10000-6, 5.2.2.16 and 5.2.2.17).
namespace duraq::open62541::detail {

/// Each reader must be at the start of `count` numbers. Later bytes, such as an array's dimensions, are not compared.
template <class Number, std::unsigned_integral Bits>
[[nodiscard]] bool numbers_differ(duraq::detail::byte_reader& last, duraq::detail::byte_reader& next, std::size_t count,
                                  double band) {
    for (; count > 0; --count) {
        if (duraq::detail::differs_by_more(std::bit_cast<Number>(last.little<Bits>()),
                                           std::bit_cast<Number>(next.little<Bits>()), band))
            return true;
    }
    return false;
}

/// Also true if the two values differ in type or count, or are not numbers.
[[nodiscard]] inline bool leaves_deadband(std::string_view last_bytes, std::string_view next_bytes, double band) {
    constexpr unsigned has_value = 1;
    constexpr unsigned is_array = 0x80;
    constexpr unsigned type_bits = 0x3F;
    if (last_bytes.size() < 2 || next_bytes.size() < 2) return true;
    duraq::detail::byte_reader last{last_bytes};
    duraq::detail::byte_reader next{next_bytes};
    if ((unsigned{last.little<std::uint8_t>()} & next.little<std::uint8_t>() & has_value) == 0) return true;
    const unsigned form = last.little<std::uint8_t>();
    if (form != next.little<std::uint8_t>()) return true;
    std::uint32_t count = 1;
    if ((form & is_array) != 0) {
        count = last.little<std::uint32_t>();
        if (count != next.little<std::uint32_t>()) return true;
        // A null array has the length -1.
        if (count > INT32_MAX) return false;
    }
    switch (form & type_bits) {
    case 2: return numbers_differ<std::int8_t, std::uint8_t>(last, next, count, band);
    case 3: return numbers_differ<std::uint8_t, std::uint8_t>(last, next, count, band);
    case 4: return numbers_differ<std::int16_t, std::uint16_t>(last, next, count, band);
    case 5: return numbers_differ<std::uint16_t, std::uint16_t>(last, next, count, band);
    case 6: return numbers_differ<std::int32_t, std::uint32_t>(last, next, count, band);
    case 7: return numbers_differ<std::uint32_t, std::uint32_t>(last, next, count, band);
    case 8: return numbers_differ<std::int64_t, std::uint64_t>(last, next, count, band);
    case 9: return numbers_differ<std::uint64_t, std::uint64_t>(last, next, count, band);
    case 10: return numbers_differ<float, std::uint32_t>(last, next, count, band);
    case 11: return numbers_differ<double, std::uint64_t>(last, next, count, band);
    default: return true;
    }
}

} // namespace duraq::open62541::detail
