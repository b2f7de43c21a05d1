#pragma once

#include <duraq/benchmark/detail/child_process.hpp>
#include <duraq/benchmark/detail/results.hpp>
#include <duraq/benchmark/detail/workload.hpp>
#include <duraq/core/detail/platform/measuring.hpp>
#include <duraq/core/detail/platform/whole_files.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>

namespace duraq::detail::bench {

/// Runs workloads, each run in a process and a new directory of its own.
struct runner {
    const sample_source& samples;
    /// The directory must exist.
    std::string directory;
    /// A database may stop filling after this many seconds.
    double peer_seconds = std::numeric_limits<double>::infinity();
    /// Whether a database that cannot be the best runs only once.
    bool spares_slow_peers = false;
    /// Gets the contender and the number of each run, before it starts.
    std::function<void(const entrant&, std::uint64_t)> on_start{};

    /// Contenders take turns, so that a slow spell of the disk falls on all of them.
    [[nodiscard]] workload_result measure(const workload& work, std::span<const entrant> entrants) const {
        workload_result result{work.name, work.title(), {}};
        for (std::uint64_t repeat = 0; repeat < work.repeats; ++repeat) {
            std::size_t row = 0;
            for (const entrant& who : entrants) {
                if (!work.admits(who.role)) continue;
                if (repeat == 0) result.contenders.push_back({who.name, who.role == role::database, {}});
                contender_result& own = result.contenders[row++];
                if (repeat != 0 && spares_slow_peers && result.is_far_behind(own)) continue;
                if (on_start) on_start(who, repeat + 1);
                for (const auto& [name, figure] : run_once(work, who)) own.add(name, figure);
            }
        }
        return result;
    }

    [[nodiscard]] figures run_once(const workload& work, const entrant& who) const {
        load size = work.size;
        if (who.role == role::database || who.role == role::networked_database) size.most_seconds = peer_seconds;
        // Otherwise this run's first sync would pay for the removal of the previous run's files.
        os::write_back(directory);
        const os::temporary_directory place{directory + "/scratch-"};
        try {
            return in_child_process(
                [&](const parent_link&) { return work.measure({who, size, samples, place.path()}); });
        } catch (const std::exception& failure) {
            throw std::runtime_error{
                printable(fmt::format("{} failed in {}: {}", who.name, work.name, failure.what()))};
        }
    }
};

} // namespace duraq::detail::bench
