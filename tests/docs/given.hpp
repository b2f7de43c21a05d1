#pragma once

// What the manual's statements take for granted. See extract.awk.

#include "../../benchmarks/contenders/product.hpp"

#include <duraq/duraq.hpp>

#include <vector>

namespace page_benchmarks {

using bench::product;
using my_storage = duraq::lmdb_storage;
inline std::vector<bench::entrant> all;

} // namespace page_benchmarks
