#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <typeinfo>

#include <intrin.h>

// What gnu.hpp defines, for Microsoft's compiler.
#define DURAQ_ALWAYS_INLINE
#define DURAQ_NOINLINE __declspec(noinline)
#define DURAQ_COLD __declspec(noinline)
#define DURAQ_NO_UNIQUE_ADDRESS [[msvc::no_unique_address]]
#define DURAQ_LOCKING(annotation)

#if !defined(DURAQ_ASSERTIONS) && defined(_DEBUG)
#define DURAQ_ASSERTIONS 1
#endif

namespace duraq::detail {

[[nodiscard]] constexpr std::uint64_t byte_swap(std::uint64_t word) noexcept {
    std::uint64_t swapped = 0;
    for (int bytes = 0; bytes < 8; ++bytes, word >>= 8U) swapped = (swapped << 8U) | (word & 0xFFU);
    return swapped;
}

[[nodiscard]] inline std::size_t highest_bit(std::uint64_t word) noexcept {
    return static_cast<std::size_t>(std::bit_width(word)) - 1;
}

inline void prefetch_for_writing(const void* /*address*/) noexcept {}

inline void pause_processor() noexcept {
#if defined(_M_X64) || defined(_M_IX86)
    _mm_pause();
#endif
}

#if defined(_M_X64) && !defined(__clang__)
#define DURAQ_HAS_CRC32C_STEP

[[nodiscard]] inline std::uint64_t crc32c_step(std::uint64_t state, std::uint64_t word) noexcept {
    return _mm_crc32_u64(state, word);
}
#endif

[[nodiscard]] inline std::string demangled(const std::type_info& type) {
    return type.name();
}

} // namespace duraq::detail
