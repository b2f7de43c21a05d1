#pragma once

#include <duraq/core/detail/fmt.hpp>
#include <duraq/core/detail/text_formatter.hpp>
#include <duraq/core/error.hpp>
#include <duraq/core/log.hpp>
#include <duraq/core/printable.hpp>
#include <duraq/core/queue_options.hpp>
#include <duraq/core/statistics.hpp>
#include <duraq/core/time.hpp>
#include <duraq/queue/data_value.hpp>
#include <duraq/queue/event.hpp>
#include <duraq/serializer/stored_name.hpp>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>

// fmt formatters for the queues' types. Each takes a string's format specification, such as {:>20}.
// The text is for people, and may change.
namespace duraq::detail {

/// Any payload as one printable line: its own formatter if it has one, and otherwise its type's name.
template <class T>
[[nodiscard]] std::string payload_text(const T& value) {
    if constexpr (std::same_as<T, std::string>) {
        return '"' + printable(value) + '"';
    } else if constexpr (is_vector<T>) {
        std::string text = "[";
        for (const auto& element : value)
            text += (text.size() == 1 ? "" : ", ") + payload_text<typename T::value_type>(element);
        return text + "]";
    } else if constexpr (std::same_as<T, std::monostate>) {
        return "none";
    } else if constexpr (is_std_optional<T>) {
        return value ? payload_text(*value) : "none";
    } else if constexpr (is_std_variant<T>) {
        return std::visit([](const auto& held) { return payload_text(held); }, value);
    } else if constexpr (std::is_enum_v<T> && !std::is_constructible_v<fmt::formatter<T>>) {
        return fmt::format("{}", +static_cast<std::underlying_type_t<T>>(value));
    } else if constexpr (fmt::is_formattable<T>::value) {
        return printable(fmt::format("{}", value));
    } else {
        return "<" + type_name<T>() + ">";
    }
}

template <class T>
[[nodiscard]] std::string text_of(const data_value<T>& sample) {
    return fmt::format("{} status=0x{:08X}{} source={} server={}", payload_text(sample.value), sample.status,
                       sample.overflow() ? " (overflow)" : "", to_iso_string(sample.source_time),
                       to_iso_string(sample.server_time));
}

template <class E>
[[nodiscard]] std::string text_of(const queued_event<E>& event) {
    return fmt::format("{} time={}", event.overflow ? "(overflow)" : payload_text(event.value),
                       to_iso_string(event.time));
}

[[nodiscard]] inline std::string text_of(const queue_options& options) {
    return fmt::format("capacity={} discard={} keep_diagnostics={} sampling_interval_ticks={}{}", options.capacity,
                       to_string(options.discard), options.keep_diagnostics, options.sampling_interval_ticks,
                       options.max_age_ticks == 0 ? "" : fmt::format(" max_age_ticks={}", options.max_age_ticks));
}

[[nodiscard]] inline std::string text_of(const queue_counters& counters) {
    return fmt::format(
        "dropped={} overwritten={} duplicates={}{}", counters.dropped, counters.overwritten, counters.duplicates,
        counters.dropped_after_read == 0 ? "" : fmt::format(" dropped_after_read={}", counters.dropped_after_read));
}

[[nodiscard]] inline std::string text_of(const queue_info& info) {
    const std::string owner = info.subscription_id == 0 ? "" : fmt::format(" of subscription {}", info.subscription_id);
    return fmt::format("{} queue {}{}{} type={} serializer={} size={} {} {}", to_string(info.kind), info.id, owner,
                       info.name.empty() ? "" : " name=" + payload_text(info.name), printable(info.value_type),
                       printable(info.serializer), info.size, text_of(info.options), text_of(info.counters));
}

[[nodiscard]] inline std::string text_of(const mirror_status& mirror) {
    return fmt::format(
        "state={} epoch={} position={} confirmed_position={} lag_ms={} backlog_bytes={} shipped_bytes={}",
        to_string(mirror.state), mirror.epoch, mirror.position, mirror.confirmed_position,
        mirror.lag / std::chrono::milliseconds{1}, mirror.backlog_bytes, mirror.shipped_bytes);
}

[[nodiscard]] inline std::string text_of(const store_statistics& totals) {
    return fmt::format("queues={} pushed={} consumed={} dropped={} commits={} commit_failures={} committed_bytes={} "
                       "uncommitted_bytes={} journal_bytes={}{}",
                       totals.queues, totals.values_pushed, totals.values_consumed, totals.values_dropped,
                       totals.commits, totals.commit_failures, totals.committed_bytes, totals.uncommitted_bytes,
                       totals.journal_bytes, totals.mirror ? " mirror: " + text_of(*totals.mirror) : "");
}

template <one_of<errc, log_level, discard, queue_kind, mirror_state, commit_reason> Enum>
[[nodiscard]] std::string_view text_of(Enum value) noexcept {
    return to_string(value);
}

template <class T>
inline constexpr bool is_queued_value = false;
template <class T>
inline constexpr bool is_queued_value<data_value<T>> = true;
template <class E>
inline constexpr bool is_queued_value<queued_event<E>> = true;

template <class T>
concept has_queue_text =
    is_queued_value<T> || one_of<T, queue_options, queue_counters, queue_info, store_statistics, mirror_status, errc,
                                 log_level, discard, queue_kind, mirror_state, commit_reason>;

} // namespace duraq::detail

template <duraq::detail::has_queue_text T>
struct fmt::formatter<T> : duraq::detail::text_formatter {
    auto format(const T& value, auto& context) const { return write(duraq::detail::text_of(value), context); }
};
