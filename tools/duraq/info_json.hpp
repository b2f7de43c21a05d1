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

/// The JSON array of what `to_json` makes of each element.
template <class Element, class ToJson>
std::string json_list(const std::vector<Element>& elements, const ToJson& to_json) {
    std::string list = "[";
    for (const Element& one : elements) list.append(list.size() == 1 ? "" : ",").append(to_json(one));
    return list + ']';
}

inline std::string seconds_or_null(std::optional<duraq::ticks> span) {
    return or_null(span.has_value(), span.value_or(0) / duraq::ticks_per_second);
}

inline std::string subscription_json(const duraq::subscription_report& report,
                                     const duraq::detail::subscription_overview& more) {
    const auto& [record, items, failure] = report;
    const auto client = more.client.value_or(duraq::detail::presence{});
    const duraq::ticks lifetime = duraq::detail::lifetime_left(record);
    const duraq::ticks lifetime_left = more.clients.lifetime_left.value_or(lifetime);
    return fmt::format(
        R"({{"id":{},"items":{},"unacknowledged":{},"owner":{{"token":"{}","user_id":{},"application_uri":{}}},)"
        R"("failure":{},"values":{},"kept":{},"connected":{},"last_seen":{},"expires":{},"lifetime_left_seconds":{},)"
        R"("holds_recordings":{},"reads_recordings":{}}})",
        record.id, items.size(), record.unacknowledged.size(), to_string(record.owner.token),
        json_string(record.owner.user_id), json_string(record.owner.application_uri),
        failure.empty() ? "null" : json_string(failure), more.backlog.values, record.kept.has_value(),
        or_null(more.client.has_value(), client.connected), time_text(client.last_seen, true),
        time_text(client.expires, true), lifetime_left / duraq::ticks_per_second, more.is_kept_user(),
        duraq::detail::reads_recordings(record));
}

inline std::string queue_json(const duraq::detail::queue_overview& queue, std::string_view name) {
    const duraq::queue_info& info = queue.info;
    const std::string readers = json_list(info.readers, [](const duraq::reader_info& reader) {
        return fmt::format(R"({{"name":{},"behind":{},"missed":{}}})", json_string(reader.name), reader.size,
                           reader.missed);
    });
    return fmt::format(
        R"({{"queue":"{}","kind":"{}","type":{},"values":{},"capacity":{},"oldest_time":{},"dropped":{},"bytes":{},)"
        R"("name":{},"dropped_after_read":{},"readers":{}}})",
        duraq::detail::queue_address(info), to_string(info.kind), json_string(info.value_type), info.size,
        info.options.capacity, time_text(queue.oldest_time, true), info.counters.dropped, queue.bytes,
        name.empty() ? "null" : json_string(name), info.counters.dropped_after_read, readers);
}

inline std::string recording_json(const duraq::detail::queue_overview& recording,
                                  const duraq::detail::overview& store) {
    const duraq::queue_info& info = recording.info;
    const std::string readers = json_list(recording.readers, [&](const duraq::detail::reader_overview& reader) {
        return fmt::format(R"({{"name":{},"application_uri":{},"state":"{}","behind":{},"missed":{},"last_seen":{},)"
                           R"("expires":{},"lifetime_left_seconds":{},"item":"{}/{}"}})",
                           json_string(reader.info.name), json_string(reader.application_uri),
                           to_string(reader.standing), reader.info.size, reader.info.missed,
                           time_text(reader.last_seen, true), time_text(store.expiry_after(reader.lifetime_left), true),
                           seconds_or_null(reader.lifetime_left), reader.item.subscription, reader.item.id);
    });
    return fmt::format(
        R"({{"queue":"{}","subscription":{},"name":{},"values":{},"capacity":{},"oldest_time":{},"readers":{}}})",
        duraq::detail::queue_address(info), info.subscription_id,
        json_string(duraq::detail::name_of(*store.storage, info)), recording.backlog.values, info.options.capacity,
        time_text(recording.backlog.oldest_time, true), readers);
}

inline std::string store_json(const duraq::detail::overview& store) {
    const bool runs = store.running && store.open;
    const auto live = store.running.value_or(duraq::detail::running_figures{});
    const std::chrono::duration<double> lag = live.mirror_lag.value_or(std::chrono::nanoseconds{});
    const auto [overflow, expiry, refusal] = store.lost;
    return fmt::format(R"({{"open":{},"stored_bytes":{},"quota_bytes":{},"disk_free_bytes":{},"values_refused":{},)"
                       R"("commit_failures":{},"mirror_lag_seconds":{},)"
                       R"("kept_lost_values":{{"overflow":{},"expiry":{},"refusal":{}}},"directory_bytes":{}}})",
                       store.open, store.stored_bytes, or_null(live.quota_bytes != 0, live.quota_bytes),
                       or_null(store.disk_free_bytes.has_value(), store.disk_free_bytes.value_or(0)),
                       or_null(runs, live.values_refused), or_null(runs, live.commit_failures),
                       or_null(live.mirror_lag.has_value(), lag.count()), overflow, expiry, refusal,
                       store.directory_bytes.value_or(0));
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
    fmt::print("],\n\"store\":{},\n\"recordings\":[", store_json(store));
    for (const char* separator = ""; const duraq::detail::queue_overview* one : store.recordings())
        fmt::print("{}\n{}", std::exchange(separator, ","), recording_json(*one, store));
    fmt::print("]}}\n");
}

} // namespace tool
