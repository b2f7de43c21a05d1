#pragma once

#include <duraq/core/detail/fmt.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail::bench {

/// One quantity, once for each run.
struct series {
    std::string name;
    std::vector<double> sorted;

    [[nodiscard]] double median() const { return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2; }
};

struct contender_result {
    std::string name;
    bool is_database = false;
    std::vector<series> quantities;

    void add(const std::string& quantity, double number) {
        auto found = std::ranges::find(quantities, quantity, &series::name);
        if (found == quantities.end()) found = quantities.insert(found, {quantity, {}});
        found->sorted.insert(std::ranges::upper_bound(found->sorted, number), number);
    }

    [[nodiscard]] const series* find(std::string_view quantity) const {
        const auto found = std::ranges::find(quantities, quantity, &series::name);
        return found == quantities.end() ? nullptr : &*found;
    }
};

struct workload_result {
    std::string name;
    std::string title;
    std::vector<contender_result> contenders;

    /// Whether this is a database with under half the rate of another, and so cannot be the best.
    [[nodiscard]] bool is_far_behind(const contender_result& one) const {
        const auto rate = [](const contender_result& of) { return of.quantities.front().median(); };
        return one.is_database && std::ranges::any_of(contenders, [&](const contender_result& other) {
                   return other.is_database && rate(other) > 2 * rate(one);
               });
    }
};

/// Three significant digits, with k and M from ten thousand on.
[[nodiscard]] inline std::string brief(double number) {
    const bool millions = number >= 999'500;
    const bool thousands = !millions && number >= 10'000;
    const double scaled = number / (millions ? 1e6 : thousands ? 1e3 : 1);
    const int decimals = scaled >= 99.95 || scaled == 0 ? 0 : scaled >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f}{}", scaled, decimals, millions ? " M" : thousands ? " k" : "");
}

} // namespace duraq::detail::bench
