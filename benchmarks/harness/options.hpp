#pragma once

#include "../../examples/support/arguments.hpp"
#include "test_data.hpp"

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace bench {

inline constexpr std::string_view usage = R"(usage: duraq_bench [FLAG]...

  --workloads A,B    which workloads run (default: all)
  --contenders A,B   which policies and peers run (default: duraq and every peer)
  --directory DIR    the disk to measure; scratch stores go in a new directory there (default: the output's)
  --output DIR       where benchmarks.json and benchmarks.svg go (default: build/bench)
  --queues N         queues, in place of each workload's own number
  --count N          values, in place of each workload's own number
  --value-bytes N    the size of events, or a range such as 100-2000
  --sync-every N     values between syncs (default: 10000)
  --repeats N        runs of each workload (default: 3, and 1 for the longest and for a database far behind)
  --seconds N        when a database peer may stop filling (default: 2)
  --values FILE      readings, one a line, in place of the synthetic signal
  --quick            tiny sizes: it checks values, and its figures mean nothing
  --help             this text, and the names of workloads and contenders
)";

using examples::usage_error;

struct options {
    std::vector<std::string> workloads;
    std::vector<std::string> contenders;
    std::string directory;
    std::string output = "build/bench";
    std::string values_file;
    std::optional<std::uint32_t> queues;
    std::optional<std::uint64_t> count;
    std::optional<size_range> value_bytes;
    std::optional<std::uint64_t> sync_every;
    std::optional<std::uint64_t> repeats;
    double peer_seconds = 2;
    bool quick = false;
    bool help = false;

    /// Whether the workloads are those that the targets were set for.
    [[nodiscard]] bool standard_sizes() const noexcept {
        return !queues && !count && !value_bytes && !sync_every && !quick;
    }
};

[[nodiscard]] inline size_range parse_sizes(std::string_view text) {
    constexpr std::size_t largest = std::size_t{16} << 20U;
    const char* const end = text.data() + text.size();
    size_range sizes;
    const char* next = std::from_chars(text.data(), end, sizes.least).ptr;
    if (next == end) sizes.most = sizes.least;
    if (next != end && *next == '-') next = std::from_chars(next + 1, end, sizes.most).ptr;
    if (next != end || sizes.least == 0 || sizes.most < sizes.least || sizes.most > largest) {
        throw usage_error{fmt::format("--value-bytes needs a size from 1 to {}, or a range such as 100-2000, not '{}'",
                                      largest, text)};
    }
    return sizes;
}

[[nodiscard]] inline std::vector<std::string> parse_list(std::string_view text) {
    std::vector<std::string> names(1);
    for (const char letter : text) {
        if (letter == ',') {
            names.emplace_back();
        } else {
            names.back() += letter;
        }
    }
    return names;
}

[[nodiscard]] inline options parse_options(examples::arguments flags) {
    constexpr std::uint64_t most_values = 0xFFFF'FFFF;
    options chosen;
    while (flags.next()) {
        // clang-format off
        if (flags.is("--workloads")) chosen.workloads = parse_list(flags.text());
        else if (flags.is("--contenders")) chosen.contenders = parse_list(flags.text());
        else if (flags.is("--directory")) chosen.directory = flags.text();
        else if (flags.is("--output")) chosen.output = flags.text();
        else if (flags.is("--values")) chosen.values_file = flags.text();
        else if (flags.is("--queues")) chosen.queues = static_cast<std::uint32_t>(flags.number(1, 1'000'000));
        else if (flags.is("--count")) chosen.count = flags.number(1, most_values);
        else if (flags.is("--value-bytes")) chosen.value_bytes = parse_sizes(flags.text());
        else if (flags.is("--sync-every")) chosen.sync_every = flags.number(1, most_values);
        else if (flags.is("--repeats")) chosen.repeats = flags.number(1, 1000);
        else if (flags.is("--seconds")) chosen.peer_seconds = static_cast<double>(flags.number(1, 86'400));
        else if (flags.is("--quick")) chosen.quick = true;
        else if (flags.is("--help")) chosen.help = true;
        else flags.reject();
        // clang-format on
    }
    if (chosen.directory.empty()) chosen.directory = chosen.output;
    return chosen;
}

} // namespace bench
