#pragma once

#include "../contenders/contender.hpp"

#include <duraq/benchmark/detail/results.hpp>

#include <string>
#include <vector>

namespace bench {

struct results {
    std::string machine;
    std::string command;
    std::vector<workload_result> workloads;
};

} // namespace bench
