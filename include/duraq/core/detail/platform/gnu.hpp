#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <typeinfo>

#include <cxxabi.h>

// What GCC and Clang offer beyond the standard. A port to another compiler defines the same in its compiler.hpp.
#define DURAQ_ALWAYS_INLINE [[gnu::always_inline]]
#define DURAQ_NOINLINE [[gnu::noinline]]
#define DURAQ_COLD [[gnu::cold, gnu::noinline]]
#define DURAQ_NO_UNIQUE_ADDRESS [[no_unique_address]]

#ifdef __clang__
/// For Clang's -Wthread-safety.
#define DURAQ_LOCKING(annotation) __attribute__((annotation))
#define DURAQ_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define DURAQ_LOCKING(annotation)
#define DURAQ_SANITIZED (__SANITIZE_ADDRESS__ || __SANITIZE_THREAD__)
#endif

#if !defined(DURAQ_ASSERTIONS) && !defined(NDEBUG) && (!defined(__OPTIMIZE__) || DURAQ_SANITIZED)
#define DURAQ_ASSERTIONS 1
#endif

namespace duraq::detail {

[[nodiscard]] constexpr std::uint64_t byte_swap(std::uint64_t word) noexcept {
    return __builtin_bswap64(word);
}

/// The number of the highest bit that is set. `word` must not be 0.
[[nodiscard]] DURAQ_ALWAYS_INLINE inline std::size_t highest_bit(std::uint64_t word) noexcept {
    return static_cast<unsigned>(__builtin_clzll(word)) ^ 63U;
}

DURAQ_ALWAYS_INLINE inline void prefetch_for_writing(const void* address) noexcept {
    __builtin_prefetch(address, 1);
}

/// Tells the processor that this thread is spinning.
inline void pause_processor() noexcept {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || (defined(__ARM_ARCH) && __ARM_ARCH >= 7)
    __asm__ volatile("yield");
#endif
}

#if defined(__x86_64__) || defined(__aarch64__)
#define DURAQ_HAS_CRC32C_STEP

// Assembly, since the intrinsics need compiler flags or else cannot be inlined.
[[nodiscard]] inline std::uint64_t crc32c_step(std::uint64_t state, std::uint64_t word) noexcept {
#if defined(__x86_64__)
    __asm__ volatile("crc32q %1, %0" : "+r"(state) : "r"(word));
#else
    __asm__ volatile(".arch_extension crc\ncrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
#endif
    return state;
}
#endif

[[nodiscard]] inline std::string demangled(const std::type_info& type) {
    int status = 0;
    const std::unique_ptr<char, void (*)(void*)> name{abi::__cxa_demangle(type.name(), nullptr, nullptr, &status),
                                                      std::free};
    if (status == -1) throw std::bad_alloc{};
    return name ? name.get() : type.name();
}

} // namespace duraq::detail
