#pragma once

#include <duraq/detail/engine/state/queue_editor.hpp>

#include <algorithm>
#include <chrono>

// Tells the queues with an age limit how much time has passed, by the steady clock.
namespace duraq::detail::ageing {

using clock = std::chrono::steady_clock;
using tick_span = std::chrono::duration<ticks, std::ratio<1, ticks_per_second>>;

[[nodiscard]] inline tick_span slice_of(const queue_record& queue) noexcept {
    return tick_span{static_cast<ticks>(age_marks::slice_of(queue.state().options.max_age_ticks))};
}

/// How often a queue is told. A kill forgets the time since then.
[[nodiscard]] inline tick_span step_of(const queue_record& queue) noexcept {
    return std::clamp<tick_span>(slice_of(queue), std::chrono::milliseconds{1}, std::chrono::minutes{10});
}

/// It comes before each push, so the queue's values are all from before the end of the first step.
/// If the journal has no room, the time is told later.
inline void update(store_state& store, queue_record& queue, clock::time_point now) noexcept {
    if (queue.state().size() == 0) queue.aged_at = now;
    const auto tell = [&](tick_span time) {
        queue_editor{store, queue}.age(static_cast<std::uint64_t>(time.count()));
        queue.aged_at += std::chrono::duration_cast<clock::duration>(time);
    };
    const auto elapsed = std::chrono::duration_cast<tick_span>(now - queue.aged_at);
    if (elapsed < (store.is_closed() ? tick_span{1} : step_of(queue))) return;
    // New values count their age only from the end of what is told first.
    const tick_span first = std::max(step_of(queue), slice_of(queue));
    attempt([&] { elapsed > first ? (tell(first), tell(elapsed - first)) : tell(elapsed); });
}

inline void update_all(store_state& store) noexcept {
    const clock::time_point now = clock::now();
    if (now < store.ageing_due() && !store.is_closed()) return;
    clock::time_point due = clock::time_point::max();
    for (queue_record* queue : store.queues().oldest_first()) {
        if (queue->state().options.max_age_ticks == 0 || queue->state().erased) continue;
        if (!queue->staged_copy) update(store, *queue, now);
        due = std::min(due, now + std::chrono::duration_cast<clock::duration>(step_of(*queue) / 4));
    }
    store.set_ageing_due(due);
}

} // namespace duraq::detail::ageing
