#pragma once

#include <duraq/benchmark/detail/contender.hpp>
#include <duraq/benchmark/detail/meter.hpp>
#include <duraq/benchmark/detail/test_data.hpp>
#include <duraq/benchmark/detail/traffic.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

// One run of one contender. Every run ends by draining its queues and checking each value.
namespace duraq::detail::bench {

struct load {
    std::uint32_t queues = 0;
    std::uint64_t values = 0;
    std::uint64_t sync_every = 0;
    /// Filling stops at the first sync after this time, even if values remain to be pushed.
    double most_seconds = std::numeric_limits<double>::infinity();
    size_range event_bytes{};
    std::uint32_t capacity = 0xFFFF'FFFF;
    /// Values in each queue before a timed fill. A B-tree is unrealistically fast while queues still share pages.
    std::uint64_t backlog_each = 0;
    /// For the gateway: the simulated interval, and the values that come before the measurement.
    double sync_seconds = 0;
    std::uint64_t warm_up = 0;
    bench::timing timing = timing::fine_clock;
    bool as_adapter = false;
    bool in_groups = false;
    std::uint32_t named_readers = 0;
    std::uint32_t producers = 1;
};

struct run {
    const entrant& who;
    const load& size;
    const sample_source& samples;
    std::string directory;

    [[nodiscard]] std::unique_ptr<contender> open(setup wanted = {}) const {
        wanted.directory = directory;
        wanted.queues = size.queues;
        wanted.holds_events = size.event_bytes.most != 0;
        wanted.capacity = size.capacity;
        wanted.as_adapter = size.as_adapter;
        wanted.in_groups = size.in_groups;
        wanted.named_readers = size.named_readers;
        auto opened = who.open(wanted);
        opened->sync();
        return opened;
    }
};

inline constexpr std::uint64_t rarely = 1'000'000;

template <item_source Source>
void reopen_and_check(const run& job, traffic<Source>& flow) {
    if (job.who.role == role::limit) return;
    const auto target = job.open();
    flow.drain(*target, rarely);
    flow.expect_empty(*target);
    target->close();
}

/// Calls `step` with up to a sync's worth of values, and syncs, until the load is done. Returns the count.
template <std::invocable<std::uint64_t> Step>
std::uint64_t repeat_with_syncs(contender& target, const load& size, meter& used, const Step& step) {
    std::uint64_t done = 0;
    while (done < size.values && (used.seconds() < size.most_seconds || done == 0)) {
        const std::uint64_t count = std::min(size.sync_every, size.values - done);
        step(count);
        target.sync();
        done += count;
    }
    return done;
}

template <item_source Source>
std::uint64_t push_with_syncs(contender& target, const load& size, meter& used, traffic<Source>& flow) {
    return repeat_with_syncs(target, size, used, [&](std::uint64_t count) { flow.push(target, count); });
}

template <item_source Source>
[[nodiscard]] figures fill_from(const run& job, const Source& source) {
    traffic flow{source, job.size.queues};
    auto target = job.open({.only_fills = true});
    flow.push_backlog(*target, job.size.backlog_each * job.size.queues);
    meter used{job.directory};
    figures found = used.close(*target, push_with_syncs(*target, job.size, used, flow));
    found.emplace_back("file_bytes_per_value", os::bytes_on_disk(job.directory) / static_cast<double>(flow.pushed()));
    target.reset();
    reopen_and_check(job, flow);
    return found;
}

[[nodiscard]] inline figures measure_fill(const run& job) {
    return job.size.event_bytes.most == 0 ? fill_from(job, job.samples.with(job.size.timing))
                                          : fill_from(job, event_source{job.size.event_bytes});
}

[[nodiscard]] inline figures measure_drain(const run& job) {
    traffic flow{job.samples, job.size.queues};
    auto target = job.open({.only_fills = true});
    flow.push_backlog(*target, job.size.values);
    target->close();

    target = job.open();
    meter used{job.directory};
    flow.drain(*target, job.size.sync_every);
    figures found = used.close(*target, job.size.values);
    // The drained values must not come back after reopening.
    target = job.open();
    flow.expect_empty(*target);
    target->close();
    return found;
}

/// Fills one queue after another inside restores, so that the staging policy affects the result.
[[nodiscard]] inline figures measure_restore(const run& job) {
    traffic flow{job.samples, job.size.queues};
    auto target = job.open({.restores = true});
    const std::uint64_t each = std::clamp<std::uint64_t>(job.size.values / job.size.queues, 1, batch_size);
    meter used{job.directory};
    flow.push_backlog(*target, job.size.values, std::max<std::uint64_t>(job.size.sync_every / each, 1));
    figures found = used.close(*target, job.size.values);
    target.reset();
    reopen_and_check(job, flow);
    return found;
}

} // namespace duraq::detail::bench
