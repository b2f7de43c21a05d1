#pragma once

#include <cstdint>

namespace duraq {

/// An OPC UA StatusCode.
using status_code = std::uint32_t;

namespace status {

inline constexpr status_code good = 0;
inline constexpr status_code good_subscription_transferred = 0x002D0000;
inline constexpr status_code bad_internal_error = 0x80020000;
inline constexpr status_code bad_resource_unavailable = 0x80040000;
inline constexpr status_code bad_encoding_limits_exceeded = 0x80080000;
inline constexpr status_code bad_timeout = 0x800A0000;
inline constexpr status_code bad_nothing_to_do = 0x800F0000;
inline constexpr status_code bad_user_access_denied = 0x801F0000;
inline constexpr status_code bad_session_id_invalid = 0x80250000;
inline constexpr status_code bad_session_closed = 0x80260000;
inline constexpr status_code bad_subscription_id_invalid = 0x80280000;
inline constexpr status_code bad_no_communication = 0x80310000;
inline constexpr status_code bad_waiting_for_initial_data = 0x80320000;
inline constexpr status_code bad_node_id_unknown = 0x80340000;
inline constexpr status_code bad_not_supported = 0x803D0000;
inline constexpr status_code bad_monitoring_mode_invalid = 0x80410000;
inline constexpr status_code bad_monitored_item_id_invalid = 0x80420000;
inline constexpr status_code bad_filter_not_allowed = 0x80450000;
inline constexpr status_code bad_too_many_subscriptions = 0x80770000;
inline constexpr status_code bad_too_many_publish_requests = 0x80780000;
inline constexpr status_code bad_no_subscription = 0x80790000;
inline constexpr status_code bad_sequence_number_unknown = 0x807A0000;
inline constexpr status_code bad_message_not_available = 0x807B0000;
inline constexpr status_code bad_secure_channel_closed = 0x80860000;
inline constexpr status_code bad_deadband_filter_invalid = 0x808E0000;
inline constexpr status_code bad_data_unavailable = 0x809E0000;
inline constexpr status_code bad_invalid_state = 0x80AF0000;
inline constexpr status_code bad_operation_abandoned = 0x80B30000;
inline constexpr status_code bad_too_many_monitored_items = 0x80DB0000;

/// The bits ORed into the status of the first value after a gap.
inline constexpr status_code overflow = 0x0480;
/// If a data queue drops a value that has one of these bits, the next value gets the bit.
inline constexpr status_code semantics_changed = 0x4000;
inline constexpr status_code structure_changed = 0x8000;

[[nodiscard]] constexpr bool has_overflow(status_code code) noexcept {
    return (code & overflow) == overflow;
}

} // namespace status
} // namespace duraq
