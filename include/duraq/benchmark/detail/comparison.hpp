#pragma once

#include <duraq/benchmark/detail/runner.hpp>
#include <duraq/benchmark/detail/table.hpp>
#include <duraq/benchmark/options.hpp>
#include <duraq/core/detail/platform/files.hpp>

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

// The parts of policy_benchmark that do not depend on its type.
namespace duraq::detail::bench {

inline void expect_in_range(const char* name, std::uint64_t number, std::uint64_t most) {
    if (number < 1 || number > most)
        fail(errc::invalid_argument, "{} is {}, but must be from 1 to {}", name, number, most);
}

/// Samples whose readings are the places in a list of `count` values.
[[nodiscard]] inline sample_source places_in_list(std::size_t count, const benchmark_options& options) {
    expect_in_range("the number of values to benchmark with", count, 100'000'000);
    expect_in_range("queues", options.queues, 1'000'000);
    expect_in_range("values", options.values, 0xFFFF'FFFF);
    expect_in_range("sync_every", options.sync_every, 0xFFFF'FFFF);
    expect_in_range("repeats", options.repeats, 1000);
    std::vector<double> places(count);
    std::iota(places.begin(), places.end(), 0.0);
    // Each queue starts where the one before it ends, so that all of a long list is used.
    return sample_source{std::move(places),
                         static_cast<std::uint32_t>((options.values + options.queues - 1) / options.queues)};
}

[[nodiscard]] inline std::string compare(std::span<const entrant> entrants, const sample_source& samples,
                                         const benchmark_options& options) {
    const std::string directory = os::absolute_path(options.directory);
    std::string report = os::describe_machine() + '\n';
    if (os::is_in_memory(directory))
        report += fmt::format("warning: '{}' is on tmpfs, where a sync costs nothing\n", printable(directory));
#if DURAQ_ASSERTIONS
    report += "warning: this build has assertions; measure an optimised one\n";
#endif
    report += '\n';
    const load size{.queues = options.queues, .values = options.values, .sync_every = options.sync_every};
    const runner harness{samples, directory};
    for (const workload& work :
         {workload{"fill", "Filling in turn", measure_fill, field::everyone, size, options.repeats},
          workload{"drain", "Draining a backlog", measure_drain, field::products, size, options.repeats},
          workload{"restore", "Filling within restores", measure_restore, field::products, size, options.repeats}})
        report += table_of(harness.measure(work, entrants));
    return report + "Every drained value was right.\n";
}

} // namespace duraq::detail::bench
