#pragma once

#include <duraq/benchmark/detail/results.hpp>
#include <duraq/core/detail/fmt.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace duraq::detail::bench {

/// Aligns the first column to the left and the others to the right.
[[nodiscard]] inline std::string aligned(const std::vector<std::vector<std::string>>& rows) {
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    }
    std::string text;
    for (const auto& row : rows) {
        text += fmt::format("  {:<{}}", row.front(), widths.front());
        for (std::size_t column = 1; column < row.size(); ++column)
            text += fmt::format("  {:>{}}", row[column], widths[column]);
        text += '\n';
    }
    return text;
}

/// Medians, and the lowest and highest run of the first quantity.
[[nodiscard]] inline std::string table_of(const workload_result& work) {
    std::vector<std::vector<std::string>> rows{{""}};
    for (const series& quantity : work.contenders.front().quantities) {
        std::string& heading = rows[0].emplace_back(quantity.name);
        std::ranges::replace(heading, '_', ' ');
    }
    rows[0].insert(rows[0].begin() + 2, "spread");
    for (const contender_result& one : work.contenders) {
        auto& row = rows.emplace_back(1, one.name);
        for (const series& quantity : one.quantities) row.push_back(brief(quantity.median()));
        const auto& runs = one.quantities.front().sorted;
        row.insert(row.begin() + 2,
                   runs.size() == 1 ? "one run" : fmt::format("{} to {}", brief(runs.front()), brief(runs.back())));
    }
    return fmt::format("{}. {}\n{}\n", work.name, work.title, aligned(rows));
}

} // namespace duraq::detail::bench
