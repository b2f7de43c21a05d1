#pragma once

#include "../../examples/support/command_line.hpp"
#include "options.hpp"

namespace bench {

/// Nothing after --help, whose text ends with `names`.
[[nodiscard]] inline std::optional<options> read_flags(int count, char** words, const std::string& names) {
    constexpr std::uint64_t most_values = 0xFFFF'FFFF;
    options chosen;
    examples::command_line line{"duraq_bench"};
    line.footer(names);
    line.add_option("--workloads", chosen.workloads, "which workloads run (default: all)")->delimiter(',')->take_all();
    line.add_option("--contenders", chosen.contenders, "which policies and peers run (default: duraq and every peer)")
        ->delimiter(',')
        ->take_all();
    line.add_option("--directory", chosen.directory,
                    "the disk to measure; scratch stores go in a new directory there (default: the output's)");
    line.add_option("--output", chosen.output, "where benchmarks.json and benchmarks.svg go (default: build/bench)");
    line.add_number("--queues", chosen.queues, 1, 1'000'000, "queues, in place of each workload's own number");
    line.add_number("--count", chosen.count, 1, most_values, "values, in place of each workload's own number");
    line.add_option_function<std::string>(
        "--value-bytes", [&](const std::string& text) { chosen.value_bytes = parse_sizes(text); },
        "the size of events, or a range such as 100-2000");
    line.add_number("--sync-every", chosen.sync_every, 1, most_values, "values between syncs (default: 10000)");
    line.add_number("--repeats", chosen.repeats, 1, 1000,
                    "runs of each workload (default: 3, and 1 for the longest and for a database far behind)");
    line.add_number("--seconds", chosen.peer_seconds, 1, 86'400, "when a database peer may stop filling (default: 2)");
    auto* values = line.add_option("--values", chosen.values_file,
                                   "a file of readings, one a line, in place of the synthetic signal");
    auto* column =
        line.add_option("--column", chosen.column.heading, "the file is CSV, and the readings are under this heading")
            ->needs(values);
    line.add_option_function<std::string>(
            "--decimal", [&](const std::string& mark) { chosen.column.decimal_mark = mark == "comma" ? ',' : '.'; },
            "the column's decimal mark, where 1,234 could be read in two ways")
        ->check(CLI::IsMember({"point", "comma"}))
        ->needs(column);
    line.add_flag("--quick", chosen.quick, "tiny sizes: it checks values, and its figures mean nothing");
    if (!line.read(count, words)) return std::nullopt;
    if (chosen.directory.empty()) chosen.directory = chosen.output;
    return chosen;
}

} // namespace bench
