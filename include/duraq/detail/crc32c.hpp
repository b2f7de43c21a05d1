#pragma once

#include <duraq/detail/bytes.hpp>
#include <duraq/detail/os.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace duraq::detail {

inline constexpr std::array<std::uint32_t, 256> crc32c_table = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
        std::uint32_t crc = byte;
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0x82F63B78U : 0U);
        table[byte] = crc;
    }
    return table;
}();

[[nodiscard]] inline std::uint32_t crc32c_portable(std::uint32_t crc, std::string_view bytes) noexcept {
    crc = ~crc;
    for (const char byte : bytes) crc = (crc >> 8U) ^ crc32c_table[(crc ^ static_cast<unsigned char>(byte)) & 0xFFU];
    return ~crc;
}

#if defined(__x86_64__) || defined(__aarch64__)

// Assembly, since the intrinsics need compiler flags or else cannot be inlined.
template <std::unsigned_integral Word>
[[nodiscard]] std::uint32_t crc32c_step(std::uint32_t crc, const char* source) noexcept {
    const auto word = load_little<Word>(source);
    std::uint64_t state = crc; // NOLINT(misc-const-correctness): the instruction writes it
#if defined(__x86_64__)
    if constexpr (sizeof word == 8) __asm__ volatile("crc32q %1, %0" : "+r"(state) : "r"(word));
    if constexpr (sizeof word == 4) __asm__ volatile("crc32l %1, %k0" : "+r"(state) : "r"(word));
    if constexpr (sizeof word == 1) __asm__ volatile("crc32b %1, %k0" : "+r"(state) : "r"(word));
#else
    if constexpr (sizeof word == 8)
        __asm__ volatile(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
    if constexpr (sizeof word == 4)
        __asm__ volatile(".arch_extension crc\ncrc32cw %w0, %w0, %w1" : "+r"(state) : "r"(word));
    if constexpr (sizeof word == 1)
        __asm__ volatile(".arch_extension crc\ncrc32cb %w0, %w0, %w1" : "+r"(state) : "r"(word));
#endif
    return static_cast<std::uint32_t>(state);
}

// False until initialised, which only selects the portable path.
inline const bool has_crc32c_instructions = os::has_crc32c_instructions();

/// Continues `crc` over `bytes`. Start from 0.
[[nodiscard]] inline std::uint32_t crc32c(std::uint32_t crc, std::string_view bytes) noexcept {
    if (!has_crc32c_instructions) [[unlikely]] {
        return crc32c_portable(crc, bytes);
    }
    const char* next = bytes.data();
    std::size_t left = bytes.size();
    crc = ~crc;
    for (; left >= 8; left -= 8, next += 8) crc = crc32c_step<std::uint64_t>(crc, next);
    for (; left >= 4; left -= 4, next += 4) crc = crc32c_step<std::uint32_t>(crc, next);
    for (; left > 0; --left, ++next) crc = crc32c_step<std::uint8_t>(crc, next);
    return ~crc;
}

#else

[[nodiscard]] inline std::uint32_t crc32c(std::uint32_t crc, std::string_view bytes) noexcept {
    return crc32c_portable(crc, bytes);
}

#endif

} // namespace duraq::detail
