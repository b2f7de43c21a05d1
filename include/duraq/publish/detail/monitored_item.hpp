#pragma once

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

    monitored_item(item_record described, typename Store::item_queue own) noexcept
        : record{std::move(described)}, queue{std::move(own)} {}

    item_record record;
    typename Store::item_queue queue;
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

    /// Queues the last value again, if the item reports and has nothing else to say. A blocked item says so again.
    void repeat_last_value() {
        reads = std::min(reads, readability::failed_once);
        if (!queue.data || record.mode != monitoring_mode::reporting || !queue.data->empty()) return;
        if (const auto last = queue.data->last_pushed()) queue.data->push(*last);
    }

    /// Lets a sampling item report what it holds now.
    void release() {
        released_until_ = look([](const queue_state& state) { return state.end(); });
    }

    void withhold() noexcept { released_until_ = 0; }

    [[nodiscard]] bool has_notifications() const {
        return record.mode == monitoring_mode::reporting ? !is_empty() : released() != 0;
    }

    [[nodiscard]] bool is_empty() const {
        return with_queue(queue, [](const auto& own) { return own.empty(); });
    }

    /// Offers up to `count` notifications, and returns how many the message took. They stay queued until consume().
    std::size_t read_into(message_builder<Store>& message, std::size_t count) {
        const std::size_t before = message.count();
        std::uint64_t values_left = record.mode == monitoring_mode::reporting ? no_index : released();
        const auto sink = [&](const entry& value, bool marker) {
            if ((!marker && values_left == 0) || !message.add(record, value, marker)) return false;
            values_left -= marker ? 0 : 1;
            return true;
        };
        if (queue.data) {
            queue_reader<false>{handle(), count}.read(count, sink, true);
        } else {
            queue_reader<true>{handle(), count}.read(count, sink, true);
        }
        return message.count() - before;
    }

    void consume(std::size_t count) const {
        with_queue(queue, [count](auto& own) { own.consume(count); });
    }

private:
    [[nodiscard]] const queue_handle& handle() const noexcept {
        return queue.data ? queue_access::handle_of(*queue.data) : queue_access::handle_of(*queue.events);
    }

    template <std::invocable<const queue_state&> Question>
    [[nodiscard]] std::uint64_t look(const Question& question) const {
        const engine::access held{handle().owner()};
        return question(handle().queue().state());
    }

    [[nodiscard]] std::uint64_t released() const {
        if (released_until_ == 0) return 0;
        return look([this](const queue_state& state) {
            return std::clamp(released_until_, state.head, state.end()) - state.head;
        });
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
    std::uint64_t released_until_ = 0;
};

} // namespace duraq::detail
