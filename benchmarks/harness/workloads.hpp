#pragma once

#include "measurements.hpp"
#include "options.hpp"

#include <duraq/benchmark/detail/workload.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <fmt/format.h>

namespace bench {

inline void add_gateway_workloads(std::vector<workload>& all) {
    for (const double seconds : {0.1, 1.0, 10.0, 60.0}) {
        const double intervals = seconds <= 1 ? 10'000 : 1000;
        all.push_back({fmt::format("gateway/{}s", seconds),
                       "A gateway at 1 Hz",
                       measure_gateway,
                       field::durable_products_and_file,
                       {.queues = 100,
                        .values = static_cast<std::uint64_t>(100 * seconds * intervals),
                        .sync_seconds = seconds,
                        .warm_up = 1'500'000},
                       1});
    }
}

[[nodiscard]] inline std::vector<workload> standard_workloads(std::size_t readings) {
    constexpr std::uint64_t million = 1'000'000;
    const auto of = [](std::uint32_t queues, std::uint64_t values, size_range event_bytes = {}) {
        return load{.queues = queues, .values = values, .sync_every = 10'000, .event_bytes = event_bytes};
    };
    const auto full = [](std::uint32_t queues, std::uint32_t capacity, std::uint64_t turnovers) {
        return load{
            .queues = queues, .values = turnovers * queues * capacity, .sync_every = 10'000, .capacity = capacity};
    };
    const auto threads = [](std::uint32_t producers) {
        return load{.queues = 10'000,
                    .values = 20 * million,
                    .sync_every = 10'000,
                    .backlog_each = 100,
                    .producers = producers};
    };
    const auto cycles = [](bool in_groups) {
        return load{.queues = batch_size, .values = 10 * million, .sync_every = 10'000, .in_groups = in_groups};
    };
    const auto read_by = [&](std::uint32_t named_readers) {
        load size = threads(1);
        size.named_readers = named_readers;
        return size;
    };
    const auto on_clock = [&](bool as_adapter) {
        return load{.queues = 1000,
                    .values = std::clamp<std::uint64_t>(1000 * readings, 20 * million, 30 * million),
                    .sync_every = 10'000,
                    .timing = timing::millisecond_clock,
                    .as_adapter = as_adapter};
    };
    std::vector<workload> all{
        {"fill", "Filling in turn", measure_fill, field::everyone, threads(1)},
        {"one-queue", "Filling", measure_fill, field::everyone, of(1, 20 * million)},
        {"drain", "Draining a backlog", measure_drain, field::databases, of(10'000, 10 * million)},
        {"events", "Queueing events", measure_fill, field::everyone, of(100, 500'000, {100, 2000})},
        {"sync-each", "Filling in turn", measure_fill, field::everyone, {10'000, 3000, 1}},
        {"discard", "Full, discarding the oldest", measure_discard, field::products, full(10'000, 1000, 2)},
        {"in-step", "Producer and consumer in step", measure_in_step, field::products, of(10'000, 20 * million)},
        {"turnover", "Turning over 100 times", measure_discard, field::products, full(100, 10'000, 100), 1},
        {"producers/1", "Filling by one thread", measure_producers, field::products, threads(1)},
        {"producers/2", "Filling by two threads, each with half of the queues and its own syncs", measure_producers,
         field::products, threads(2)},
        {"producers/stores", "The same two threads, each with a store of its own", measure_stores,
         field::durable_products, threads(2)},
        {"scan/plain", "Scan cycles of plain pushes", measure_fill, field::products, cycles(false)},
        {"scan/atomically", "Each scan cycle in one atomically()", measure_fill, field::products, cycles(true)},
        {"readers/1", "Filling for one named reader", measure_fill, field::products, read_by(1)},
        {"readers/4", "Filling for four named readers", measure_fill, field::products, read_by(4)},
        {"latency", "Pushing a million a second", measure_latency, field::products, {10'000, 2 * million}},
        {"failover", "Filling in turn, with a Redis server", measure_fill, field::networked, of(10'000, 20 * million)},
        {"large/10k", "A large backlog", measure_fill, field::durable_products, of(10'000, 100 * million), 1},
        {"large/100k", "A large backlog", measure_fill, field::durable_products, of(100'000, 100 * million), 1},
        {"reopen/10m", "Reopening after a kill", measure_reopen, field::durable_products, of(10'000, 10 * million), 1},
        {"reopen/100m", "Reopening after a kill, ten times the backlog", measure_reopen, field::durable_products,
         of(10'000, 100 * million), 1},
        {"reopen/1b", "Reopening after a kill, a billion values", measure_reopen, field::durable_products,
         of(10'000, 1000 * million), 1, true},
        {"size", "Every reading in every queue", measure_fill, field::durable_products,
         of(1000, std::clamp<std::uint64_t>(1000 * readings, 20 * million, 100 * million)), 1},
        {"size/clock", "A reading each second, on a millisecond clock", measure_fill, field::durable_products,
         on_clock(false), 1},
        {"size/opcua", "The same, as the open62541 adapter stores a Double", measure_fill, field::durable_products,
         on_clock(true), 1},
        {"scaling/base", "Filling in turn", measure_fill, field::products, of(1000, 2 * million)},
        {"scaling/queues", "Ten times the queues", measure_fill, field::products, of(10'000, 2 * million)},
        {"scaling/values", "Ten times the values", measure_fill, field::products, of(1000, 20 * million)},
        {"scaling/small", "Queueing events", measure_fill, field::products, of(100, 200'000, {100, 100})},
        {"scaling/bytes", "Ten times the size", measure_fill, field::products, of(100, 200'000, {1000, 1000})},
    };
    add_gateway_workloads(all);
    return all;
}

/// Small enough for a smoke test, and still large enough that queues fill blocks.
inline void shrink(workload& work) {
    load& size = work.size;
    size.queues = std::max<std::uint32_t>(size.queues / 500, std::min<std::uint32_t>(size.queues, 10));
    size.values = size.sync_every == 1 || size.sync_seconds != 0 ? size.values / 500 : size.values / 1000;
    size.values = std::max<std::uint64_t>(size.values, 10);
    size.capacity = std::min<std::uint32_t>(size.capacity, size.capacity == load{}.capacity ? size.capacity : 500);
    size.warm_up /= 1000;
    work.repeats = 1;
}

inline void apply_flags(const options& chosen, workload& work) {
    if (chosen.quick) shrink(work);
    load& size = work.size;
    work.repeats = chosen.repeats.value_or(work.repeats);
    if (size.sync_every > 1) size.sync_every = chosen.sync_every.value_or(size.sync_every);
    // The members of a family differ by their sizes, and would all become the same.
    if (work.name != work.family()) return;
    size.queues = chosen.queues.value_or(size.queues);
    size.values = chosen.count.value_or(size.values);
    if (size.event_bytes.most == 0 || !chosen.value_bytes) return;
    size.event_bytes = *chosen.value_bytes;
    // Larger events, fewer of them: a run should not fill the disk unasked.
    if (!chosen.count) size.values = std::min(size.values, (std::uint64_t{1} << 30U) / size.event_bytes.most);
}

} // namespace bench
