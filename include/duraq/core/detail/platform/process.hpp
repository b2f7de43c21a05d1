#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

// Work in a child process, which only verifying and salvaging need.
#include DURAQ_PLATFORM_HEADER(process.hpp)
