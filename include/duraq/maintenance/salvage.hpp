#pragma once

#include <duraq/maintenance/detail/content_check.hpp>
#include <duraq/maintenance/detail/damaged_journal.hpp>
#include <duraq/maintenance/detail/lmdb_view.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/maintenance/detail/rescued_records.hpp>
#include <duraq/storage/lmdb.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace duraq {
namespace detail {

/// Copies what can be read of one store into a new one.
class salvager {
public:
    salvager(const checked_storage& source, const std::string& target_path, const examiner& report)
        : source_{&source}, report_{&report},
          target_{lmdb_storage{target_path}, store_options{.commits = commit_mode::manual}} {}

    /// Each queue ends in a gap until it has been copied, in case a failing disk ends this process.
    void create_queue(const slot& queue) {
        change([&](ledger& into) {
            into.advance(into.create(queue.about, queue.state().options), 0, front_gap::as_stored, true);
        });
    }

    void copy_queue(slot& queue, bool stale, bool may_lack_newest, progress_meter& meter) {
        const queue_state& state = queue.state();
        slot* copy = nullptr;
        change([&](ledger& into) {
            copy = into.queues.find(queue.about.key);
            // More may turn up than the queue had room for.
            if (stale) copy->state().options.capacity = max_capacity;
            if (stale) into.snapshot(*copy);
        });
        std::uint64_t copied = 0;
        const std::uint64_t lost = walk_intact(*source_, queue, stale, [&](const entry& value) {
            change([&](ledger& into) { into.append(*copy, value, append_mode::add, true); });
            meter.add(1);
            return ++copied < max_capacity;
        });
        if (lost != 0 && !stale)
            report_->found(fmt::format("{} values of {} cannot be read", lost, to_string(queue.about.key)));
        change([&](ledger& into) {
            queue_state& copied_state = copy->state();
            copied_state.options = state.options;
            copied_state.options.capacity = std::max(state.options.capacity, copied_state.size());
            copied_state.counters = state.counters;
            copied_state.counters.dropped += stale ? 0 : lost;
            const bool lacks_end = may_lack_newest || (lost != 0 && state.tail.empty());
            copied_state.gap_at_end = state.gap_at_end || (lacks_end && copied_state.marks_gaps());
            into.snapshot(*copy);
        });
    }

    void copy_records() {
        source_->scan_unchecked(
            std::string{keys::records}, keys::past_all, [&](std::string_view key, std::string_view value) {
                if (attempt([&] { value = source_->verified(key, value); })) {
                    change([&](ledger& into) { into.put_record(std::string{key}, std::string{value}); });
                } else {
                    report_->found(keys::describe(key) + " fails its checksum");
                }
                return true;
            });
    }

    /// Records that were missing altogether show only in what the copy lacks.
    void finish() {
        target_.flush();
        verify_contents(target_, report_->found, {});
        target_.close();
    }

private:
    template <std::invocable<ledger&> Change>
    void change(const Change& action) {
        engine::access held{target_};
        held.admit();
        action(held.state());
    }

    const checked_storage* source_;
    const examiner* report_;
    engine target_;
};

/// Where a queue's id was used again and both descriptions have turned up, the later queue counts.
[[nodiscard]] inline std::vector<slot*> latest_queues(const catalog& found) {
    std::vector<slot*> queues;
    for (const auto& [key, queue] : found.by_key()) {
        if (!queues.empty() && queues.back()->about.key == key) queues.pop_back();
        queues.push_back(queue.get());
    }
    return queues;
}

[[nodiscard]] inline std::uint64_t count_stored_values(const checked_storage& source) {
    std::uint64_t count = 0;
    source.scan_unchecked(keys::first, keys::format, [&](std::string_view key, std::string_view value) {
        return count += values_in_record(key, value), true;
    });
    return count;
}

inline void salvage(const snapshot_storage& snapshot, const std::string& target_path, const examiner& report) {
    const checked_storage source{snapshot};
    const bool closed = was_closed(snapshot);
    std::unique_ptr<engine> whole;
    std::optional<damaged_journal> parts;
    try {
        whole = open_snapshot(snapshot);
        if (whole->current_statistics().opened_after_possible_loss)
            report.found("the side files lack the latest changes");
    } catch (const error& failure) {
        if (failure.code() != errc::damaged && failure.code() != errc::not_a_store) throw;
        if (failure.code() == errc::damaged) report.found(failure.what());
        parts.emplace(source, report);
    }
    const std::vector<slot*> queues = parts ? latest_queues(parts->queues()) : queues_of(*whole);
    // An empty store would pass for one that held nothing.
    if (parts && queues.empty()) return report.found("no queue's description is left");
    salvager copy{source, target_path, report};
    copy.copy_records();
    for (const slot* queue : queues) copy.create_queue(*queue);
    progress_meter meter{report.progress, parts ? count_stored_values(source) : count_values(queues)};
    for (slot* queue : queues) {
        // Without a whole journal the side files cannot be continued, and a store that is open may go on.
        copy.copy_queue(*queue, parts && parts->is_stale(*queue), parts || !closed, meter);
    }
    copy.finish();
    meter.finish();
}

/// For a data file that LMDB cannot be trusted with.
inline void salvage_pages(const std::string& path, const std::string& target_path, const examiner& report) {
    const os::mapped_file data{path + "/data.mdb"};
    rescued_records records{path, data.bytes()};
    if (records.lost_track_of(keys::queues))
        report.found("the list of queues is incomplete: queues may be missing, and erased ones may be back");
    if (records.lost_track_of(keys::records))
        report.found("the list of subscriptions is incomplete: they may be missing or out of date, and deleted ones "
                     "may be back");
    salvage(snapshot_of(std::move(records), report.scratch), target_path, report);
}

} // namespace detail

/// Copies what is intact of an LMDB store to a new one, marks the gaps, and returns a line for each thing that is not.
/// It forks, and copes with a data file that is truncated or has damaged pages. It throws if no queue is left.
[[nodiscard]] inline std::vector<std::string> salvage_store(const std::string& path, const std::string& new_path,
                                                            const progress_sink& progress = {}) {
    using namespace detail;
    std::vector<std::string> findings;
    os::create_whole(new_path, [&](const std::string& draft) {
        findings = examine([&](const examiner& report) { lmdb::require_sound_pages(path, report.progress); },
                           half_of(progress, 0));
        const auto copy = [&, sound = findings.empty()](const examiner& report) {
            // Only the pages of 0.9 are known.
            if (!sound && MDB_VERSION_MAJOR == 0) return salvage_pages(path, draft, report);
            salvage(snapshot_of(lmdb::view{path}, report.scratch), draft, report);
        };
        for (std::string& finding : examine(copy, half_of(progress, 1))) findings.push_back(std::move(finding));
        if (!os::status_of(draft))
            fail(errc::damaged, "nothing could be copied, as {}: {}", findings.back(), findings.front());
    });
    return findings;
}

} // namespace duraq
