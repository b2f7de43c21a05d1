#pragma once

#include "results.hpp"

#include <duraq/benchmark/detail/table.hpp>

#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

/// Looks up medians. What was not measured is NaN, and so is every ratio made from it.
class medians {
public:
    explicit medians(const std::vector<workload_result>& all) noexcept : all_{&all} {}

    /// The contender "best" is the database peer with the highest figure, and "least" the one with the lowest.
    [[nodiscard]] double of(std::string_view workload, std::string_view quantity,
                            std::string_view contender = "duraq") const {
        double figure = std::numeric_limits<double>::quiet_NaN();
        for (const workload_result& work : *all_) {
            for (const contender_result& one : work.contenders) {
                const bool wanted =
                    work.name == workload &&
                    (contender == "best" || contender == "least" ? one.is_database : one.name == contender);
                if (const series* found = one.find(quantity); wanted && found != nullptr)
                    figure =
                        contender == "least" ? std::fmin(figure, found->median()) : std::fmax(figure, found->median());
            }
        }
        return figure;
    }

    [[nodiscard]] double rate(std::string_view workload, std::string_view contender = "duraq") const {
        return of(workload, "values_per_second", contender);
    }

    [[nodiscard]] double against(std::string_view workload, std::string_view peer) const {
        return rate(workload) / rate(workload, peer);
    }

    [[nodiscard]] double seconds(std::string_view workload) const { return of(workload, "values") / rate(workload); }

private:
    const std::vector<workload_result>* all_;
};

/// Those of duraq's targets that this run has the figures for.
[[nodiscard]] inline std::vector<target_result> judge(const std::vector<workload_result>& workloads) {
    constexpr bool at_least = true;
    constexpr bool at_most = false;
    const medians got{workloads};
    std::vector<target_result> all{
        {"fill: times LMDB with a key per value", got.against("fill", "lmdb"), at_least, 20},
        {"fill: times the best database", got.against("fill", "best"), at_least, 8},
        {"fill: times the plain file", got.against("fill", "file"), at_least, 0.75},
        {"fill: bytes written per value", got.of("fill", "written_bytes_per_value"), at_most, 32},
        {"one-queue: times the plain file", got.against("one-queue", "file"), at_least, 0.7},
        {"drain: times the best database", got.against("drain", "best"), at_least, 8},
        {"events: times the best database", got.against("events", "best"), at_least, 2.5},
        {"events: bytes written over those of the thriftiest database",
         got.of("events", "written_bytes_per_value") / got.of("events", "written_bytes_per_value", "least"), at_most,
         1},
        {"sync-each: times the best database", got.against("sync-each", "best"), at_least, 0.6},
        {"discard: times the rate of fill", got.rate("discard") / got.rate("fill"), at_least, 0.7},
        {"in-step: times the rate of fill", got.rate("in-step") / got.rate("fill"), at_least, 0.7},
        {"turnover: files after 100 turnovers over those after 50",
         got.of("turnover", "file_mib_at_end") / got.of("turnover", "file_mib_half_way"), at_most, 1.1},
        {"producers: the rate of two threads over that of one", got.rate("producers/2") / got.rate("producers/1"),
         at_least, 1},
        {"latency: one commit over the 99.9th percentile of push",
         got.of("latency", "commit_us") / got.of("latency", "push_99.9_us"), at_least, 50},
        {"failover: the mirror's rate over the local one", got.rate("failover", "duraq-mirror") / got.rate("failover"),
         at_least, 0.6},
        {"failover: the Redis storage, times Redis Streams",
         got.rate("failover", "duraq-redis") / got.rate("failover", "redis-streams"), at_least, 5},
        {"large: MiB of RssAnon, 100 million values in 10,000 queues", got.of("large/10k", "rss_anon_mib"), at_most,
         128},
        {"large: MiB of RssAnon, 100 million values in 100,000 queues", got.of("large/100k", "rss_anon_mib"), at_most,
         256},
        {"large: the rate of 100,000 queues over that of 10,000", got.rate("large/100k") / got.rate("large/10k"),
         at_least, 0.6},
        {"large: bytes written per value in 100,000 queues", got.of("large/100k", "written_bytes_per_value"), at_most,
         100},
        {"reopen: time with 100 million values over 10 million",
         got.of("reopen/100m", "reopen_ms") / got.of("reopen/10m", "reopen_ms"), at_most, 2},
        {"reopen: time with a billion values over 10 million",
         got.of("reopen/1b", "reopen_ms") / got.of("reopen/10m", "reopen_ms"), at_most, 2},
        {"reopen: MiB of RssAnon while filling a billion values", got.of("reopen/1b", "filling_rss_anon_mib"), at_most,
         128},
        {"size: bytes of file per value", got.of("size", "file_bytes_per_value"), at_most, 9},
        {"size/clock: bytes of file per value, if readings have 3 decimals",
         got.of("size/clock", "file_bytes_per_value"), at_most, 3},
        {"size/opcua: bytes of file per value, if readings have 3 decimals",
         got.of("size/opcua", "file_bytes_per_value"), at_most, 3},
        {"gateway: MB a day to the device, at 100 ms", got.of("gateway/0.1s", "device_mb_per_day"), at_most, 4500},
        {"gateway: MB a day to the device, at 1 s", got.of("gateway/1s", "device_mb_per_day"), at_most, 550},
        {"gateway: MB a day to the device, at 60 s", got.of("gateway/60s", "device_mb_per_day"), at_most, 250},
        {"scaling: time for ten times the queues", got.seconds("scaling/queues") / got.seconds("scaling/base"), at_most,
         10},
        {"scaling: time for ten times the values", got.seconds("scaling/values") / got.seconds("scaling/base"), at_most,
         10},
        {"scaling: time for ten times the size", got.seconds("scaling/bytes") / got.seconds("scaling/small"), at_most,
         10},
    };
    // A count of zero means that the system did not count, as on tmpfs.
    std::erase_if(all, [](const target_result& one) { return !std::isfinite(one.figure) || one.figure == 0; });
    return all;
}

[[nodiscard]] inline std::string table_of_targets(const std::vector<target_result>& targets) {
    if (targets.empty()) return {};
    std::vector<std::vector<std::string>> rows;
    rows.reserve(targets.size());
    for (const target_result& one : targets) {
        rows.push_back({one.what, brief(one.figure), fmt::format("{} {}", one.at_least ? ">=" : "<=", one.bound),
                        one.met() ? "met" : "MISSED"});
    }
    return fmt::format("duraq against its targets\n{}\n", aligned(rows));
}

} // namespace bench
