#pragma once

#include "text_formats.hpp"

#include <duraq/maintenance/detail/overview.hpp>
#include <duraq/subscription/format.hpp>

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// `duraq info --json`. Scripts read it, so members are only ever added, at the end of their object.
namespace tool {

template <class Value>
    requires std::is_arithmetic_v<Value>
std::string or_null(bool is_known, Value value) {
    return is_known ? fmt::format("{}", value) : "null";
}

inline std::string subscription_json(const duraq::subscription_report& report,
                                     const duraq::detail::subscription_overview& more) {
    const auto& [record, items, failure] = report;
    const auto client = more.client.value_or(duraq::detail::presence{});
    return fmt::format(
        R"({{"id":{},"items":{},"unacknowledged":{},"owner":{{"token":"{}","user_id":{},"application_uri":{}}},)"
        R"("failure":{},"values":{},"kept":{},"connected":{},"last_seen":{},"expires":{},"lifetime_left_seconds":{}}})",
        record.id, items.size(), record.unacknowledged.size(), to_string(record.owner.token),
        json_string(record.owner.user_id), json_string(record.owner.application_uri),
        failure.empty() ? "null" : json_string(failure), more.backlog.values, record.kept.has_value(),
        or_null(more.client.has_value(), client.connected), time_text(client.last_seen, true),
        time_text(client.expires, true), duraq::detail::lifetime_left(record) / duraq::ticks_per_second);
}

inline std::string queue_json(const duraq::detail::queue_overview& queue, std::string_view name) {
    const duraq::queue_info& info = queue.info;
    return fmt::format(
        R"({{"queue":"{}","kind":"{}","type":{},"values":{},"capacity":{},"oldest_time":{},"dropped":{},"bytes":{},)"
        R"("name":{},"dropped_after_read":{}}})",
        duraq::detail::queue_address(info), to_string(info.kind), json_string(info.value_type), info.size,
        info.options.capacity, time_text(queue.backlog.oldest_time, true), info.counters.dropped, queue.backlog.bytes,
        name.empty() ? "null" : json_string(name), info.counters.dropped_after_read);
}

inline std::string store_json(const duraq::detail::overview& store) {
    const bool runs = store.running && store.open;
    const auto live = store.running.value_or(duraq::detail::running_figures{});
    const std::chrono::duration<double> lag = live.mirror_lag.value_or(std::chrono::nanoseconds{});
    return fmt::format(R"({{"open":{},"stored_bytes":{},"quota_bytes":{},"disk_free_bytes":{},"values_refused":{},)"
                       R"("commit_failures":{},"mirror_lag_seconds":{}}})",
                       store.open, store.stored_bytes, or_null(live.quota_bytes != 0, live.quota_bytes),
                       or_null(store.disk_free_bytes.has_value(), store.disk_free_bytes.value_or(0)),
                       or_null(runs, live.values_refused), or_null(runs, live.commit_failures),
                       or_null(live.mirror_lag.has_value(), lag.count()));
}

/// Everything, in the order of the ids.
inline void print_info_as_json(const duraq::detail::overview& store,
                               const std::vector<duraq::subscription_report>& reports) {
    fmt::print("{{\"subscriptions\":[");
    for (const char* separator = ""; const duraq::subscription_report& one : reports) {
        const auto more = store.subscriptions.find(one.record.id);
        fmt::print("{}\n{}", std::exchange(separator, ","),
                   subscription_json(one, more != store.subscriptions.end() ? more->second
                                                                            : duraq::detail::subscription_overview{}));
    }
    fmt::print("],\"queues\":[");
    for (const char* separator = ""; const duraq::detail::queue_overview& one : store.queues) {
        fmt::print("{}\n{}", std::exchange(separator, ","),
                   queue_json(one, duraq::detail::name_of(*store.storage, one.info)));
    }
    fmt::print("],\n\"store\":{}}}\n", store_json(store));
}

} // namespace tool
