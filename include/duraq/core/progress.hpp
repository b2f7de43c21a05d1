#pragma once

#include <cstdint>
#include <functional>

namespace duraq {

/// Told how far a long task is. `done` never falls. If it throws, the task ends.
using progress_sink = std::function<void(std::uint64_t done, std::uint64_t total)>;

} // namespace duraq
