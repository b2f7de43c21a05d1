#pragma once

#include <duraq/publish/detail/message_builder.hpp>
#include <duraq/subscription/detail/queue_feed.hpp>
#include <duraq/subscription/kept_item.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace duraq::detail {

/// How an item's latest reads went. The client is not told of a fault that is gone at the next try.
enum class readability : std::uint8_t { fine, failed_once, blockage_reported };

/// One item: where its notifications come from, and how many of them are to be reported.
template <any_subscription_store Store>
class monitored_item {
public:
    monitored_item(item_record described, typename Store::item_queue own)
        : record{std::move(described)}, feed{std::move(own)}, dropped_before_{feed.handle().status().counters.dropped} {
    }

    monitored_item(item_record described, std::unique_ptr<kept_item<Store>> reader)
        : record{std::move(described)}, kept{std::move(reader)} {}

    item_record record;
    /// An item has either a queue of its own, or a kept_item.
    queue_feed<Store> feed;
    std::unique_ptr<kept_item<Store>> kept;
    /// The recording that the item's samples may feed, or 0.
    std::uint32_t feeds = 0;
    /// The items whose links name this one.
    std::vector<std::uint32_t> triggered_by;
    readability reads = readability::fine;

    /// Repeats the last value of a reporting data item that has nothing queued, and returns whether it did. An
    /// unreadable item will report its failure again.
    bool repeat_last_value() {
        reads = std::min(reads, readability::failed_once);
        if (record.mode != monitoring_mode::reporting || record.kind() != queue_kind::data || !is_empty()) return false;
        if (kept) {
            kept->repeat_last_value();
            return !kept->empty();
        }
        auto last = feed.queue.data->last_pushed();
        if (!last) return false;
        last->status = repeated_status(last->status);
        feed.queue.data->push(*last);
        return true;
    }

    /// If the backlog does not fit, the queue has extra places until it is drained.
    void resize_without_loss(queue_options wanted) const {
        wanted.capacity = std::max(wanted.capacity, backlog());
        with_queue(feed.queue, [&](auto& own) { own.resize(wanted); });
    }

    /// The number of values in the item's own queue.
    [[nodiscard]] std::uint32_t backlog() const { return feed.handle().status().size(); }

    /// How many values the item's own full queue has dropped since this object was made.
    [[nodiscard]] std::uint64_t dropped() const {
        return kept ? 0 : feed.handle().status().counters.dropped - dropped_before_;
    }

    /// Counts the overflow events at the two ends of an event queue.
    [[nodiscard]] std::uint64_t overflow_events_queued() const {
        const queue_status now = feed.handle().status();
        return (now.size() != 0 && now.front == front_gap::present ? 1U : 0U) + (now.gap_at_end ? 1U : 0U);
    }

    /// Lets an item in Sampling mode report the values that it holds now.
    void release() {
        const span held = unreported();
        released_until_ = held.from < held.to ? held.to : 0;
    }

    void withhold() noexcept { released_until_ = 0; }

    [[nodiscard]] bool has_notifications() const {
        if (record.mode != monitoring_mode::reporting && released() == 0) return false;
        return kept ? kept->has_notifications() : !is_empty();
    }

    /// For an item without notifications: whether it has values that are only held back until later.
    [[nodiscard]] bool is_delayed() const {
        return kept && (record.mode == monitoring_mode::reporting || released() != 0) && !kept->empty();
    }

    [[nodiscard]] bool is_empty() const { return kept ? kept->empty() : !feed.handle().status().has_data; }

    /// Offers the message up to `count` notifications. The caller must then call consume() or take_back().
    kept_receipt read_into(message_builder<Store>& message, std::size_t count) {
        const bool reports = record.mode == monitoring_mode::reporting;
        const message_sink sink{&message, &record,
                                record.kind() == queue_kind::data ? notification_kind::data_change
                                                                  : notification_kind::event,
                                reports ? no_index : released()};
        // A value that is too large for the client takes little room in the message, so read a little further.
        const read_limit limit{count, std::max<std::size_t>(message.bytes_left(), 64U << 10U)};
        if (kept)
            return kept_item_access::take(*kept, limit, reports ? no_index : unreported().from + released(), sink);
        feed.handle().read(reading::for_consume, limit, [&](queue_view& view) { view.walk(message_sink{sink}); });
        return {};
    }

    /// Removes from the item's own queue what read_into() took. The caller must then call note_served().
    void consume(std::size_t count) {
        if (kept) return;
        with_queue(feed.queue, [&](auto& own) {
            own.consume(count);
            if (own.capacity() > record.settings.queue_size && own.size() <= record.settings.queue_size)
                own.resize(record.settings.queue_size);
        });
    }

    /// Undoes read_into() when the message could not be made.
    void take_back(recorder<Store>& recordings, const kept_receipt& receipt) noexcept {
        if (!kept) return;
        // Without a receipt, the item had only repeated its last value.
        if (receipt.recording_id == 0) return kept->repeat_last_value();
        // If this fails, the values are sent when the client connects again.
        recorder_access::parts(recordings).log.logging_failure("repeat unsent values", [&] {
            recordings.send_again(receipt);
        });
    }

    void note_served() {
        if (released_until_ == 0) return;
        if (const span held = unreported(); held.from >= std::min(held.to, released_until_)) released_until_ = 0;
    }

private:
    /// Not a lambda, so that it can be inlined into the loop that decodes.
    struct message_sink {
        message_builder<Store>* message;
        const item_record* item;
        notification_kind kind;
        std::uint64_t values_left;

        DURAQ_ALWAYS_INLINE bool operator()(const entry& value, bool marker) {
            if (marker) return message->add(*item, notification_kind::overflow_marker, value);
            if (values_left == 0 || !message->add(*item, kind, value)) return false;
            --values_left;
            return true;
        }
    };

    /// The indexes of the values that are in no message yet.
    [[nodiscard]] span unreported() const {
        if (kept && !kept->connected()) return {};
        const queue_status now = (kept ? kept_item_access::source(*kept)->handle() : feed.handle()).status();
        return {kept ? std::max(now.head, kept_item_access::first_to_send(*kept)) : now.head, now.end};
    }

    /// How many values a trigger has released. If overflow has dropped them all, the oldest remaining value counts.
    [[nodiscard]] std::uint64_t released() const {
        if (released_until_ == 0) return 0;
        const span held = unreported();
        return std::min(std::max(released_until_, held.from + 1), held.to) - held.from;
    }

    /// The index at which a release ends, or 0 if none waits to be reported.
    std::uint64_t released_until_ = 0;
    std::uint64_t dropped_before_ = 0;
};

} // namespace duraq::detail
