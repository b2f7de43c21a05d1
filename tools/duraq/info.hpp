#pragma once

#include "text_formats.hpp"

#include <array>
#include <string>
#include <vector>

namespace tool {

inline std::string_view token_name(const duraq::identity& owner) {
    constexpr std::array<std::string_view, 4> names{"anonymous", "user_name", "certificate", "issued"};
    return names.at(static_cast<std::size_t>(owner.token));
}

/// As `dump` and `drop` take it.
inline std::string queue_name(const duraq::queue_info& queue) {
    return queue.subscription_id == 0 ? std::to_string(queue.id)
                                      : fmt::format("{}/{}", queue.subscription_id, queue.id);
}

inline std::string age_text(const duraq::queue_report& queue, duraq::ticks now) {
    if (!queue.oldest_time || *queue.oldest_time <= 0) return "-";
    const duraq::ticks seconds = std::max<duraq::ticks>(now - *queue.oldest_time, 0) / duraq::ticks_per_second;
    return fmt::format("{}d {:02}:{:02}:{:02}", seconds / 86'400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

inline void print_info(const std::vector<duraq::subscription_report>& subscriptions,
                       const std::vector<duraq::queue_report>& queues) {
    fmt::print("Subscriptions: {}\n", subscriptions.size());
    if (!subscriptions.empty()) fmt::print("{:>12} {:>8} {:>14}  {}\n", "id", "items", "unacknowledged", "owner");
    for (const auto& [record, items, failure] : subscriptions) {
        const std::string owner = fmt::format("{} \"{}\" from \"{}\"", token_name(record.owner),
                                              escaped(record.owner.user_id), escaped(record.owner.application_uri));
        fmt::print("{:>12} {:>8} {:>14}  {}\n", record.id, items.size(), record.unacknowledged.size(),
                   failure.empty() ? owner : "unreadable: " + duraq::printable(failure));
    }
    fmt::print("Queues: {}\n", queues.size());
    constexpr std::string_view row = "{:>12} {:<5} {:>10} {:>10} {:>6} {:>14} {:>10} {:>12}  {}\n";
    if (!queues.empty())
        fmt::print(fmt::runtime(row), "queue", "kind", "values", "capacity", "fill", "age", "dropped", "~bytes",
                   "type");
    for (const duraq::ticks now = duraq::now(); const duraq::queue_report& queue : queues) {
        const duraq::queue_info& info = queue.info;
        fmt::print(fmt::runtime(row), queue_name(info), to_string(info.kind), info.size, info.options.capacity,
                   fmt::format("{:.1f}%", 100.0 * info.size / info.options.capacity), age_text(queue, now),
                   info.counters.dropped, queue.stored_bytes, escaped(info.value_type));
    }
}

inline void print_info_as_json(const std::vector<duraq::subscription_report>& subscriptions,
                               const std::vector<duraq::queue_report>& queues) {
    fmt::print("{{\"subscriptions\":[");
    for (const char* separator = ""; const auto& [record, items, failure] : subscriptions) {
        fmt::print(R"({}
{{"id":{},"items":{},"unacknowledged":{},"owner":{{"token":"{}","user_id":{},"application_uri":{}}},"failure":{}}})",
                   std::exchange(separator, ","), record.id, items.size(), record.unacknowledged.size(),
                   token_name(record.owner), json_string(record.owner.user_id),
                   json_string(record.owner.application_uri), failure.empty() ? "null" : json_string(failure));
    }
    fmt::print("],\"queues\":[");
    for (const char* separator = ""; const auto& [info, bytes, oldest_time] : queues) {
        fmt::print(R"({}
{{"queue":"{}","kind":"{}","type":{},"values":{},"capacity":{},"oldest_time":{},"dropped":{},"bytes":{}}})",
                   std::exchange(separator, ","), queue_name(info), to_string(info.kind), json_string(info.value_type),
                   info.size, info.options.capacity, time_text(oldest_time.value_or(0), true), info.counters.dropped,
                   bytes);
    }
    fmt::print("]}}\n");
}

} // namespace tool
