#pragma once

#include <duraq/maintenance/detail/damaged_journal.hpp>
#include <duraq/maintenance/verify.hpp>
#include <duraq/storage/lmdb.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace duraq {
namespace detail {

/// Copies what can be read of one store into a new one.
class salvager {
public:
    salvager(const checked_storage& source, const std::string& target_path, const examiner& report)
        : source_{&source}, report_{&report},
          target_{lmdb_storage{target_path}, store_options{.commits = commit_mode::manual}} {}

    /// Each queue ends in a gap until it has been copied, in case LMDB's pages crash this process.
    void create_queue(const slot& queue) {
        change([&](ledger& into) {
            into.advance(into.create(queue.about, queue.state().options), 0, front_gap::as_stored, true);
        });
    }

    void copy_queue(slot& queue, bool stale, bool may_lack_newest) {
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
        verify_contents(target_, {report_->found, {}, {}});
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

inline void salvage(const std::string& path, const std::string& target_path, const examiner& report) {
    const snapshot_storage snapshot{path, report.scratch};
    const checked_storage source{snapshot};
    const bool closed = was_closed(snapshot);
    std::unique_ptr<engine> whole;
    std::optional<damaged_journal> parts;
    try {
        whole = open_snapshot(snapshot);
        if (whole->current_statistics().opened_after_possible_loss)
            report.found("the side files lack the latest changes");
    } catch (const error& failure) {
        if (failure.code() != errc::damaged) throw;
        report.found(failure.what());
        parts.emplace(source, report);
    }
    salvager copy{source, target_path, report};
    copy.copy_records();
    const auto& queues = parts ? parts->queues().by_key() : engine::access{*whole}.state().queues.by_key();
    for (const auto& [key, queue] : queues) copy.create_queue(*queue);
    for (std::uint64_t done = 0; const auto& [key, queue] : queues) {
        // Without a whole journal the side files cannot be continued, and a store that is open may go on.
        copy.copy_queue(*queue, parts && parts->is_stale(*queue), parts || !closed);
        report.progress(++done, queues.size());
    }
    copy.finish();
}

} // namespace detail

/// Copies what is intact of an LMDB store to a new one, marks the gaps, and returns a line for each thing that is not.
/// It forks: if LMDB's own pages crash it, the new store has what was copied until then, with the rest marked.
/// It throws if the data file is too damaged to open, as when it is truncated.
[[nodiscard]] inline std::vector<std::string> salvage_store(const std::string& path, const std::string& new_path,
                                                            const progress_sink& progress = {}) {
    std::vector<std::string> findings;
    detail::os::create_whole(new_path, [&](const std::string& draft) {
        findings =
            detail::examine([&](const detail::examiner& report) { detail::salvage(path, draft, report); }, progress);
        if (!detail::os::status_of(draft)) detail::fail(errc::damaged, "nothing could be copied: {}", findings.back());
    });
    return findings;
}

} // namespace duraq
