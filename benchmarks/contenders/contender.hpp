#pragma once

#include <duraq/benchmark/detail/contender.hpp>

#include <vector>

namespace bench {

// The harness is the installed one, on which duraq::policy_benchmark runs too.
using namespace duraq::detail::bench;

[[nodiscard]] std::vector<entrant> products();
[[nodiscard]] std::vector<entrant> peers();

} // namespace bench
