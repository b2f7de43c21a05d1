#include <duraq/duraq.hpp>

#include <vector>
