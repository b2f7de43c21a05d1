#pragma once

// What the manual's statements take for granted. See extract.awk.

#include <duraq/duraq.hpp>

#include <vector>
