#pragma once

#include <duraq/detail/engine/state/queue_editor.hpp>

#include <algorithm>
#include <chrono>

// Tells the queues with an age limit how much time has passed, by the steady clock.
namespace duraq::detail::ageing {

using clock = std::chrono::steady_clock;
using tick_span = std::chrono::duration<ticks, std::ratio<1, ticks_per_second>>;

/// How often a queue is told. A kill forgets the time since then.
[[nodiscard]] inline tick_span step_of(const queue_record& queue) noexcept {
    const tick_span slice{static_cast<ticks>(age_marks::slice_of(queue.state().options.max_age_ticks))};
    return std::clamp<tick_span>(slice, std::chrono::milliseconds{1}, std::chrono::minutes{10});
}

/// If the journal has no room, the time is told later.
inline void update(store_state& store, queue_record& queue, clock::time_point now) noexcept {
    if (queue.aged_at == clock::time_point{} || queue.state().size() == 0) queue.aged_at = now;
    const auto elapsed = std::chrono::duration_cast<tick_span>(now - queue.aged_at);
    if (elapsed < (store.is_closed() ? tick_span{1} : step_of(queue))) return;
    if (attempt([&] { queue_editor{store, queue}.age(static_cast<std::uint64_t>(elapsed.count())); }))
        queue.aged_at = now;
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
