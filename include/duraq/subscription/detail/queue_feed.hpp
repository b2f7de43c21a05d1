#pragma once

#include <duraq/subscription/filter.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <concepts>
#include <optional>
#include <utility>

namespace duraq::detail {

/// Puts samples or events into an item's queue, through its filter. If a push throws, the loss is marked.
template <any_subscription_store Store>
class queue_feed {
public:
    using sample_type = data_value<typename Store::value_type>;

    explicit queue_feed(typename Store::item_queue own = {}) noexcept : queue{std::move(own)} {}

    typename Store::item_queue queue;

    [[nodiscard]] const queue_handle& handle() const noexcept {
        return queue.data ? queue_access::handle_of(*queue.data) : queue_access::handle_of(*queue.events);
    }

    /// sample(), report() and mark_gap() return whether they queued something.
    bool sample(const data_change_filter& filter, const sample_type& value) {
        const bool filters = filter.trigger != data_change_trigger::every_sample;
        if (filters && !std::exchange(baseline_known_, true))
            // Without a baseline the sample passes, which costs at most a repeat.
            attempt([this] { baseline_ = queue.data->last_pushed(); });
        if (filters && baseline_ && !passes_filter(filter, *baseline_, value)) return false;
        baseline_.reset();
        push([&] { queue.data->push(value); });
        baseline_known_ = filters && attempt([&] { baseline_ = value; });
        return true;
    }

    bool report(const typename Store::event_type& event, std::optional<event_key> key) {
        bool is_new = true;
        push([&] { key ? void(is_new = queue.events->push(event, *key)) : queue.events->push(event); });
        return is_new;
    }

    /// An overflow event counts as queued.
    bool mark_gap() {
        forget_baseline();
        gap_unmarked_ = true;
        push([] {});
        return queue.events != nullptr;
    }

    /// The next sample passes the filter.
    void forget_baseline() noexcept {
        baseline_.reset();
        baseline_known_ = true;
    }

private:
    template <std::invocable Push>
    void push(const Push& action) {
        try {
            if (gap_unmarked_) handle().mark_gap();
            gap_unmarked_ = false;
            action();
        } catch (...) {
            gap_unmarked_ = !attempt([this] { handle().mark_gap(); });
            throw;
        }
    }

    /// The value queued last. After a restore it is read from the queue when it is first needed.
    std::optional<sample_type> baseline_;
    bool baseline_known_ = false;
    bool gap_unmarked_ = false;
};

/// The status for a repeated value: without the bits that belong to a single notification.
[[nodiscard]] inline status_code repeated_status(status_code code) noexcept {
    code &= ~(status::semantics_changed | status::structure_changed);
    return status::has_overflow(code) ? code & ~status::overflow : code;
}

} // namespace duraq::detail
