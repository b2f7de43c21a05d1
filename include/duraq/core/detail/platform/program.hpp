#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

// Settings of the whole process, which only the duraq command may make.
#include DURAQ_PLATFORM_HEADER(program.hpp)
