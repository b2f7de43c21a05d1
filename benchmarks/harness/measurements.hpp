#pragma once

#include "../contenders/contender.hpp"

#include <duraq/benchmark/detail/measurements.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// The measurements that only duraq_bench makes. Each ends by draining its queues and checking every value.
namespace bench {

namespace os = duraq::detail::os;

/// As a fill, by threads that each have their own queues, and that each sync.
[[nodiscard]] inline figures measure_producers(const run& job) {
    load share = job.size;
    share.queues /= share.producers;
    share.values /= share.producers;
    auto target = job.open({.only_fills = true});
    std::vector<traffic<sample_source>> flows;
    for (std::uint32_t index = 0; index < share.producers; ++index)
        flows.emplace_back(job.samples, share.queues, index * share.queues)
            .push_backlog(*target, share.backlog_each * share.queues);

    // By value, so that the threads' counters share no cache line.
    const auto produce = [&](traffic<sample_source> flow, meter& used) {
        push_with_syncs(*target, share, used, flow);
        return flow;
    };
    meter used{job.directory};
    std::vector<std::future<traffic<sample_source>>> others;
    for (std::size_t index = 1; index < flows.size(); ++index)
        others.push_back(
            std::async(std::launch::async, [&, index, own = used]() mutable { return produce(flows[index], own); }));
    flows.front() = produce(flows.front(), used);
    for (std::size_t index = 1; index < flows.size(); ++index) flows[index] = others[index - 1].get();
    figures found = used.close(*target, share.values * share.producers);
    target.reset();
    for (auto& flow : flows) reopen_and_check(job, flow);
    return found;
}

/// The same, but each thread has a store of its own, and closes it.
[[nodiscard]] inline figures measure_stores(const run& job) {
    struct producer {
        run own;
        traffic<sample_source> flow;
        std::unique_ptr<contender> target;
    };
    load share = job.size;
    share.queues /= share.producers;
    share.values /= share.producers;
    std::vector<producer> all;
    for (std::uint32_t index = 0; index < share.producers; ++index) {
        const run own{job.who, share, job.samples, job.directory + '/' + std::to_string(index)};
        all.push_back({own, {job.samples, share.queues}, own.open({.only_fills = true})});
        all.back().flow.push_backlog(*all.back().target, share.backlog_each * share.queues);
    }

    const auto produce = [&](producer& one, meter& used) {
        // A copy, so that the threads' counters share no cache line.
        traffic flow = one.flow;
        push_with_syncs(*one.target, share, used, flow);
        one.target->close();
        one.flow = flow;
    };
    meter used{job.directory};
    std::vector<std::future<void>> others;
    for (producer& one : std::span{all}.subspan(1))
        others.push_back(std::async(std::launch::async, [&, own = used]() mutable { produce(one, own); }));
    produce(all.front(), used);
    for (auto& other : others) other.get();
    figures found = used.close(*all.front().target, share.values * share.producers);
    for (producer& one : all) {
        one.target.reset();
        reopen_and_check(one.own, one.flow);
    }
    return found;
}

/// Full queues that discard their oldest. The files are measured half way and at the end.
[[nodiscard]] inline figures measure_discard(const run& job) {
    traffic flow{job.samples, job.size.queues};
    auto target = job.open();
    load part = job.size;
    part.values = std::uint64_t{part.capacity} * part.queues;
    meter filling{job.directory};
    push_with_syncs(*target, part, filling, flow);

    part.values = (job.size.values + 1) / 2;
    meter used{job.directory};
    push_with_syncs(*target, part, used, flow);
    const double half_way = os::bytes_on_disk(job.directory);
    push_with_syncs(*target, part, used, flow);
    const double at_end = os::bytes_on_disk(job.directory);
    figures found = used.close(*target, 2 * part.values);
    found.emplace_back("file_mib_half_way", half_way / 0x1p20);
    found.emplace_back("file_mib_at_end", at_end / 0x1p20);
    flow.expect_overflow(job.size.capacity);
    target.reset();
    reopen_and_check(job, flow);
    return found;
}

/// Each queue gets a value, then each gives it up, on one thread. A value counts once for both.
[[nodiscard]] inline figures measure_in_step(const run& job) {
    traffic flow{job.samples, job.size.queues};
    auto target = job.open();
    const std::uint32_t queues = job.size.queues;
    const auto push_and_pop = [&](std::uint64_t count) {
        while (count > 0) {
            const auto first = static_cast<std::uint32_t>(flow.pushed() % queues);
            const auto width = static_cast<std::uint32_t>(std::min<std::uint64_t>({count, queues - first, 1000}));
            flow.push(*target, width);
            if (flow.pop(*target, {first, width, 1}) != width) throw std::runtime_error{"a pushed value is missing"};
            count -= width;
        }
    };
    meter used{job.directory};
    figures found = used.close(*target, repeat_with_syncs(*target, job.size, used, push_and_pop));
    target.reset();
    reopen_and_check(job, flow);
    return found;
}

[[nodiscard]] inline double quantile(std::vector<double> numbers, double share) {
    const auto place = numbers.begin() + std::lround(share * static_cast<double>(numbers.size() - 1));
    std::nth_element(numbers.begin(), place, numbers.end());
    return *place;
}

/// Times each push at a million a second, with background syncs and no sync.
[[nodiscard]] inline figures measure_latency(const run& job) {
    traffic flow{job.samples, job.size.queues};
    auto target = job.open();
    std::vector<double> push_us(job.size.values);
    std::vector<double> commit_us;
    auto seen = target->last_commit_time();
    const stopwatch watch;
    for (std::uint64_t index = 0; index < job.size.values; ++index) {
        double start = watch.seconds();
        while (start * 1e6 < static_cast<double>(index)) start = watch.seconds();
        flow.push(*target, 1);
        push_us[index] = (watch.seconds() - start) * 1e6;
        if (index % 10'000 != 0) continue;
        const auto latest = target->last_commit_time();
        if (std::exchange(seen, latest) != latest) commit_us.push_back(static_cast<double>(latest.count()) / 1e3);
    }
    target->close();
    target.reset();
    reopen_and_check(job, flow);
    figures found{{"push_median_us", quantile(push_us, 0.5)},
                  {"push_99.9_us", quantile(push_us, 0.999)},
                  {"push_maximum_us", quantile(push_us, 1)}};
    if (!commit_us.empty()) found.emplace_back("commit_us", quantile(commit_us, 0.5));
    return found;
}

/// A writer is killed, and so is each of five successors, after it has opened every queue and written a little.
[[nodiscard]] inline figures measure_reopen(const run& job) {
    traffic flow{job.samples, job.size.queues};
    figures found;
    load part = job.size;
    for (int kills = 0; kills <= 5; ++kills) {
        const figures opening = in_child_process([&](const parent_link& parent) -> figures {
            const stopwatch watch;
            const auto target = job.open();
            const double elapsed = watch.seconds();
            meter used{job.directory};
            push_with_syncs(*target, part, used, flow);
            parent.finish_by_kill({{"reopen_ms", elapsed * 1e3}, {"filling_rss_anon_mib", used.peak_mib()}});
        });
        // Only the first writer fills the store, and only its successors reopen it.
        found.insert(found.begin(), kills == 0 ? opening.back() : opening.front());
        flow.skip(part.values);
        part.values = std::min<std::uint64_t>(job.size.values / 1000, 100'000);
    }
    reopen_and_check(job, flow);
    return found;
}

/// Items at 1 Hz, spread over the second, in simulated time: the benchmark syncs at each interval.
[[nodiscard]] inline figures measure_gateway(const run& job) {
    constexpr double writeback_seconds = 30;
    traffic flow{job.samples, job.size.queues};
    auto target = job.open({.without_timer = true});
    const auto write_back_files = [&] {
        for (const auto& file : std::filesystem::directory_iterator{job.directory}) os::write_back(file.path());
    };
    // A file costs more while it is written for the first time.
    meter warming{job.directory};
    push_with_syncs(*target, {.values = job.size.warm_up, .sync_every = 1000}, warming, flow);
    write_back_files();

    const double before = os::bytes_written();
    const double device_before = os::bytes_sent_to_device(job.directory);
    double now = 0;
    for (double next_writeback = writeback_seconds; flow.pushed() < job.size.warm_up + job.size.values;) {
        now += job.size.sync_seconds;
        flow.push(*target,
                  job.size.warm_up + static_cast<std::uint64_t>(std::llround(now * job.size.queues)) - flow.pushed());
        target->sync();
        if (now < next_writeback) continue;
        // The kernel would by now have written out the pages of the side files.
        write_back_files();
        next_writeback = now + writeback_seconds;
    }
    const double to_mb_per_day = 86'400 / now / 1e6;
    figures found{{"device_mb_per_day", (os::bytes_sent_to_device(job.directory) - device_before) * to_mb_per_day},
                  {"process_mb_per_day", (os::bytes_written() - before) * to_mb_per_day}};
    target->close();
    target.reset();
    reopen_and_check(job, flow);
    return found;
}

} // namespace bench
