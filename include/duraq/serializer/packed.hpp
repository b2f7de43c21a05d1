#pragma once

#include <duraq/serializer/native.hpp>

#include <bit>
#include <cstdint>
#include <string>

namespace duraq {

/// As native_serializer, but a number is stored as the difference of its bits from its predecessor's.
/// That is lossless, also for NaN payloads and negative zero.
struct packed_serializer : native_serializer {
    [[nodiscard]] static std::string name() { return "packed"; }

    template <detail::scalar T>
    [[nodiscard]] static std::uint64_t pack(const T& value) noexcept {
        if constexpr (std::signed_integral<T>) {
            // Sign-extended, so that crossing zero is a small step.
            return static_cast<std::uint64_t>(std::int64_t{value});
        } else {
            return std::bit_cast<detail::bits_of<T>>(value);
        }
    }

    template <detail::scalar T>
    static void unpack(std::uint64_t word, T& value) noexcept {
        value = detail::from_bits<T>(static_cast<detail::bits_of<T>>(word));
    }
};

} // namespace duraq
