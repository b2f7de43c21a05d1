#pragma once

#include <duraq/detail/engine/state/queue_record.hpp>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <stop_token>
#include <vector>

namespace duraq::detail {

/// Wakes the threads that wait for data, and knows which open queues may have some. A queue is `watched` only from when
/// a caller looks at it until its next change, so other pushes only test that flag. Guarded by the store's lock.
class data_watch {
public:
    /// `on_data` must outlive this object.
    void set_callback(const std::function<void()>& on_data) noexcept { on_data_ = on_data ? &on_data : nullptr; }

    /// Tracks a directly opened queue until remove().
    void add(queue_record& queue) {
        DURAQ_ASSERT(!queue.watch_position);
        queue.watch_position = empty_.insert(empty_.end(), &queue);
        queue.watched = queue.listed_as_empty = true;
        note_change(queue);
    }

    void remove(queue_record& queue) noexcept {
        if (queue.watch_position) (queue.listed_as_empty ? empty_ : changed_).erase(*queue.watch_position);
        queue.watch_position.reset();
        queue.listed_as_empty = false;
        wake(&queue);
    }

    /// `changed` may be a queue or its staged copy.
    DURAQ_NOINLINE void note_change(queue_record& changed) noexcept {
        queue_record& queue = changed.whole();
        const queue_state& seen = queue.seen().state();
        if (!queue.watched || (!seen.has_data() && !seen.erased)) return;
        queue.watched = false;
        wake(&queue);
        if (!queue.watch_position) return;
        if (queue.listed_as_empty) changed_.splice(changed_.end(), empty_, *queue.watch_position);
        queue.listed_as_empty = false;
        wake(any_queue);
        if (!wants_call_) return;
        wants_call_ = false;
        call();
    }

    /// Wakes the threads that wait for this queue.
    void wake(const queue_record* queue) noexcept {
        for (auto [next, end] = waiters_.equal_range(queue); next != end; ++next) next->second->notify_one();
    }

    void note_close() noexcept {
        for (const auto& [queue, woken] : waiters_) woken->notify_one();
        call();
    }

    /// The caller may drain these queues and then expect to be woken, so all queues are watched afterwards.
    [[nodiscard]] std::vector<std::uint32_t> ids_with_data() {
        std::vector<std::uint32_t> ids;
        for (auto next = changed_.begin(); next != changed_.end();) {
            const auto present = next++;
            queue_record& queue = **present;
            queue.watched = true;
            queue.listed_as_empty = !queue.seen().state().has_data();
            queue.listed_as_empty ? empty_.splice(empty_.end(), changed_, present) : ids.push_back(queue.about.key.id);
        }
        wants_call_ = true;
        return ids;
    }

    /// Waits without `lock` until `is_done`, and returns its last answer. It checks again when the queue of `claim`
    /// changes, or any listed queue if `claim` is empty. Another thread may redirect `claim` meanwhile.
    template <class Mutex, std::predicate Done>
    bool wait(Mutex& lock, const std::shared_ptr<queue_record>& claim, std::chrono::duration<double> timeout,
              const std::stop_token& stop, const Done& is_done) {
        // A longer timeout would overflow the clock.
        constexpr std::chrono::duration<double> longest = std::chrono::years{100};
        if (const bool done = is_done(); done || !(timeout.count() > 0)) return done;
        const auto limit = std::chrono::ceil<std::chrono::steady_clock::duration>(std::min(timeout, longest));
        waiter self{waiters_, claim.get()};
        return self.woken.wait_for(lock, stop, limit, [&] {
            self.follow(claim.get());
            return is_done();
        });
    }

private:
    using waiter_map = std::multimap<const queue_record*, std::condition_variable_any*>;

    static constexpr const queue_record* any_queue = nullptr;

    struct waiter {
        waiter(waiter_map& all, const queue_record* queue) : map{&all}, place{all.emplace(queue, &woken)} {}
        waiter(const waiter&) = delete;
        waiter& operator=(const waiter&) = delete;
        ~waiter() { map->erase(place); }

        void follow(const queue_record* queue) noexcept {
            if (place->first != queue) place = with_key(*map, place, queue);
        }

        std::condition_variable_any woken;
        waiter_map* map;
        waiter_map::iterator place;
    };

    void call() const noexcept {
        // The change has already been made, so an exception from the host's callback is ignored.
        if (on_data_ != nullptr) attempt(*on_data_);
    }

    const std::function<void()>* on_data_ = nullptr;
    bool wants_call_ = true;
    /// Each tracked queue is on exactly one of these lists.
    std::list<queue_record*> empty_;
    std::list<queue_record*> changed_;
    waiter_map waiters_;
};

} // namespace duraq::detail
