#pragma once

#include "escaping.hpp"

#include <duraq/maintenance/detail/overview.hpp>
#include <duraq/subscription/format.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// `duraq info`, for people.
namespace tool {

using duraq::detail::overview;

inline std::string span_text(duraq::ticks span) {
    const duraq::ticks seconds = std::max<duraq::ticks>(span, 0) / duraq::ticks_per_second;
    return fmt::format("{}d {:02}:{:02}:{:02}", seconds / 86'400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

inline std::string size_text(std::uint64_t bytes) {
    constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
    double amount = static_cast<double>(bytes) / 1024;
    std::size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
    return fmt::format("{:.1f} {}", amount, units.at(unit));
}

/// Clients choose names, and a long one must not fill the screen.
inline std::string shortened(std::string_view text) {
    constexpr std::size_t most_bytes = 200;
    return escaped(text.substr(0, most_bytes)) + (text.size() > most_bytes ? "..." : "");
}

inline std::string age_text(const duraq::detail::backlog_total& backlog, duraq::ticks time) {
    return backlog.oldest_time > 0 ? span_text(backlog.age(time)) : "-";
}

inline void print_store(const overview& store) {
    fmt::print("Store: {}\nSpace: {} used", store.open ? "in use" : "not in use", size_text(store.stored_bytes));
    if (store.running && store.running->quota_bytes != 0) {
        const std::uint64_t quota = store.running->quota_bytes;
        fmt::print(", {}% of the quota of {}", 100 * store.stored_bytes / quota, size_text(quota));
    } else if (store.running) {
        fmt::print(", with no quota");
    }
    if (store.disk_free_bytes) fmt::print("; {} free on its disk", size_text(*store.disk_free_bytes));
    fmt::print("\nBacklog: {} values; age {}; {} dropped", store.backlog.values, age_text(store.backlog, store.time),
               store.backlog.dropped);
    if (store.backlog.dropped_after_read != 0)
        fmt::print(", of which the reader had already got {}", store.backlog.dropped_after_read);
    fmt::print("\n");
    if (!store.running || !store.open) return;
    fmt::print("Since it was opened: {} values refused, {} commits failed\n", store.running->values_refused,
               store.running->commit_failures);
    if (const auto lag = store.running->mirror_lag)
        fmt::print("Mirror: {:.1f} s behind\n", std::chrono::duration<double>{*lag}.count());
}

inline void print_count(std::string_view what, std::size_t count, std::size_t most) {
    fmt::print("\n{}: {}{}\n", what, count,
               count > most ? fmt::format("; the {} fullest follow, and --all lists all", most) : "");
}

inline std::string expiry_text(const duraq::detail::subscription_overview& one, const overview& store) {
    if (!one.client || one.client->connected) return "-";
    // A stopped server's clock for it stands still.
    return span_text(store.open ? one.client->expires - store.time : duraq::detail::lifetime_left(one.record));
}

inline void print_subscriptions(const overview& store, std::size_t most) {
    print_count("Subscriptions", store.subscriptions.size(), most);
    constexpr std::string_view row = "{:>12} {:>6} {:>10} {:>7} {:<9} {:<20} {:>13}  {}\n";
    if (!store.subscriptions.empty())
        fmt::print(fmt::runtime(row), "id", "items", "values", "unacked", "client", "last seen", "expires in", "owner");
    for (const auto* one : store.worst_subscriptions(most)) {
        const duraq::subscription_record& record = one->record;
        const auto client = one->client.value_or(duraq::detail::presence{});
        std::string seen = client.connected ? "now" : "-";
        if (!client.connected && client.last_seen > 0)
            seen = duraq::to_iso_string(client.last_seen).substr(0, 19) + 'Z';
        const std::string owner =
            fmt::format(R"({} "{}" from "{}"{})", to_string(record.owner.token), shortened(record.owner.user_id),
                        shortened(record.owner.application_uri), record.kept ? ", kept" : "");
        const char* state = client.connected ? "connected" : "away";
        fmt::print(fmt::runtime(row), record.id, one->backlog.queues, one->backlog.values, record.unacknowledged.size(),
                   one->client ? state : "unknown", seen, expiry_text(*one, store), owner);
    }
}

inline void print_queues(const overview& store, std::size_t most) {
    print_count("Queues", store.queues.size(), most);
    constexpr std::string_view row = "{:>12} {:<5} {:>10} {:>10} {:>6} {:>13} {:>10} {:>11}  {:<15}  {}\n";
    if (!store.queues.empty()) {
        fmt::print(fmt::runtime(row), "queue", "kind", "values", "capacity", "fill", "age", "dropped", "~bytes", "type",
                   "name");
    }
    for (const auto* one : store.worst_queues(most)) {
        const duraq::queue_info& info = one->info;
        fmt::print(fmt::runtime(row), duraq::detail::queue_address(info), to_string(info.kind), info.size,
                   info.options.capacity, fmt::format("{:.1f}%", 100.0 * info.size / info.options.capacity),
                   age_text(one->backlog, store.time), info.counters.dropped, one->backlog.bytes,
                   shortened(info.value_type), shortened(duraq::detail::name_of(*store.storage, info)));
    }
}

/// Shows the `most` worst of each list, and every subscription that cannot be read.
inline void print_info(const overview& store, const std::vector<duraq::subscription_report>& reports,
                       std::size_t most) {
    print_store(store);
    print_subscriptions(store, most);
    for (const duraq::subscription_report& one : reports) {
        if (!one.error.empty()) fmt::print("{:>12} unreadable: {}\n", one.record.id, duraq::printable(one.error));
    }
    print_queues(store, most);
}

} // namespace tool
