#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

// What the machine says of itself and of this process.
#include DURAQ_PLATFORM_HEADER(machine.hpp)
