#pragma once

#include "../../examples/support/readings.hpp"

#ifdef DURAQ_BENCH_CSV
#include "csv_readings.hpp"
#endif

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

namespace bench {

struct csv_column {
    /// Empty for a file with one reading a line.
    std::string heading;
    std::optional<char> decimal_mark;
};

/// The readings that --values and --column name.
[[nodiscard]] inline std::vector<double> load_values(const std::string& path, const csv_column& column) {
    const std::string text = examples::read_file(path);
    if (!column.heading.empty()) {
#ifdef DURAQ_BENCH_CSV
        return parse_csv_readings(text, path, column.heading, column.decimal_mark);
#else
        throw std::runtime_error{"--column needs libcsv: install libcsv-dev, and build again"};
#endif
    }
    try {
        return examples::parse_readings(text, path);
    } catch (const std::runtime_error& failure) {
        if (text.find_first_of(",;\t|\"") == std::string::npos) throw;
        throw std::runtime_error{fmt::format("{}. For a CSV file, name a heading with --column", failure.what())};
    }
}

} // namespace bench
