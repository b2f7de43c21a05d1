#pragma once

#include "../contenders/contender.hpp"

#include <duraq/benchmark/detail/test_data.hpp>

#include <cmath>
#include <cstddef>
#include <vector>

namespace bench {

/// A temperature that wanders by about a degree, with eight decimals: as hard to pack as a real one.
[[nodiscard]] inline std::vector<double> synthetic_readings() {
    std::vector<double> readings(20'000);
    double level = 85;
    for (std::size_t index = 0; index < readings.size(); ++index) {
        level += ((85 - level) / 100) + (static_cast<double>(scramble(index) >> 32U) / 0x1p32 * 4) - 2;
        readings[index] = std::round(level * 1e8) / 1e8;
    }
    return readings;
}

} // namespace bench
