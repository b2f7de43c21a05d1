#pragma once

#include <duraq/publish/detail/message_codec.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace duraq::detail {

struct message_limits {
    std::size_t notifications = 0;
    /// A single notification may exceed `bytes`, but never `client_bytes`.
    std::size_t bytes = 0;
    std::size_t client_bytes = 0;
    std::size_t overhead_bytes = 0;

    /// The lower of two limits, of which 0 means none.
    [[nodiscard]] static std::size_t tighter(std::size_t left, std::size_t right) noexcept {
        return left == 0 || (right != 0 && right < left) ? right : left;
    }
};

template <any_subscription_store Store>
using overflow_renderer = std::function<typename Store::event_type(const item_record&, ticks)>;

/// Gathers notifications into one message, both as values and as the bytes to retain, until a limit is reached.
template <any_subscription_store Store>
class message_builder {
public:
    using message_type = notification_message<typename Store::value_type, typename Store::event_type>;

    message_builder(std::uint32_t sequence_number, ticks publish_time, const message_limits& limits, bool decodes,
                    const overflow_renderer<Store>& render_overflow)
        : message{sequence_number, publish_time}, stored{publish_time}, limits_{limits}, decodes_{decodes},
          render_overflow_{&render_overflow} {}

    /// Has no notifications unless `decodes` is set.
    message_type message;
    message_writer stored;
    /// How many notifications were too large for the client, and became a status or an overflow event.
    std::size_t oversized = 0;
    std::size_t overflow_events = 0;

    [[nodiscard]] std::size_t count() const noexcept { return count_; }
    [[nodiscard]] std::size_t room() const noexcept { return out_of_bytes_ ? 0 : limits_.notifications - count(); }

    [[nodiscard]] std::size_t bytes_left() const noexcept { return limits_.bytes - std::min(limits_.bytes, bytes_); }

    /// Returns whether the notification fitted. If this throws, the message is unchanged.
    DURAQ_ALWAYS_INLINE bool add(const item_record& item, notification_kind kind, const entry& value) {
        const bool has_payload = kind == notification_kind::data_change || kind == notification_kind::event;
        const bool too_large = has_payload && limits_.client_bytes != 0 && size_of(value) > limits_.client_bytes;
        return has_payload && !too_large ? add_as_is(item, kind, value) : add_stand_in(item, copy_of(value), too_large);
    }

    /// As add(), for Bad_DataUnavailable or an overflow event in place of what cannot be read.
    bool add_blockage(const item_record& item) {
        return add_stand_in(item, {0, message.publish_time, message.publish_time, status::bad_data_unavailable}, false);
    }

private:
    using serializer = typename Store::store_type::serializer_type;

    /// Adds a status without a value, or an overflow event, in place of `original`.
    DURAQ_NOINLINE bool add_stand_in(const item_record& item, entry original, bool too_large) {
        const bool is_event = item.kind() == queue_kind::event;
        auto kind = is_event ? notification_kind::overflow_marker : notification_kind::status_only;
        const status_code cause = too_large ? status::bad_encoding_limits_exceeded : original.status;
        entry value{0, original.source_time, original.server_time, is_event ? 0 : cause, original.gap};
        std::string rendered;
        if (is_event && *render_overflow_) {
            kind = notification_kind::overflow_event;
            save_payload<typename Store::event_type, serializer>((*render_overflow_)(item, value.server_time), value,
                                                                 rendered);
        }
        if (!add_as_is(item, kind, value)) return false;
        oversized += too_large ? 1 : 0;
        overflow_events += is_event ? 1 : 0;
        return true;
    }

    DURAQ_ALWAYS_INLINE bool add_as_is(const item_record& item, notification_kind kind, entry value) {
        const bool is_event = queue_kind_of(kind) == queue_kind::event;
        out_of_bytes_ = bytes_ + size_of(value) > limits_.bytes && count() != 0;
        if (out_of_bytes_) return false;
        if (!is_event) clear_unwanted_times(value, item.settings.timestamps);
        const item_handles handles{item.id, item.settings.client_handle};
        decodes_ ? decode_and_store(kind, handles, copy_of(value)) : stored.add(kind, handles, value);
        bytes_ += size_of(value);
        ++count_;
        return true;
    }

    DURAQ_NOINLINE void decode_and_store(notification_kind kind, item_handles handles, entry value) {
        add_notification<typename Store::value_type, typename Store::event_type, serializer>(message, kind, handles,
                                                                                             value);
        try {
            stored.add(kind, handles, value);
        } catch (...) {
            queue_kind_of(kind) == queue_kind::event ? message.events.pop_back() : message.data_changes.pop_back();
            throw;
        }
    }

    [[nodiscard]] std::size_t size_of(const entry& value) const noexcept {
        return notification_bytes(value, limits_.overhead_bytes);
    }

    static void clear_unwanted_times(entry& value, timestamps_to_return wanted) noexcept {
        if (wanted != timestamps_to_return::source && wanted != timestamps_to_return::both) value.source_time = 0;
        if (wanted != timestamps_to_return::server && wanted != timestamps_to_return::both) value.server_time = 0;
    }

    message_limits limits_;
    bool decodes_;
    const overflow_renderer<Store>* render_overflow_;
    std::size_t count_ = 0;
    std::size_t bytes_ = 0;
    bool out_of_bytes_ = false;
};

} // namespace duraq::detail
