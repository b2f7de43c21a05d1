#pragma once

// A port is a folder beside posix/ with the same headers, which DURAQ_PLATFORM names.
#if !defined(DURAQ_PLATFORM) && defined(_WIN32)
#define DURAQ_PLATFORM windows
#elif !defined(DURAQ_PLATFORM)
#define DURAQ_PLATFORM posix
#endif
// clang-format off
#define DURAQ_PLATFORM_HEADER(name) <duraq/core/detail/platform/DURAQ_PLATFORM/name> // NOLINT(bugprone-macro-parentheses)
// clang-format on

#ifdef __GNUC__
#include <duraq/core/detail/platform/gnu.hpp>
#else
#include DURAQ_PLATFORM_HEADER(compiler.hpp)
#endif

// With DURAQ_COMPILED, only compiled.cpp sees the definitions that do not depend on a user's types.
#if !defined(DURAQ_COMPILED)
#define DURAQ_WITH_DEFINITIONS
#define DURAQ_DEFINE inline
#define DURAQ_DEFINE_HOT DURAQ_ALWAYS_INLINE inline
#elif defined(DURAQ_WITH_DEFINITIONS)
#define DURAQ_DEFINE
#define DURAQ_DEFINE_HOT
#endif
