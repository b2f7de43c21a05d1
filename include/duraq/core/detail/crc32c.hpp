#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/detail/platform/machine.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace duraq::detail {

/// The state after one more zero bit.
[[nodiscard]] constexpr std::uint32_t crc32c_shift(std::uint32_t state) noexcept {
    return (state >> 1U) ^ ((state & 1U) != 0 ? 0x82F63B78U : 0U);
}

inline constexpr std::array<std::uint32_t, 256> crc32c_table = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
        std::uint32_t crc = byte;
        for (int bit = 0; bit < 8; ++bit) crc = crc32c_shift(crc);
        table[byte] = crc;
    }
    return table;
}();

[[nodiscard]] inline std::uint32_t crc32c_portable(std::uint32_t crc, std::string_view bytes) noexcept {
    crc = ~crc;
    for (const char byte : bytes) crc = (crc >> 8U) ^ crc32c_table[(crc ^ static_cast<unsigned char>(byte)) & 0xFFU];
    return ~crc;
}

#ifdef DURAQ_HAS_CRC32C_STEP

/// Takes the low 0 to 7 bytes of `word` without a branch, since leading zeros leave a state of zero as it is.
[[nodiscard]] inline std::uint64_t crc32c_part(std::uint64_t state, std::uint64_t word, std::size_t bytes) noexcept {
    const std::size_t bits = 8 * bytes;
    const std::uint64_t rest = state >> bits;
    // Two shifts, since one of 64 bits is undefined.
    return rest ^ crc32c_step(0, (word ^ state) << 1U << (63 ^ bits));
}

/// Three lanes of this length hide the instruction's latency, and three such rounds fill a page.
inline constexpr std::size_t crc32c_lane_bytes = 448;

/// What each bit of a state becomes over a lane of zeros, summed for each of its eight hexadecimal digits.
inline constexpr auto crc32c_lane_table = [] {
    std::array<std::array<std::uint32_t, 16>, 8> table{};
    std::uint32_t moved = 1U << 31U;
    for (std::size_t byte = 0; byte < crc32c_lane_bytes; ++byte) moved = (moved >> 8U) ^ crc32c_table[moved & 0xFFU];
    for (unsigned bit = 32; bit-- > 0; moved = crc32c_shift(moved)) {
        for (unsigned digit = 0; digit < 16; ++digit) table[bit / 4][digit] ^= ((digit >> (bit % 4)) & 1U) * moved;
    }
    return table;
}();

[[nodiscard]] inline std::uint64_t crc32c_skip_lane(std::uint64_t state) noexcept {
    std::uint32_t moved = 0;
    for (unsigned digit = 0; digit < 8; ++digit) moved ^= crc32c_lane_table[digit][(state >> (4 * digit)) & 0xFU];
    return moved;
}

[[nodiscard]] inline std::uint64_t crc32c_three_lanes(std::uint64_t first, const char* next) noexcept {
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    for (const char* end = next + crc32c_lane_bytes; next != end; next += 8) {
        first = crc32c_step(first, load_little<std::uint64_t>(next));
        second = crc32c_step(second, load_little<std::uint64_t>(next + crc32c_lane_bytes));
        third = crc32c_step(third, load_little<std::uint64_t>(next + (2 * crc32c_lane_bytes)));
    }
    return crc32c_skip_lane(crc32c_skip_lane(first) ^ second) ^ third;
}

// False until initialised, which only selects the portable path.
inline const bool has_crc32c_instructions = os::has_crc32c_instructions();

[[nodiscard]] DURAQ_NOINLINE inline std::uint32_t crc32c_any(std::uint32_t crc, std::string_view bytes) noexcept {
    if (!has_crc32c_instructions) return crc32c_portable(crc, bytes);
    const char* next = bytes.data();
    std::size_t left = bytes.size();
    std::uint64_t state = std::uint32_t{~crc};
    for (constexpr std::size_t round = 3 * crc32c_lane_bytes; left >= round; left -= round, next += round)
        state = crc32c_three_lanes(state, next);
    for (; left >= 8; left -= 8, next += 8) state = crc32c_step(state, load_little<std::uint64_t>(next));
    return ~static_cast<std::uint32_t>(crc32c_part(state, load_little<std::uint64_t>(next), left));
}

/// As crc32c(), but it reads, and ignores, up to 8 bytes after `bytes`.
[[nodiscard]] DURAQ_ALWAYS_INLINE inline std::uint32_t crc32c_padded(std::uint32_t crc,
                                                                     std::string_view bytes) noexcept {
    if (!has_crc32c_instructions || bytes.size() >= 16) [[unlikely]]
        return crc32c_any(crc, bytes);
    std::uint64_t state = std::uint32_t{~crc};
    const char* next = bytes.data();
    if (bytes.size() >= 8) [[likely]] {
        state = crc32c_step(state, load_little<std::uint64_t>(next));
        next += 8;
    }
    return ~static_cast<std::uint32_t>(crc32c_part(state, load_little<std::uint64_t>(next), bytes.size() % 8));
}

#else

[[nodiscard]] inline std::uint32_t crc32c_padded(std::uint32_t crc, std::string_view bytes) noexcept {
    return crc32c_portable(crc, bytes);
}

#endif

/// Continues `crc` over `bytes`. Start from 0.
[[nodiscard]] DURAQ_NOINLINE inline std::uint32_t crc32c(std::uint32_t crc, std::string_view bytes) noexcept {
    const std::size_t padded = bytes.size() - std::min<std::size_t>(bytes.size(), 8);
    if (padded != 0) crc = crc32c_padded(crc, bytes.substr(0, padded));
    std::array<char, 16> last{};
    return crc32c_padded(crc, {last.data(), bytes.copy(last.data(), 8, padded)});
}

} // namespace duraq::detail
