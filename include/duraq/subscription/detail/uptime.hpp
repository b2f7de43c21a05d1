#pragma once

#include <duraq/subscription/detail/bounded_log.hpp>
#include <duraq/subscription/detail/record_store.hpp>
#include <duraq/subscription/detail/running_note.hpp>
#include <duraq/subscription/restore_types.hpp>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

namespace duraq::detail {

/// Notes in the store that the server runs, and so knows for how long it has run, and when it last stopped.
class uptime {
public:
    uptime(record_store& records, bounded_log& log, const std::function<ticks()>& steady_clock,
           const std::function<ticks()>& wall_clock) noexcept
        : records_{&records}, log_{&log}, steady_clock_{&steady_clock}, wall_clock_{&wall_clock} {}

    /// The total over all runs.
    [[nodiscard]] ticks running_time() {
        const ticks before = note().running_time;
        return before + (*steady_clock_)() - started_at_;
    }

    [[nodiscard]] lost_values& lost() { return note().lost; }

    /// A time just after the previous run's last sign of life. Call this before anything new is queued.
    [[nodiscard]] ticks stopped_at() {
        if (!stopped_at_) stopped_at_ = std::min(last_sign(), (*wall_clock_)() - 1) + 1;
        return *stopped_at_;
    }

    /// Stores the time periodically, since values that seldom change do not show that the server runs. New losses are
    /// stored at once.
    void note_running() {
        if (records_->current_phase() != record_store::phase::ready) return;
        const bool is_due = !noted_at_ || (*steady_clock_)() - *noted_at_ >= note_interval;
        if (is_due || lost() != stored_losses_) note_now();
    }

    /// A failure is logged.
    void note_now() noexcept {
        if (records_->current_phase() != record_store::phase::ready) return;
        log_->logging_failure("note that the server runs", [this] {
            noted_at_ = (*steady_clock_)();
            record_change change{0};
            change.put(std::string{keys::last_running}, encode_record((*wall_clock_)()));
            change.put(std::string{keys::running_note}, encode_record(running_note{running_time(), lost()}));
            records_->write(std::move(change));
            stored_losses_ = lost();
        });
    }

private:
    static constexpr ticks note_interval = 10 * ticks_per_second;

    [[nodiscard]] running_note& note() {
        if (note_) return *note_;
        started_at_ = (*steady_clock_)();
        note_ = read_running_note(records_->engine_for(true)->storage());
        stored_losses_ = note_->lost;
        return *note_;
    }

    [[nodiscard]] ticks last_sign() const {
        engine& source = *records_->engine_for(true);
        ticks latest = 0;
        // If the note is damaged, only the queues' own times are used.
        tolerate(errc::damaged, [&] {
            if (const auto time = source.storage().get(keys::last_running)) latest = decode_record<ticks>(*time);
        });
        for (const queue_image& queue : transaction{source}.queues({1, 0})) {
            // An event's time is not from the host's clock.
            if (queue.about.kind == queue_kind::data) latest = std::max(latest, queue.status.last_server_time);
        }
        return latest > 0 ? latest : (*wall_clock_)();
    }

    record_store* records_;
    bounded_log* log_;
    const std::function<ticks()>* steady_clock_;
    const std::function<ticks()>* wall_clock_;
    /// Holds the running time as it was at started_at_.
    std::optional<running_note> note_;
    lost_values stored_losses_;
    ticks started_at_ = 0;
    std::optional<ticks> noted_at_;
    std::optional<ticks> stopped_at_;
};

/// Tells an item's client that nothing was sampled from `time` on: by the status `cause`, or by an overflow event.
template <any_subscription_store Store>
void report_stop(const typename Store::item_queue& queue, status_code cause, ticks time) {
    if (queue.events) return queue.events->mark_gap();
    if (const auto last = last_status(*queue.data); last == cause || last == status::bad_node_id_unknown) return;
    // In a queue of one, the first sample would replace the report.
    if (queue.data->capacity() == 1) queue.data->resize(2);
    push_report<typename Store::value_type>(*queue.data, {.status = cause, .source_time = time, .server_time = time});
}

} // namespace duraq::detail
