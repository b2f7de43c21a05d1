#pragma once

#include <duraq/detail/platform/compiler.hpp>

// Sockets, which only the Redis storage needs.
#include DURAQ_PLATFORM_HEADER(network.hpp)
