#pragma once

#include <duraq/maintenance/detail/content_check.hpp>
#include <duraq/maintenance/detail/lmdb_view.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/maintenance/detail/recording_salvage.hpp>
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

/// The copy's values are numbered anew. Where some are `lost`, a reader goes back by as many, and so repeats rather
/// than misses.
inline void copy_readers(const queue_image& queue, const queue_handle& copy, std::uint64_t lost, bool lacks_end) {
    // All are created before any moves, since values go that every reader has passed.
    for (const reader_status& reader : queue.readers) copy.open_reader(reader.info.name);
    for (const reader_status& reader : queue.readers) {
        read_position at = reader.at;
        if (at.index < queue.status.head)
            at = {0, marks_gaps(queue.about.kind, queue.status.options) ? front_gap::present : front_gap::absent};
        // A position must not hide a gap that only the copy has.
        const bool is_exact = lost == 0 && !queue.stale;
        if (!is_exact || (lacks_end && reader.info.size == 1)) at.spared = false;
        if ((!is_exact || (lacks_end && reader.info.size == 0)) && at.front == front_gap::absent)
            at.front = front_gap::as_stored;
        const std::uint64_t passed = queue.stale ? 0 : queue.status.size() - reader.info.size;
        at.index = passed - std::min(passed, lost);
        copy.move_reader(reader.info.name, at, reader.info.missed);
    }
}

/// Copies what can be read of a queue. With `may_lack_newest`, it ends in a gap. Says whether that was all of it.
inline bool copy_queue(const checked_storage& source, queue_image queue, const queue_handle& copy, bool may_lack_newest,
                       const examiner& report, progress_meter& meter) {
    // Each named reader has its own mark before the oldest value, so that of the queue must not go into the entry.
    if (!queue.readers.empty()) queue.status.front = front_gap::as_stored;
    queue_status status = queue.status;
    // More may turn up than the queue had room for.
    if (queue.stale) copy.resize([](queue_options options) { return options.capacity = max_capacity, options; });
    std::uint32_t copied = 0;
    const std::uint64_t lost = walk_intact(source, queue, [&](const entry& value) {
        copy.append_copy(value);
        meter.add(1);
        return ++copied < max_capacity;
    });
    if (lost != 0 && !queue.stale)
        report.found(fmt::format("{} values of {} cannot be read", lost, to_string(queue.about.key)));
    status.options.capacity = std::max(status.options.capacity, copied);
    status.counters.dropped += queue.stale ? 0 : lost;
    const bool lacks_end = may_lack_newest || (lost != 0 && queue.tail.empty());
    status.gap_at_end = status.gap_at_end || (lacks_end && marks_gaps(queue.about.kind, status.options));
    copy.copy_status(status);
    copy_readers(queue, copy, lost, lacks_end);
    return lost == 0 && !queue.stale;
}

[[nodiscard]] inline std::uint64_t count_stored_values(const checked_storage& source) {
    std::uint64_t count = 0;
    source.scan_unchecked(keys::first, keys::format, [&](std::string_view key, std::string_view value) {
        return count += values_in_record(key, value), true;
    });
    return count;
}

inline void salvage(const working_copy& copied, const std::string& target_path, const examiner& report,
                    bool is_running = false) {
    const checked_storage source{copied};
    const bool closed = was_closed(copied);
    std::vector<queue_image> queues;
    bool opens = true;
    try {
        const std::unique_ptr<engine> whole = open_engine(copied);
        // A running store may have moved on while its side files were copied, and loses nothing by that.
        if (whole->statistics().opened_after_possible_loss && !is_running)
            report.found("the side files may lack the latest changes");
        queues = queues_of(*whole);
    } catch (const error& failure) {
        if (failure.code() != errc::damaged && failure.code() != errc::not_a_store) throw;
        if (failure.code() == errc::damaged) report.found(failure.what());
        opens = false;
        queues = engine::replay_damaged(source, report.found);
    }
    // An empty store would pass for one that held nothing.
    if (!opens && queues.empty()) return report.found("no queue's description is left");

    const auto target = std::make_shared<engine>(openable(any_storage{lmdb_storage{target_path}}),
                                                 store_options{.commits = commit_mode::manual});
    const auto copy_record = [&](std::string_view key, std::string_view value) {
        target->atomically([&] { transaction{*target}.write({std::string{key}, std::string{value}, {}}); });
    };
    source.scan_intact(std::string{keys::records}, keys::past_all, copy_record, report.found);
    // Each queue ends in a gap until it has been copied, in case a failing disk ends this process.
    std::vector<queue_handle> copies;
    for (const queue_image& queue : queues) {
        const queue_handle& copy = copies.emplace_back(target, queue.about, &queue.status.options);
        queue_status blank = copy.status();
        blank.gap_at_end = true;
        copy.copy_status(blank);
    }
    progress_meter meter{report.progress, opens ? count_values(queues) : count_stored_values(source)};
    // Without a whole journal the side files cannot be continued, and a store that is open may go on.
    exact_copies exact;
    for (std::size_t index = 0; index < queues.size(); ++index) {
        const queue_image& queue = queues[index];
        const bool is_exact = copy_queue(source, queue, copies[index], !opens || !closed, report, meter);
        if (is_exact) exact.try_emplace(queue.about.key, queue.status.head, queue.status.end);
    }
    copies.clear();
    recording_salvage{target, report.found}.run(exact);
    // Records that were missing altogether show only in what the copy lacks.
    target->flush();
    verify_contents(*target, report.found, {});
    target->close();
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
    salvage(working_copy_of(std::move(records), report.scratch), target_path, report);
}

} // namespace detail

/// Copies what is intact of an LMDB store to a new one, marks the gaps, and returns a line for each thing that is not.
/// It forks, and copes with a data file that is truncated or has damaged pages. Throws errc::damaged if no queue is
/// left, and errc::bad_path if `new_path` exists.
[[nodiscard]] inline std::vector<std::string> salvage_store(const std::string& path, const std::string& new_path,
                                                            const progress_sink& progress = {}) {
    using namespace detail;
    std::vector<std::string> findings;
    os::create_whole(new_path, [&](const std::string& draft) {
        findings = examine([&](const examiner& report) { lmdb::view{path}.check_all_pages(report.progress); },
                           half_of(progress, 0));
        const auto copy = [&, sound = findings.empty()](const examiner& report) {
            if (!sound) return salvage_pages(path, draft, report);
            salvage(working_copy_of(lmdb::view{path}, report.scratch), draft, report, lmdb::is_open_elsewhere(path));
        };
        for (std::string& finding : examine(copy, half_of(progress, 1))) findings.push_back(std::move(finding));
        if (!os::status_of(draft))
            fail(errc::damaged, "nothing could be copied, as {}: {}", findings.back(), findings.front());
    });
    return findings;
}

} // namespace duraq
