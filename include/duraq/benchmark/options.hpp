#pragma once

#include <cstdint>
#include <string>

namespace duraq {

/// The sizes of a policy_benchmark. Each is at least 1.
struct benchmark_options {
    /// An existing directory on the disk to measure. Each run makes a new one in it, and removes that.
    std::string directory = ".";
    /// At most 1,000,000.
    std::uint32_t queues = 1000;
    /// Pushed in each run, over all queues. Under 2^32.
    std::uint64_t values = 2'000'000;
    /// Values between two syncs. Under 2^32.
    std::uint64_t sync_every = 10'000;
    /// Runs of each policy in each workload, whose median is reported. At most 1,000.
    std::uint32_t repeats = 3;
};

} // namespace duraq
