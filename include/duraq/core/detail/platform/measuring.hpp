#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

// The system's counters, which only benchmarks need.
#include DURAQ_PLATFORM_HEADER(measuring.hpp)
