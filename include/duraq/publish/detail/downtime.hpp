#pragma once

#include <duraq/publish/detail/shared_parts.hpp>
#include <duraq/subscription/restore_types.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace duraq::detail {

/// With publish_options::report_downtime: notes that the server runs, and tells restored items since when it did not.
template <any_subscription_store Store>
class downtime {
public:
    explicit downtime(shared_parts<Store>& parts) noexcept : parts_{&parts} {}

    /// Stores the time now and then, since values that seldom change say little about it.
    void note_running(bool is_last = false) noexcept {
        const publish_options& options = parts_->options;
        if (!options.report_downtime || parts_->records().current_phase() != record_store::phase::ready) return;
        attempt([&] {
            const ticks time = options.steady_clock();
            if (!is_last && noted_at_ && time - *noted_at_ < note_interval) return;
            noted_at_ = time;
            record_change change{0};
            change.put(std::string{keys::last_running},
                       encode_record(static_cast<std::uint64_t>(options.wall_clock())));
            parts_->records().write(std::move(change));
        });
    }

    void report(const restored_subscription<Store>& restored) {
        if (!parts_->options.report_downtime) return;
        // Before the host has queued anything new.
        if (!began_at_) began_at_ = std::min(last_running(), parts_->options.wall_clock() - 1) + 1;
        for (const auto& [record, queue] : restored.items) {
            if (record.mode == monitoring_mode::disabled) continue;
            if (queue.events) {
                queue.events->mark_gap();
            } else if (const auto last = last_status(*queue.data);
                       last != status::bad_no_communication && last != status::bad_node_id_unknown) {
                // In a queue of one, the first sample would replace the report.
                if (queue.data->capacity() == 1) queue.data->resize(2);
                push_report<typename Store::value_type>(
                    *queue.data,
                    {.status = status::bad_no_communication, .source_time = *began_at_, .server_time = *began_at_});
            }
        }
    }

private:
    static constexpr ticks note_interval = 10 * ticks_per_second;

    [[nodiscard]] ticks last_running() const {
        engine& source = *parts_->records().engine_for(true);
        ticks latest = 0;
        // The queues' own times must do if the note is damaged.
        attempt([&] {
            if (const auto note = source.storage().get(keys::last_running))
                latest = static_cast<ticks>(decode_record<std::uint64_t>(*note));
        });
        for (const queue_image& queue : transaction{source}.queues({1, 0})) {
            // An event's time is not from the host's clock.
            if (queue.about.kind == queue_kind::data) latest = std::max(latest, queue.status.last_server_time);
        }
        return latest > 0 ? latest : parts_->options.wall_clock();
    }

    shared_parts<Store>* parts_;
    std::optional<ticks> noted_at_;
    std::optional<ticks> began_at_;
};

} // namespace duraq::detail
