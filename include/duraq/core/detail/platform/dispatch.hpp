#pragma once

#include <concepts>

namespace duraq::detail {

// Not on Windows, where GCC misaligns the stack for wide vectors.
#if defined(__x86_64__) && defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(_WIN32)

template <std::invocable Work>
#ifndef __clang__
// Without these options, GCC at -O2 does not vectorise loops of unknown length.
[[gnu::optimize("vect-cost-model=dynamic", "unroll-loops")]]
#endif
[[gnu::target("avx2,bmi,bmi2,lzcnt"), gnu::flatten]] void
with_avx2(const Work& work) {
    work();
}

/// Runs `work`, compiled for the vector and bit instructions of this processor. The result is the same on any.
template <std::invocable Work>
void with_newer_instructions(const Work& work) {
    // Every processor with AVX2 and BMI2 also has BMI and LZCNT.
    __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? with_avx2(work) : work();
}

#else

template <std::invocable Work>
void with_newer_instructions(const Work& work) {
    work();
}

#endif

} // namespace duraq::detail
