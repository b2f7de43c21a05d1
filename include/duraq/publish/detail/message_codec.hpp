#pragma once

#include <duraq/detail/format/byte_buffer.hpp>
#include <duraq/detail/format/entry.hpp>
#include <duraq/publish/messages.hpp>
#include <duraq/queue/detail/value_codec.hpp>
#include <duraq/subscription/detail/record_codec.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// A retained message keeps its queues' entries as they are, so no value is serialized twice.
namespace duraq::detail {

enum class notification_kind : std::uint8_t { data_change, status_only, event, overflow_marker, overflow_event };

inline constexpr unsigned notification_kind_bits = 3;

[[nodiscard]] constexpr queue_kind queue_kind_of(notification_kind kind) noexcept {
    return kind <= notification_kind::status_only ? queue_kind::data : queue_kind::event;
}

class message_writer {
public:
    explicit message_writer(ticks publish_time) {
        put_varint(bytes_, record_version);
        put_little(bytes_, static_cast<std::uint64_t>(publish_time));
    }

    /// If this throws, the message is unchanged.
    DURAQ_ALWAYS_INLINE void add(notification_kind kind, item_handles item, const entry& value) {
        const entry_encoding encoded{last_, value};
        const std::size_t end = size_ + (2 * max_varint_bytes) + encoded.entry_bytes() + entry_encoding::overrun_bytes;
        if (end > bytes_.size()) bytes_.resize(std::max(end, size_ + 1024));
        char* out = store_varint(bytes_.data() + size_,
                                 (zigzag(std::uint64_t{item.item_id} - item_.item_id) << notification_kind_bits) |
                                     static_cast<unsigned>(kind));
        out = store_varint(out, zigzag(std::uint64_t{item.client_handle} - item_.client_handle));
        encoded.write(out, value);
        size_ = static_cast<std::size_t>(out - bytes_.data()) + encoded.entry_bytes();
        last_ = encoded.after();
        item_ = item;
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] bool empty() const noexcept { return size() == header_bytes; }
    [[nodiscard]] std::string take() noexcept { return bytes_.resize(size_), std::move(bytes_); }

private:
    static constexpr std::size_t header_bytes = 1 + sizeof(ticks);

    /// The buffer is longer than the message, so that it need not grow for each notification.
    std::string bytes_;
    std::size_t size_ = header_bytes;
    context last_;
    item_handles item_;
};

/// Reads the bytes that a message_writer made.
class stored_message {
public:
    explicit stored_message(std::string_view bytes) : padded_{bytes} {
        byte_reader in{padded_.view()};
        check_record_version(in);
        publish_time_ = static_cast<ticks>(in.little<std::uint64_t>());
        header_bytes_ = bytes.size() - in.size();
    }

    [[nodiscard]] ticks publish_time() const noexcept { return publish_time_; }

    /// Stops when `each` returns false. Returns whether `each` accepted every notification.
    template <std::predicate<notification_kind, item_handles, const entry&> Visitor>
    bool for_each(const Visitor& each) const {
        byte_reader in{padded_.view().substr(header_bytes_)};
        context last;
        for (item_handles item; !in.empty();) {
            const std::uint64_t tag = in.varint();
            const auto kind = static_cast<notification_kind>(tag & ((1U << notification_kind_bits) - 1));
            if (kind > notification_kind::overflow_event) malformed("a notification's kind is unknown");
            item.item_id += static_cast<std::uint32_t>(unzigzag(tag >> notification_kind_bits));
            item.client_handle += static_cast<std::uint32_t>(unzigzag(in.varint()));
            if (!each(kind, item, decode_entry(in, last))) return false;
        }
        return true;
    }

private:
    /// Entries are decoded with an overrun, which this buffer has room for.
    byte_buffer padded_;
    ticks publish_time_ = 0;
    std::size_t header_bytes_ = 0;
};

/// What a notification counts towards a message's limit. A packed number has no payload, and counts as eight bytes.
[[nodiscard]] inline std::size_t notification_bytes(const entry& value, std::size_t overhead) noexcept {
    return overhead + (value.payload.empty() ? sizeof value.word : value.payload.size()) + value.diagnostics.size();
}

/// Splits a message into as few as `limit` allows. A notification over the limit gets a message of its own.
[[nodiscard]] inline std::vector<std::string> cut_message(std::string_view bytes, std::size_t limit,
                                                          std::size_t overhead) {
    const stored_message whole{bytes};
    std::vector<std::string> pieces;
    message_writer piece{whole.publish_time()};
    std::size_t used = 0;
    whole.for_each([&](notification_kind kind, item_handles item, const entry& value) {
        if (!piece.empty() && used + notification_bytes(value, overhead) > limit) {
            pieces.push_back(piece.take());
            piece = message_writer{whole.publish_time()};
            used = 0;
        }
        piece.add(kind, item, value);
        used += notification_bytes(value, overhead);
        return true;
    });
    pieces.push_back(piece.take());
    return pieces;
}

template <class Value, class Event, serializer_policy Serializer>
void add_notification(notification_message<Value, Event>& message, notification_kind kind, item_handles item,
                      const entry& value) {
    if (kind == notification_kind::data_change) {
        message.data_changes.push_back(
            {item.item_id, item.client_handle, data_kind<Value>::template decode<Serializer>(value, false)});
    } else if (kind == notification_kind::status_only) {
        const status_code code = value.status | (value.gap ? status::overflow : 0);
        message.data_changes.push_back(
            {item.item_id,
             item.client_handle,
             {.status = code, .source_time = value.source_time, .server_time = value.server_time}});
    } else {
        const bool marker = kind == notification_kind::overflow_marker;
        message.events.push_back(
            {item.item_id, item.client_handle, event_kind<Event>::template decode<Serializer>(value, marker)});
        message.events.back().content.overflow = kind != notification_kind::event;
    }
}

template <class Value, class Event, serializer_policy Serializer>
[[nodiscard]] notification_message<Value, Event> decode_message(std::uint32_t sequence_number, std::string_view bytes) {
    const stored_message stored{bytes};
    notification_message<Value, Event> message{sequence_number, stored.publish_time()};
    stored.for_each([&](notification_kind kind, item_handles item, const entry& value) {
        return add_notification<Value, Event, Serializer>(message, kind, item, value), true;
    });
    return message;
}

} // namespace duraq::detail
