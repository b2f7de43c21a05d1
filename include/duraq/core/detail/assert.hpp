#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

#include <cstdio>
#include <cstdlib>

#ifndef DURAQ_ASSERTIONS
#define DURAQ_ASSERTIONS 0
#endif

/// For the library's own mistakes, never for stored bytes or a user's input.
#define DURAQ_ASSERT(...)                                                                                              \
    (!DURAQ_ASSERTIONS || (__VA_ARGS__) ? void() : duraq::detail::assertion_failed(__FILE__, __LINE__, #__VA_ARGS__))

namespace duraq::detail {

[[noreturn]] DURAQ_COLD inline void assertion_failed(const char* file, int line, const char* condition) noexcept {
    std::fprintf(stderr, "duraq: %s:%d: assertion failed: %s\n", file, line, condition);
    std::abort();
}

} // namespace duraq::detail
