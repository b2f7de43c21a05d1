#pragma once

#include <duraq/detail/engine/state/queue_editor.hpp>

#include <algorithm>
#include <chrono>

// Tells the queues with an age limit how much time has passed, by the steady clock.
namespace duraq::detail::ageing {

/// Runs before each push, so no value in the queue is newer than the end of the first step.
inline void update(store_state& store, queue_record& queue, clock::time_point now) noexcept {
    const ticks limit = queue.state().options.max_age_ticks;
    if (queue.state().size() == 0) queue.contents.aged_at = now;
    const auto elapsed = std::chrono::duration_cast<tick_span>(now - queue.contents.aged_at);
    if (elapsed < (store.is_closed() ? tick_span{1} : step_of(limit))) return;
    // Pass the time in two parts: new values start to age only after the first part.
    const tick_span first = std::min(elapsed, std::max(step_of(limit), slice_of(limit)));
    // If the journal cannot grow, the time is told later.
    attempt([&] {
        queue_editor{store, queue}.age(first);
        if (elapsed != first) queue_editor{store, queue}.age(elapsed - first);
    });
}

/// Visits only the queues whose step has ended, or at close all that have values.
inline void update_all(store_state& store) noexcept {
    DURAQ_ASSERT(!store.is_mid_change());
    const clock::time_point now = clock::now();
    store.queues().for_each_due(store.is_closed() ? clock::time_point::max() : now, [&](queue_record& queue) {
        // A staged copy needs the queue's stored blocks. The queue catches up when the restore ends.
        if (queue.is_ageing() && queue.restore.state == restore_state::none) update(store, queue, now);
    });
}

} // namespace duraq::detail::ageing
