#pragma once

#include <duraq/core/detail/fmt.hpp>
#include <duraq/format.hpp>
#include <duraq/subscription/records.hpp>

#include <string>
#include <string_view>

// As duraq/format.hpp, for the records of subscriptions and items.
namespace duraq {

[[nodiscard]] constexpr std::string_view to_string(monitoring_mode value) noexcept {
    switch (value) {
    case monitoring_mode::disabled: return "disabled";
    case monitoring_mode::sampling: return "sampling";
    case monitoring_mode::reporting: return "reporting";
    }
    return "unknown";
}

[[nodiscard]] constexpr std::string_view to_string(timestamps_to_return value) noexcept {
    switch (value) {
    case timestamps_to_return::source: return "source";
    case timestamps_to_return::server: return "server";
    case timestamps_to_return::both: return "both";
    case timestamps_to_return::neither: return "neither";
    }
    return "unknown";
}

[[nodiscard]] constexpr std::string_view to_string(data_change_trigger value) noexcept {
    switch (value) {
    case data_change_trigger::status: return "status";
    case data_change_trigger::status_value: return "status_value";
    case data_change_trigger::status_value_timestamp: return "status_value_timestamp";
    case data_change_trigger::every_sample: return "every_sample";
    }
    return "unknown";
}

[[nodiscard]] constexpr std::string_view to_string(deadband_type value) noexcept {
    switch (value) {
    case deadband_type::none: return "none";
    case deadband_type::absolute: return "absolute";
    case deadband_type::percent: return "percent";
    }
    return "unknown";
}

[[nodiscard]] constexpr std::string_view to_string(token_type value) noexcept {
    switch (value) {
    case token_type::anonymous: return "anonymous";
    case token_type::user_name: return "user_name";
    case token_type::certificate: return "certificate";
    case token_type::issued: return "issued";
    }
    return "unknown";
}

[[nodiscard]] constexpr std::string_view to_string(security_mode value) noexcept {
    switch (value) {
    case security_mode::none: return "none";
    case security_mode::sign: return "sign";
    case security_mode::sign_and_encrypt: return "sign_and_encrypt";
    }
    return "unknown";
}

namespace detail {

template <class T>
concept record_enum =
    one_of<T, monitoring_mode, timestamps_to_return, data_change_trigger, deadband_type, token_type, security_mode>;

[[nodiscard]] std::string_view record_text(record_enum auto value) noexcept {
    return to_string(value);
}

/// Without the issued token, which is a secret.
[[nodiscard]] inline std::string record_text(const identity& who) {
    return fmt::format("token={} user={} application={} security={}", to_string(who.token), payload_text(who.user_id),
                       payload_text(who.application_uri), to_string(who.security));
}

[[nodiscard]] inline std::string record_text(const subscription_settings& settings) {
    return fmt::format("publishing_interval_ms={} lifetime_count={} keep_alive_count={} max_notifications={} "
                       "max_bytes={} priority={}",
                       settings.publishing_interval_ms, settings.lifetime_count, settings.keep_alive_count,
                       settings.max_notifications, settings.max_bytes, settings.priority);
}

[[nodiscard]] inline std::string record_text(const subscription_record& record) {
    return fmt::format("subscription {} {} publishing_enabled={} lifetime_used={} next_sequence_number={} "
                       "unacknowledged={} {}{}",
                       record.id, record_text(record.settings), record.publishing_enabled, record.lifetime_used,
                       record.next_sequence_number, record.unacknowledged.size(), record_text(record.owner),
                       record.kept ? fmt::format(" kept left={}", record.kept->left) : "");
}

[[nodiscard]] inline std::string record_text(const data_change_filter& filter) {
    return fmt::format("trigger={} deadband={} deadband_value={}", to_string(filter.trigger),
                       to_string(filter.deadband), filter.deadband_value);
}

[[nodiscard]] inline std::string record_text(const item_target& target) {
    return fmt::format("namespace={} node={} attribute={}", payload_text(target.namespace_uri),
                       payload_text(target.node), target.attribute_id);
}

[[nodiscard]] inline std::string record_text(const item_settings& settings) {
    return fmt::format("client_handle={} sampling_interval_ms={} queue_size={} discard={} timestamps={} {}",
                       settings.client_handle, settings.sampling_interval_ms, settings.queue_size,
                       to_string(settings.discard), to_string(settings.timestamps), record_text(settings.filter));
}

[[nodiscard]] inline std::string record_text(const item_record& record) {
    return fmt::format("item {} of subscription {} {} mode={} {} links={}", record.id, record.subscription_id,
                       record_text(record.target), to_string(record.mode), record_text(record.settings),
                       payload_text(record.links));
}

template <class T>
concept has_record_text = record_enum<T> || one_of<T, identity, subscription_settings, subscription_record,
                                                   data_change_filter, item_target, item_settings, item_record>;

} // namespace detail
} // namespace duraq

template <duraq::detail::has_record_text T>
struct fmt::formatter<T> : duraq::detail::text_formatter {
    auto format(const T& value, auto& context) const { return write(duraq::detail::record_text(value), context); }
};
