#pragma once

#include <cstdint>
#include <cstdlib>

namespace testing {

/// How many cases to run: `./dev soak` sets DURAQ_SOAK for the long count.
inline std::uint32_t cases(std::uint32_t in_ci, std::uint32_t in_soak) {
    return std::getenv("DURAQ_SOAK") != nullptr ? in_soak : in_ci;
}

} // namespace testing
