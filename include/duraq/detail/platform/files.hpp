#pragma once

#include <duraq/detail/platform/compiler.hpp>

// Files, maps, file locks, and facts about the machine.
#include DURAQ_PLATFORM_HEADER(files.hpp)
