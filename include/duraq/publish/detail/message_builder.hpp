#pragma once

#include <duraq/publish/detail/message_codec.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace duraq::detail {

struct message_limits {
    std::size_t notifications = 0;
    /// One notification may exceed the first, and none the second.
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

    message_builder(std::uint32_t sequence_number, ticks publish_time, const message_limits& limits,
                    const overflow_renderer<Store>& render_overflow)
        : message{sequence_number, publish_time}, stored{publish_time}, limits_{limits},
          render_overflow_{&render_overflow} {}

    message_type message;
    message_writer stored;
    /// How many notifications were too large for the client, and became a status or an overflow event.
    std::size_t oversized = 0;
    std::size_t overflow_events = 0;

    [[nodiscard]] std::size_t count() const noexcept { return message.data_changes.size() + message.events.size(); }
    [[nodiscard]] std::size_t room() const noexcept { return out_of_bytes_ ? 0 : limits_.notifications - count(); }

    /// Says whether it fitted. If it throws, the message is as it was.
    bool add(const item_record& item, notification_kind kind, entry value) {
        const bool is_event = item.kind() == queue_kind::event;
        const bool has_payload = kind == notification_kind::data_change || kind == notification_kind::event;
        const bool too_large = has_payload && limits_.client_bytes != 0 && size_of(value) > limits_.client_bytes;
        if (!has_payload || too_large) {
            kind = is_event ? notification_kind::overflow_marker : notification_kind::status_only;
            const status_code cause = too_large ? status::bad_encoding_limits_exceeded : value.status;
            value = {0, value.source_time, value.server_time, is_event ? 0 : cause, value.gap};
        }
        std::string rendered;
        if (kind == notification_kind::overflow_marker && *render_overflow_) {
            kind = notification_kind::overflow_event;
            save_payload<typename Store::event_type, serializer>((*render_overflow_)(item, value.server_time), value,
                                                                 rendered);
        }
        out_of_bytes_ = count() != 0 && bytes_ + size_of(value) > limits_.bytes;
        if (out_of_bytes_) return false;
        if (!is_event) keep_wanted_times(value, item.settings.timestamps);

        const item_handles handles{item.id, item.settings.client_handle};
        add_notification<typename Store::value_type, typename Store::event_type, serializer>(message, kind, handles,
                                                                                             value);
        try {
            stored.add(kind, handles, value);
        } catch (...) {
            is_event ? message.events.pop_back() : message.data_changes.pop_back();
            throw;
        }
        bytes_ += size_of(value);
        oversized += too_large ? 1 : 0;
        overflow_events += kind > notification_kind::event ? 1 : 0;
        return true;
    }

    /// As add(), for Bad_DataUnavailable or an overflow event in place of what cannot be read.
    bool add_blockage(const item_record& item) {
        return add(item, notification_kind::status_only,
                   {0, message.publish_time, message.publish_time, status::bad_data_unavailable});
    }

private:
    using serializer = typename Store::store_type::serializer_type;

    // A packed number has no payload, and counts as its eight bytes.
    [[nodiscard]] std::size_t size_of(const entry& value) const noexcept {
        return limits_.overhead_bytes + (value.payload.empty() ? sizeof value.word : value.payload.size()) +
               value.diagnostics.size();
    }

    static void keep_wanted_times(entry& value, timestamps_to_return wanted) noexcept {
        if (wanted != timestamps_to_return::source && wanted != timestamps_to_return::both) value.source_time = 0;
        if (wanted != timestamps_to_return::server && wanted != timestamps_to_return::both) value.server_time = 0;
    }

    message_limits limits_;
    const overflow_renderer<Store>* render_overflow_;
    std::size_t bytes_ = 0;
    bool out_of_bytes_ = false;
};

} // namespace duraq::detail
