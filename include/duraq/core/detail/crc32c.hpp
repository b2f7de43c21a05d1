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
    // Two shifts, since a single shift by 64 bits is undefined.
    return rest ^ crc32c_step(0, (word ^ state) << 1U << (63 ^ bits));
}

// False during static initialisation. That is harmless: callers then take the portable path.
inline const bool has_crc32c_instructions = os::has_crc32c_instructions();

/// As crc32c(), but it reads, and ignores, up to 8 bytes after `bytes`.
[[nodiscard]] DURAQ_ALWAYS_INLINE inline std::uint32_t crc32c_padded(std::uint32_t crc,
                                                                     std::string_view bytes) noexcept {
    if (!has_crc32c_instructions) [[unlikely]]
        return crc32c_portable(crc, bytes);
    const char* next = bytes.data();
    std::size_t left = bytes.size();
    std::uint64_t state = std::uint32_t{~crc};
    for (; left >= 8; left -= 8, next += 8) state = crc32c_step(state, load_little<std::uint64_t>(next));
    return ~static_cast<std::uint32_t>(crc32c_part(state, load_little<std::uint64_t>(next), left));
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
