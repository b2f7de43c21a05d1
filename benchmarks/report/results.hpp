#pragma once

#include "../contenders/contender.hpp"

#include <duraq/benchmark/detail/results.hpp>

#include <string>
#include <vector>

namespace bench {

/// A figure of duraq's beside the bound that it should keep.
struct target_result {
    std::string what;
    double figure = 0;
    bool at_least = true;
    double bound = 0;

    [[nodiscard]] bool met() const noexcept { return at_least ? figure >= bound : figure <= bound; }
};

struct results {
    std::string machine;
    std::string command;
    std::vector<workload_result> workloads;
    std::vector<target_result> targets;
};

} // namespace bench
