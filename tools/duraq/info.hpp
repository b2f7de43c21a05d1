#pragma once

#include "info_readers.hpp"
#include "info_text.hpp"

#include <duraq/maintenance/store_reader.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// `duraq info`, for people.
namespace tool {

inline void print_store(const overview& store) {
    fmt::print("Store: {}\nSpace: {} used", store.open ? "in use" : "not in use", size_text(store.stored_bytes));
    if (store.running && store.running->quota_bytes != 0) {
        const std::uint64_t quota = store.running->quota_bytes;
        fmt::print(", {}% of the quota of {}", 100 * store.stored_bytes / quota, size_text(quota));
    } else if (store.running) {
        fmt::print(", with no quota");
    }
    fmt::print("\nFiles: {}, with free pages and side files", size_text(store.directory_bytes.value_or(0)));
    if (store.disk_free_bytes) fmt::print("; {} free on its disk", size_text(*store.disk_free_bytes));
    fmt::print("\nBacklog: {} values; age {}; {} dropped", store.backlog.values, age_text(store.backlog, store.time),
               store.backlog.dropped);
    if (store.backlog.dropped_after_read != 0)
        fmt::print(", of which the reader had already got {}", store.backlog.dropped_after_read);
    fmt::print("\n");
    if (const auto [overflow, expiry, refusal] = store.lost; overflow != 0 || expiry != 0 || refusal != 0)
        fmt::print("Kept users have lost: {} values by overflow, {} by expiry, {} by refusal\n", overflow, expiry,
                   refusal);
    if (!store.running || !store.open) return;
    fmt::print("Since it was opened: {} values refused, {} commits failed\n", store.running->values_refused,
               store.running->commit_failures);
    if (const auto lag = store.running->mirror_lag)
        fmt::print("Mirror: {:.1f} s behind\n", std::chrono::duration<double>{*lag}.count());
}

inline std::string expiry_text(const subscription_overview& one, const overview& store) {
    // No values are lost when a kept client's own subscription expires.
    if (!one.client || one.client->connected || duraq::detail::reads_recordings(one.record)) return "-";
    // The lifetime does not run down while the server is stopped.
    return span_text(store.open ? one.client->expires - store.time : duraq::detail::lifetime_left(one.record));
}

/// `reports` are in the order of their ids.
inline void print_subscriptions(const overview& store, const std::vector<duraq::subscription_report>& reports,
                                std::size_t most) {
    const std::size_t count = store.subscriptions.size() - store.kept_users().size();
    print_count("Subscriptions", count, most, "fullest");
    constexpr std::string_view row = "{:>12} {:>6} {:>10} {:>7} {:<9} {:<20} {:>13}  {}\n";
    if (count != 0)
        fmt::print(fmt::runtime(row), "id", "items", "values", "unacked", "client", "last seen", "expires in", "owner");
    for (const auto* one : store.worst_subscriptions(most, std::not_fn(&subscription_overview::is_kept_user))) {
        const duraq::subscription_record& record = one->record;
        const auto report =
            std::ranges::lower_bound(reports, record.id, {}, [](const auto& each) { return each.record.id; });
        const auto client = one->client.value_or(duraq::detail::presence{});
        const char* state = client.connected ? "connected" : "away";
        fmt::print(fmt::runtime(row), record.id, report != reports.end() ? report->items.size() : 0,
                   duraq::detail::reads_recordings(record) ? "-" : std::to_string(one->backlog.values),
                   record.unacknowledged.size(), one->client ? state : "unknown",
                   seen_text(client.connected, client.last_seen), expiry_text(*one, store),
                   owner_text(record.owner) + (record.kept ? ", kept" : ""));
    }
}

inline void print_queues(const overview& store, std::size_t most) {
    const std::size_t count = store.queues.size() - store.recordings().size();
    print_count("Queues", count, most, "fullest");
    constexpr std::string_view row = "{:>12} {:<5} {:>10} {:>10} {:>6} {:>13} {:>10} {:>11}  {:<15}  {}\n";
    if (count != 0) {
        fmt::print(fmt::runtime(row), "queue", "kind", "values", "capacity", "fill", "age", "dropped", "~bytes", "type",
                   "name");
    }
    for (const auto* one : store.worst_queues(most, std::not_fn(&queue_overview::is_recording))) {
        const duraq::queue_info& info = one->info;
        fmt::print(fmt::runtime(row), duraq::detail::queue_address(info), to_string(info.kind), info.size,
                   info.options.capacity, share_text(1.0 * info.size / info.options.capacity),
                   age_text(one->backlog, store.time), info.counters.dropped, one->backlog.bytes,
                   shortened(info.value_type), shortened(duraq::detail::name_of(*store.storage, info)));
        print_named_readers(info, most);
    }
}

/// Shows the `most` worst of each list, and every subscription that cannot be read.
inline void print_info(const overview& store, const std::vector<duraq::subscription_report>& reports,
                       std::size_t most) {
    print_store(store);
    print_subscriptions(store, reports, most);
    for (const duraq::subscription_report& one : reports) {
        if (!one.error.empty()) fmt::print("{:>12} unreadable: {}\n", one.record.id, duraq::printable(one.error));
    }
    print_kept_users(store, most);
    print_recordings(store, most);
    print_queues(store, most);
}

} // namespace tool
