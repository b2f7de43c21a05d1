#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

// Sockets, which only the Redis storage needs.
#include DURAQ_PLATFORM_HEADER(network.hpp)
