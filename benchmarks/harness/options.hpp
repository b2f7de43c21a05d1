#pragma once

#include "../../examples/support/program.hpp"
#include "../contenders/contender.hpp"
#include "values_file.hpp"

#include <duraq/benchmark/detail/test_data.hpp>

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace bench {

using examples::usage_error;

struct options {
    std::vector<std::string> workloads;
    std::vector<std::string> contenders;
    std::string directory;
    std::string output = "build/bench";
    std::string values_file;
    csv_column column;
    std::optional<std::uint32_t> queues;
    std::optional<std::uint64_t> count;
    std::optional<size_range> value_bytes;
    std::optional<std::uint64_t> sync_every;
    std::optional<std::uint64_t> repeats;
    double peer_seconds = 2;
    bool quick = false;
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

} // namespace bench
