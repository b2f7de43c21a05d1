#pragma once

#include <duraq/publish/detail/carried_values.hpp>
#include <duraq/publish/detail/kept_index.hpp>
#include <duraq/publish/detail/message_builder.hpp>
#include <duraq/subscription/filter.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace duraq::detail {

/// How an item's latest reads went. A fault that passes at the next try is no business of the client's.
enum class readability : std::uint8_t { fine, failed_once, blockage_reported };

/// One item: its filter, its queue, and how much of that is to be reported.
template <any_subscription_store Store>
class monitored_item {
public:
    using sample_type = data_value<typename Store::value_type>;

    monitored_item(item_record described, typename Store::item_queue own)
        : record{std::move(described)}, queue{std::move(own)}, dropped_before_{dropped_ever()} {}

    item_record record;
    typename Store::item_queue queue;
    carried_values carried;
    kept_index::listing listing;
    /// The items whose links name this one.
    std::vector<std::uint32_t> triggered_by;
    readability reads = readability::fine;

    /// Each says whether it queued something. If one throws, the loss is marked.
    bool sample(const sample_type& value) {
        if (record.mode == monitoring_mode::disabled) return false;
        const bool filters = record.settings.filter.trigger != data_change_trigger::every_sample;
        if (filters && !std::exchange(baseline_known_, true))
            attempt([this] { baseline_ = queue.data->last_pushed(); });
        if (filters && baseline_ && !passes_filter(record.settings.filter, *baseline_, value)) return false;
        baseline_.reset();
        push(*queue.data, [&] { queue.data->push(value); });
        baseline_known_ = filters && attempt([&] { baseline_ = value; });
        return true;
    }

    bool report(const typename Store::event_type& event, std::optional<event_key> key) {
        if (record.mode == monitoring_mode::disabled) return false;
        bool is_new = true;
        push(*queue.events, [&] { key ? void(is_new = queue.events->push(event, *key)) : queue.events->push(event); });
        return is_new;
    }

    /// An overflow event counts as queued.
    bool mark_gap() {
        if (record.mode == monitoring_mode::disabled) return false;
        forget_baseline();
        gap_unmarked_ = true;
        with_queue(queue, [this](auto& own) { this->push(own, [] {}); });
        return queue.events != nullptr;
    }

    /// The next sample passes the filter.
    void forget_baseline() noexcept {
        baseline_.reset();
        baseline_known_ = true;
    }

    /// Queues the last value again, if the item reports and has nothing else to say, and says whether it did.
    /// A blocked item says so again.
    bool repeat_last_value() {
        reads = std::min(reads, readability::failed_once);
        return record.mode == monitoring_mode::reporting && carried.empty() && repeat_if_empty();
    }

    /// For an item that has taken `old` over. The host's first sample is then no duplicate.
    void succeed(const monitored_item& old) noexcept {
        gap_unmarked_ = old.gap_unmarked_;
        if (record.mode == monitoring_mode::disabled || (old.baseline_known_ && !old.baseline_)) forget_baseline();
    }

    /// A client expects a value from an item that it has just created, and the present one last.
    void give_initial_value(bool carried_may_be_stale) {
        if (record.mode != monitoring_mode::disabled && (carried.empty() || carried_may_be_stale)) repeat_if_empty();
    }

    void move_queue(queue_key key) const { handle().rename(key); }
    void mark_gap_before_queue() const { handle().mark_gap_before_oldest(); }

    /// If the backlog does not fit, the queue has extra places until it is drained.
    void resize_keeping_backlog(queue_options wanted) const {
        wanted.capacity = std::max(wanted.capacity, backlog());
        with_queue(queue, [&](auto& own) { own.resize(wanted); });
    }

    [[nodiscard]] std::uint32_t backlog() const {
        return with_queue(queue, [](const auto& own) { return own.size(); });
    }

    /// By its full queue, since this object was made.
    [[nodiscard]] std::uint64_t dropped() const { return dropped_ever() - dropped_before_; }

    /// At either end of an event queue.
    [[nodiscard]] std::uint64_t overflow_events_queued() const {
        const queue_status now = handle().status();
        return (now.size() != 0 && now.front == front_gap::present ? 1U : 0U) + (now.gap_at_end ? 1U : 0U);
    }

    /// Lets a sampling item report what it holds now.
    void release() {
        carried_released_ = true;
        const queue_status now = handle().status();
        released_until_ = now.size() != 0 ? now.end : 0;
    }

    void withhold() noexcept {
        carried_released_ = false;
        released_until_ = 0;
    }

    [[nodiscard]] bool has_notifications() const {
        if (record.mode == monitoring_mode::reporting) return !is_empty();
        return released() != 0 || (carried_released_ && !carried.empty());
    }

    [[nodiscard]] bool is_empty() const {
        return carried.empty() && with_queue(queue, [](const auto& own) { return own.empty(); });
    }

    /// Offers up to `count` notifications, and returns how many the message took. They stay until consume().
    std::size_t read_into(message_builder<Store>& message, std::size_t count) {
        const std::size_t before = message.count();
        carried_read_ = 0;
        try {
            const bool took_all = carried.for_each([&](notification_kind kind, const entry& value) {
                if (carried_read_ >= count || !message.add(record, kind, value)) return false;
                return ++carried_read_, true;
            });
            if (took_all && carried_read_ < count) read_queue_into(message, count - carried_read_);
        } catch (...) {
            if (carried_read_ == 0) throw;
        }
        return message.count() - before;
    }

    /// Removes what read_into() took, and adds to `change` what must be stored with that. Then comes note_served().
    void consume(std::size_t count, record_change& change) {
        carried_left_ = carried.save_without(carried_read_, change, record.id);
        with_queue(queue, [&](auto& own) {
            own.consume(count - carried_read_);
            if (own.capacity() > record.settings.queue_size && own.size() <= record.settings.queue_size)
                own.resize(record.settings.queue_size);
        });
    }

    void note_served() {
        carried.shorten(std::exchange(carried_left_, {}));
        if (released_until_ == 0 || !carried.empty()) return;
        if (const queue_status now = handle().status(); now.size() == 0 || now.head >= released_until_)
            released_until_ = 0;
    }

private:
    [[nodiscard]] const queue_handle& handle() const noexcept {
        return queue.data ? queue_access::handle_of(*queue.data) : queue_access::handle_of(*queue.events);
    }

    [[nodiscard]] std::uint64_t dropped_ever() const {
        return with_queue(queue, [](const auto& own) { return own.counters().dropped; });
    }

    bool repeat_if_empty() {
        auto last = queue.data && queue.data->empty() ? queue.data->last_pushed() : std::nullopt;
        if (!last) return false;
        last->status &= ~(status::semantics_changed | status::structure_changed);
        if (last->overflow()) last->status &= ~status::overflow;
        queue.data->push(*last);
        return true;
    }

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

    void read_queue_into(message_builder<Store>& message, std::size_t count) {
        const message_sink sink{&message, &record,
                                queue.data ? notification_kind::data_change : notification_kind::event,
                                record.mode == monitoring_mode::reporting ? no_index : released()};
        handle().read(reading::for_consume, count, [&](queue_view& view) { view.walk(message_sink{sink}); });
    }

    /// If overflow has taken all that was released, the oldest value stands in: a trigger never comes alone.
    [[nodiscard]] std::uint64_t released() const {
        if (released_until_ == 0) return 0;
        const queue_status now = handle().status();
        return std::min(std::max(released_until_, now.head + 1), now.end) - now.head;
    }

    template <class Queue, std::invocable Push>
    void push(Queue& own, const Push& action) {
        try {
            if (gap_unmarked_) own.mark_gap();
            gap_unmarked_ = false;
            action();
        } catch (...) {
            gap_unmarked_ = !attempt([&] { own.mark_gap(); });
            throw;
        }
    }

    /// The value queued last. After a restore it is read from the queue when it is first needed.
    std::optional<sample_type> baseline_;
    bool baseline_known_ = false;
    bool gap_unmarked_ = false;
    bool carried_released_ = false;
    /// The index at which a release ends, or 0 if none waits to be reported.
    std::uint64_t released_until_ = 0;
    std::uint64_t dropped_before_;
    /// Of the message that is being made.
    std::size_t carried_read_ = 0;
    carried_values::remainder carried_left_;
};

} // namespace duraq::detail
