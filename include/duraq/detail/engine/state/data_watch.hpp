#pragma once

#include <duraq/detail/engine/state/catalog.hpp>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <stop_token>
#include <vector>

namespace duraq::detail {

/// Wakes those who wait for data, and knows which open queues may have some. A queue is `watched` only after someone
/// has looked at it, and only until its next change, so other pushes pay for one test of that flag.
/// Guarded by the store's lock.
class data_watch {
public:
    explicit data_watch(const catalog& queues) : queues_{&queues} {}

    /// It must outlive this object.
    void set_callback(const std::function<void()>& on_data) noexcept { on_data_ = on_data ? &on_data : nullptr; }

    /// For a queue that is opened directly, until remove().
    void add(queue_record& queue) {
        queue.watch_position = empty_.insert(empty_.end(), &queue);
        queue.watched = queue.listed_as_empty = true;
        note_change(queue);
    }

    void remove(queue_record& queue) noexcept {
        if (queue.watch_position) (queue.listed_as_empty ? empty_ : changed_).erase(*queue.watch_position);
        queue.watch_position.reset();
        queue.listed_as_empty = false;
        woken_.notify_all();
    }

    /// For a watched queue, or its staged copy.
    DURAQ_NOINLINE void note_change(queue_record& changed) noexcept {
        if (!changed.state().has_data() && !changed.state().erased) return;
        changed.watched = false;
        woken_.notify_all();
        queue_record* stored = changed.journalled ? &changed : queues_->find(changed.about.key);
        if (stored == nullptr || !stored->watch_position) return;
        if (std::exchange(stored->listed_as_empty, false))
            changed_.splice(changed_.end(), empty_, *stored->watch_position);
        if (std::exchange(wants_call_, false)) call();
    }

    /// Has each waiter look again.
    void wake() noexcept { woken_.notify_all(); }

    void note_close() noexcept {
        woken_.notify_all();
        call();
    }

    /// Comes with each look at a queue, since whoever looks may drain it and then rely on being woken. Returns what
    /// its handle sees.
    static queue_record& watch(queue_record& queue) noexcept {
        queue_record& seen = queue.staged_copy ? *queue.staged_copy : queue;
        queue.watched = seen.watched = true;
        return seen;
    }

    [[nodiscard]] std::vector<std::uint32_t> ids_with_data() {
        std::vector<std::uint32_t> ids;
        for (auto next = changed_.begin(); next != changed_.end();) {
            const auto present = next++;
            queue_record& queue = **present;
            queue.listed_as_empty = !watch(queue).state().has_data();
            queue.listed_as_empty ? empty_.splice(empty_.end(), changed_, present) : ids.push_back(queue.about.key.id);
        }
        wants_call_ = true;
        return ids;
    }

    /// Lets go of `lock` until `is_done`, and says whether it is.
    template <class Mutex, std::predicate Done>
    bool wait(Mutex& lock, std::chrono::duration<double> timeout, const std::stop_token& stop, const Done& is_done) {
        // Longer ones would overflow the clock.
        constexpr std::chrono::duration<double> longest = std::chrono::years{100};
        if (!(timeout.count() > 0)) return is_done();
        const auto limit = std::chrono::ceil<std::chrono::steady_clock::duration>(std::min(timeout, longest));
        return woken_.wait_for(lock, stop, limit, is_done);
    }

private:
    void call() const noexcept {
        if (on_data_ != nullptr) attempt(*on_data_);
    }

    const catalog* queues_;
    const std::function<void()>* on_data_ = nullptr;
    bool wants_call_ = true;
    /// Each queue is on one of these.
    std::list<queue_record*> empty_;
    std::list<queue_record*> changed_;
    std::condition_variable_any woken_;
};

} // namespace duraq::detail
