#pragma once

#include "results.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace bench {

/// A panel of bars for each workload that has a rate, each on a linear scale of its own.
class chart {
public:
    explicit chart(const results& all) {
        label(margin, 30, "font-size='18' font-weight='bold'", "Values a second, durably (longer is better)");
        label(margin, 50, "fill='#57606a'",
              fmt::format("{}. Bars are medians, lines span the runs, and each panel has its own scale.", all.machine));
        const auto compares = [](const workload_result& work) { return work.contenders.size() > 1; };
        const bool any_compares = std::ranges::any_of(all.workloads, compares);
        for (const workload_result& work : all.workloads) {
            if (work.contenders.front().find(rate) != nullptr && compares(work) == any_compares) panel(work);
        }
    }

    [[nodiscard]] std::string svg() const {
        return fmt::format("<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
                           "font-family='Helvetica, Arial, sans-serif' font-size='13' fill='#1f2328'>\n"
                           "<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
                           width, top_ + margin, body_);
    }

private:
    static constexpr std::string_view rate = "values_per_second";
    static constexpr double width = 760;
    static constexpr double margin = 16;
    static constexpr double bars_start = 120;
    static constexpr double longest_bar = 560;
    static constexpr double row_height = 20;

    void label(double x, double y, std::string_view style, std::string_view text) {
        body_ += fmt::format("<text x='{:.1f}' y='{:.1f}' {}>", x, y, style);
        for (const char letter : text) {
            body_ += letter == '<' || letter == '&' ? fmt::format("&#{};", int{letter}) : std::string{letter};
        }
        body_ += "</text>\n";
    }

    void panel(const workload_result& work) {
        label(margin, top_ + 24, "font-weight='bold'", work.title);
        top_ += 32;
        double highest = 0;
        for (const contender_result& one : work.contenders) highest = std::max(highest, one.find(rate)->sorted.back());
        for (const contender_result& one : work.contenders) bar(one, longest_bar / highest);
    }

    void bar(const contender_result& one, double scale) {
        const series& runs = *one.find(rate);
        const bool is_limit = one.name == "file";
        const double end = bars_start + (runs.sorted.back() * scale);
        label(bars_start - 8, top_ + 12, "text-anchor='end'", is_limit ? "plain file" : one.name);
        body_ += fmt::format("<rect x='{}' y='{}' width='{:.1f}' height='15' fill='{}'/>\n", bars_start, top_,
                             std::max(1.0, runs.median() * scale),
                             is_limit          ? "#d0d7de"
                             : one.is_database ? "#8c959f"
                                               : "#218bff");
        body_ += fmt::format("<path d='M{:.1f} {}H{:.1f}' stroke='#1f2328'/>\n",
                             bars_start + (runs.sorted.front() * scale), top_ + 7.5, end);
        label(end + 6, top_ + 12, "text-anchor='start'", brief(runs.median()));
        top_ += row_height;
    }

    std::string body_;
    double top_ = 56;
};

} // namespace bench
