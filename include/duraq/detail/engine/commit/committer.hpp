#pragma once

#include <duraq/core/statistics.hpp>
#include <duraq/detail/engine/commit/commit_plan.hpp>
#include <duraq/detail/engine/commit/log_syncer.hpp>
#include <duraq/detail/engine/commit/synced_versions.hpp>
#include <duraq/detail/engine/commit/write_history.hpp>
#include <duraq/detail/engine/space/space_rule.hpp>
#include <duraq/detail/engine/state/ageing.hpp>
#include <duraq/detail/engine/state/staged_restores.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <iterator>
#include <mutex>
#include <vector>

namespace duraq::detail {

/// Moves a store's changes to disk: make_durable() syncs the log, and commit() writes them to the storage.
/// Its callers must not hold the store's lock, which it takes only briefly.
/// Lock order: committing_, the log syncer's, the store's.
class committer {
public:
    enum class occasion : std::uint8_t {
        call,     ///< The host asks, or a change that must be durable ends.
        interval, ///< The background thread's commit interval ends, or the host calls request_sync().
        upkeep,   ///< The background thread checks for a due commit, and syncs nothing.
    };

    committer(store_mutex& store_lock, store_state& state, space_rule& space, staged_restores& restores,
              const refusals& refused, checked_storage& storage, const store_options& options)
        : lock_{&store_lock}, state_{&state}, space_{&space}, restores_{&restores}, log_{&state.log()},
          storage_{&storage}, options_{&options}, history_{*log_, refused, options.quota_bytes} {}

    void resume(const stored_journal& stored, std::optional<commit_plan> unfinished) {
        const mutex_guard turn{committing_};
        log_->mark_current();
        plan_ = std::move(unfinished);
        {
            const mutex_guard guard{*lock_};
            stored_ = stored;
            if (plan_) in_flight_ = &*plan_;
            // Commit the last run's changes soon, or a process that never lives an hour would never commit them.
            if (plan_ || log_->size() != 0) planned_at_ -= longest_wait;
            history_.show();
        }
        // Without side files, only the storage can tell the next run that this run did not close. A shared storage also
        // learns from this write who its writer is.
        if (!log_->on_disk()) return write_closed_flag(false);
        for (const char* name : synced_copy_names) os::remove(storage_->directory() + name);
        // An older release must refuse the store before the side files hold anything new. If the disk is full, the next
        // commit writes the format record.
        if (stored.format != format_version)
            tolerate(errc::no_space, [&] { committing_.assert_held(), write_closed_flag(stored.last.closed); });
    }

    /// Clears the stored "closed" flag before the first change, so that the next run notices lost side files. If that
    /// fails, the next make_durable() commits, and reports the cause.
    void note_in_use() noexcept {
        const mutex_guard turn{committing_};
        if (!closed_ && !plan_ && is_flagged_closed())
            attempt([this] { committing_.assert_held(), write_closed_flag(false); });
    }

    [[nodiscard]] const synced_versions& versions() const noexcept { return versions_; }

    /// Makes every change so far survive a power cut on this machine, or throws.
    void make_durable(occasion now = occasion::call) {
        const std::optional<commit_reason> reason = commit_due(now);
        if (!reason && sync_log(now)) return;
        try {
            commit(reason.value_or(commit_reason::log_in_doubt));
        } catch (...) {
            // Even if the storage fails, a healthy log must still be synced.
            if (!sync_log(now)) throw;
            hold_unreported();
        }
    }

    /// As make_durable(), but a failure is held for the next sync().
    void try_make_durable(occasion now = occasion::call) noexcept {
        quietly([&] { make_durable(now); });
    }

    /// As make_durable(). It also waits for a confirmation, and reports a failure that no caller has seen.
    void sync() {
        std::exception_ptr unseen = take_unreported();
        make_durable();
        if (versions_.waits_for_confirmation()) {
            const std::uint64_t version = versions_.committed();
            storage_->confirmations()->await_confirmation();
            if (!versions_.is_synced(version)) versions_.announce(version);
        }
        if (const std::exception_ptr later = take_unreported()) unseen = later;
        if (unseen) write_history::report(unseen);
    }

    void keep_up() noexcept {
        if (const auto reason = commit_due(occasion::upkeep)) try_commit(*reason);
    }

    /// Writes every change so far to storage, or throws.
    void commit(commit_reason reason) {
        const mutex_guard turn{committing_};
        if (closed_) return;
        try {
            note_confirmation_lag();
            write_plan(reason);
            // Each commit empties the side file, which makes room for the restores that still wait.
            for (std::size_t fewest = SIZE_MAX, tries = 0;;) {
                const planning outcome = make_plan();
                write_plan(reason);
                syncer_.note_mended(outcome.log_faults);
                if (outcome.restores_left == 0 && outcome.version > versions_.committed())
                    versions_.announce_commit(outcome.version);
                if (!outcome.restore_failure) return;
                tries = outcome.restores_left < fewest ? 0 : tries + 1;
                fewest = outcome.restores_left;
                if (tries == 2) std::rethrow_exception(outcome.restore_failure);
            }
        } catch (...) {
            note_failure();
            throw;
        }
    }

    /// As commit(), but a failure is held for the next sync().
    bool try_commit(commit_reason reason) noexcept {
        return quietly([&] { commit(reason); });
    }

    /// The caller must hold the store's lock.
    [[nodiscard]] std::vector<record_write> uncommitted_records(function_ref<bool(const record_write&)> wanted) const {
        lock_->assert_held();
        std::vector<record_write> found;
        if (in_flight_ != nullptr) std::ranges::copy_if(in_flight_->records(), std::back_inserter(found), wanted);
        std::ranges::copy_if(state_->records(), std::back_inserter(found), wanted);
        return found;
    }

    /// Waits until another thread's commit has taken over this segment. False if commits are failing.
    [[nodiscard]] bool wait_for_end_of(std::uint64_t segment) {
        const mutex_guard guard{*lock_};
        while (state_->log().segment().commit == segment && !history_.is_failing()) progress_.wait(*lock_);
        return state_->log().segment().commit != segment;
    }

    void close() {
        std::exception_ptr failure;
        try {
            commit(commit_reason::closing);
            const mutex_guard turn{committing_};
            syncer_.stop();
            release_room();
            if (!log_->is_distrusted() && !is_flagged_closed()) write_closed_flag(true);
            if (!log_->is_distrusted()) log_->mark_closed();
        } catch (...) {
            failure = std::current_exception();
        }
        // The side files hold what the storage refused, and the next run commits it.
        if (failure) sync_log(occasion::call);
        const mutex_guard turn{committing_};
        syncer_.stop();
        const mutex_guard guard{*lock_};
        DURAQ_ASSERT(state_->is_closed());
        closed_ = true;
        side_files files = state_->log().detach();
        if (failure) std::rethrow_exception(failure);
        // On a nearly full disk the side files stay large: the next run may need their room to drain the store.
        if (log_->on_disk() && !log_->is_distrusted() && !space_->is_cramped()) files.shrink();
    }

    [[nodiscard]] store_statistics statistics() const {
        lock_->assert_held();
        store_statistics result = history_.totals();
        result.journal_bytes = stored_.end_offset - stored_.first_offset;
        result.uncommitted_bytes = std::min<std::uint64_t>(log_->size(), log_->total_size() - size_when_synced_);
        return result;
    }

private:
    /// Limits how much is lost if the side files are lost, as when someone copies only the data file.
    static constexpr std::chrono::hours longest_wait{1};

    struct planning {
        std::exception_ptr restore_failure;
        std::size_t restores_left;
        std::uint64_t version;
        /// The count of log faults that this plan's commit makes up for.
        std::uint64_t log_faults;
    };

    /// Whether this thread does the upkeep commits. A host's call leaves them to the background thread, if any.
    [[nodiscard]] bool keeps_up(occasion now) const noexcept {
        return now != occasion::call || options_->commits != commit_mode::background;
    }

    /// The first reason for a commit that holds, or nothing.
    [[nodiscard]] std::optional<commit_reason> commit_due(occasion now) noexcept {
        const bool waits_for_confirmation = versions_.waits_for_confirmation();
        const mutex_guard guard{*lock_};
        if (!state_->is_closed()) ageing::update_all(*state_);
        const std::uint64_t new_bytes = now == occasion::call ? log_->total_size() - size_when_asked_ : 0;
        size_when_asked_ += new_bytes;
        const bool syncs = now != occasion::upkeep;
        const std::size_t half = state_->segment_limit() / 2;

        using enum commit_reason;
        const auto table = std::to_array<std::pair<commit_reason, bool>>({
            {no_log, syncs && !log_->on_disk()},
            {confirmation, syncs && waits_for_confirmation},
            {log_in_doubt, syncs && syncer_.is_in_doubt()},
            {first_change, syncs && stored_.last.closed},
            {restore, syncs && restores_->size() != 0},
            {retry, syncs && history_.is_failing()},
            {tight_space, syncs && space_->level() != space_level::roomy},
            {bulk, new_bytes >= budget::bulk_bytes(state_->snapshot_bytes())},
            {remote_copy, syncs && keeps_up(now) && storage_->confirmations() != nullptr},
            {low_disk, keeps_up(now) && space_->is_cramped()},
            {log_size, keeps_up(now) && log_->size() >= half},
            {consumed, keeps_up(now) && state_->reclaimable_bytes() >= half},
            {hourly, keeps_up(now) && std::chrono::steady_clock::now() - planned_at_ >= longest_wait},
        });
        for (const auto& [reason, holds] : table) {
            if (holds) return reason;
        }
        return std::nullopt;
    }

    /// Says whether every change so far is durable now.
    bool sync_log(occasion now) noexcept {
        bool holds_all = !versions_.waits_for_confirmation();
        std::uint64_t version = 0;
        std::uint64_t total_size = 0;
        const auto end_log = [&] {
            lock_->assert_held();
            holds_all = holds_all && restores_->size() == 0;
            version = state_->version();
            const log_syncer::extent unsynced = add_sync_point();
            total_size = log_->total_size();
            return unsynced;
        };
        if (!syncer_.sync(end_log) || !holds_all) return false;
        {
            const mutex_guard guard{*lock_};
            if (total_size > size_when_synced_ && !state_->is_closed()) {
                size_when_synced_ = total_size;
                history_.note_log_sync();
                if (keeps_up(now)) space_->measure();
            }
        }
        if (!versions_.is_synced(version)) versions_.announce(version);
        return true;
    }

    [[nodiscard]] log_syncer::extent add_sync_point() const noexcept {
        lock_->assert_held();
        log_->add_sync_point(stored_.format == format_version);
        return {log_->segment().commit, log_->size(), in_flight_ != nullptr ? log_->previous_size() : 0};
    }

    bool quietly(function_ref<void()> action) noexcept {
        try {
            action();
            return true;
        } catch (...) {
            hold_unreported();
            return false;
        }
    }

    /// Called while the failure is being handled.
    void hold_unreported() noexcept {
        const mutex_guard guard{*lock_};
        history_.hold_unreported(std::current_exception());
    }

    [[nodiscard]] std::exception_ptr take_unreported() noexcept {
        const mutex_guard guard{*lock_};
        return history_.take_unreported();
    }

    /// At close: clears this run's counters. The next batch then frees most of what the storage has set aside.
    void release_room() const noexcept {
        const mutex_guard guard{*lock_};
        history_.show_closed();
        if (storage_->measures_space() && !space_->is_cramped())
            attempt([this] { std::ignore = storage_->reserve(space_gauge::least_margin); });
    }

    /// The storage may take its own lock to answer, so this thread must not hold the store's lock while it asks.
    void note_confirmation_lag() {
        const auto lag = confirmation_lag(storage_->confirmations());
        if (!lag) return;
        const mutex_guard guard{*lock_};
        history_.note_confirmation_lag(*lag);
    }

    planning make_plan() DURAQ_LOCKING(requires_capability(committing_)) {
        DURAQ_ASSERT(!plan_);
        const mutex_guard guard{*lock_};
        segment_copy copy;
        if (commit_plan::needs_segment(*state_)) copy.read_ahead(*state_);
        ageing::update_all(*state_);
        planned_at_ = std::chrono::steady_clock::now();
        history_.show();
        planning outcome{restores_->apply_all(), restores_->size(), state_->version(), syncer_.faults()};
        journal& log = state_->log();
        if (log.size() == 0 && state_->queues().scheduled().empty()) {
            // Someone may have freed disk space.
            if (space_->level() != space_level::roomy || space_->is_cramped()) space_->measure();
            return outcome;
        }
        log.add_sync_point();
        in_flight_ = &plan_.emplace(*state_, stored_, std::move(copy));
        if (in_flight_->found_damage()) outcome.log_faults = syncer_.note_fault();
        log.rotate();
        history_.show();
        space_->set_in_flight(log.previous_size());
        progress_.notify_all();
        return outcome;
    }

    void write_plan(commit_reason reason) DURAQ_LOCKING(requires_capability(committing_)) {
        if (!plan_) return;
        commit_plan& plan = *plan_;
        const auto start = std::chrono::steady_clock::now();
        {
            const mutex_guard guard{*lock_};
            plan.collect_snapshots(*state_);
        }
        plan.build(batch_, *storage_);
        apply(batch_);
        std::size_t usual_bytes = 0;
        bool was_failing = false;
        {
            const mutex_guard guard{*lock_};
            plan.complete(*state_);
            stored_ = plan.after();
            DURAQ_ASSERT(stored_.last.next_segment.commit == log_->segment().commit);
            in_flight_ = nullptr;
            size_when_synced_ = std::max(size_when_synced_, log_->total_size() - log_->size());
            shrink_idle_side_file();
            space_->note_commit();
            usual_bytes = 3 * state_->segment_limit();
            was_failing = history_.note_commit(reason, batch_.bytes(), std::chrono::steady_clock::now() - start);
        }
        if (plan.found_damage()) {
            write_log(
                options_->log, log_level::error,
                "a side file of store '{}' was damaged, and its changes were written anew from memory; check the disk",
                storage_->name());
        }
        plan_.reset();
        batch_.clear(usual_bytes);
        if (was_failing) write_log(options_->log, log_level::warning, "store '{}' commits again", storage_->name());
    }

    /// Shrinks the idle side file after a large change has grown it. If that fails, the next commit tries again.
    void shrink_idle_side_file() noexcept DURAQ_LOCKING(requires_capability(committing_, lock_)) {
        const side_file& idle = log_->files().of(log_->segment().commit + 1);
        const std::size_t usual = state_->side_file_bytes();
        if (idle.file_bytes() <= usual + (usual / 8) + (16U << 10U)) return;
        attempt([&, state = state_] {
            side_file smaller = idle.unmapped();
            state->unlocked([&] { smaller.reserve(usual); });
            log_->use_idle_mapping(smaller);
            state->unlocked([&] { smaller = {}, idle.trim(); });
        });
    }

    /// A commit that finds no room blocks the later commits that would free room. So this erases consumed blocks ahead
    /// of that commit, after syncing the log that shows them as consumed. Says whether it erased any.
    bool erase_consumed_blocks() DURAQ_LOCKING(requires_capability(committing_)) {
        write_batch batch;
        std::uint64_t version = 0;
        {
            const mutex_guard guard{*lock_};
            version = state_->version();
            if (version == erased_at_) return false;
            for (const queue_record* queue : state_->queues().scheduled()) {
                const std::uint64_t end = queue->state().erased ? no_index : queue->state().needed_from() + 1;
                if (end > queue->reclaimed + 1)
                    batch.erase(keys::block(queue->number, 0), keys::block(queue->number, end));
            }
        }
        if (batch.bytes() == 0 || !syncer_.sync([this] { return add_sync_point(); })) return false;
        storage_->apply(batch);
        erased_at_ = version;
        return true;
    }

    void apply(const write_batch& batch) DURAQ_LOCKING(requires_capability(committing_)) {
        try {
            storage_->apply(batch);
        } catch (const error& failure) {
            if (failure.code() != errc::no_space) throw;
            {
                const mutex_guard guard{*lock_};
                space_->note_commit_without_room();
            }
            // A storage that confirms later has a copy without side files, where erased blocks would look like damage.
            if (storage_->confirmations() != nullptr || !erase_consumed_blocks()) throw;
            storage_->apply(batch);
        }
    }

    [[nodiscard]] bool is_flagged_closed() const noexcept {
        const mutex_guard guard{*lock_};
        return stored_.last.closed;
    }

    /// Also brings the format record up to date.
    void write_closed_flag(bool closed) DURAQ_LOCKING(requires_capability(committing_)) {
        stored_journal changed;
        {
            const mutex_guard guard{*lock_};
            changed = stored_;
        }
        changed.last.closed = closed;
        write_batch batch;
        if (std::exchange(changed.format, format_version) != format_version) batch.put(keys::format, format_record());
        batch.put(keys::last_commit, changed.last.save());
        storage_->apply(batch);
        const mutex_guard guard{*lock_};
        stored_ = changed;
    }

    /// Called while the failure is being handled. A series of equal failures is logged once.
    void note_failure() noexcept {
        const char* text = current_failure();
        bool is_new = false;
        {
            const mutex_guard guard{*lock_};
            is_new = history_.note_failure(text);
        }
        progress_.notify_all();
        if (is_new) write_log(options_->log, log_level::error, "a commit failed, and will be tried again: {}", text);
    }

    store_mutex* lock_;
    store_state* state_ DURAQ_POINTEE_GUARDED_BY(lock_);
    space_rule* space_ DURAQ_POINTEE_GUARDED_BY(lock_);
    staged_restores* restores_ DURAQ_POINTEE_GUARDED_BY(lock_);
    /// The state's journal, for calls that do not need the store's lock.
    journal* log_;
    checked_storage* storage_;
    const store_options* options_;
    synced_versions versions_{*storage_, *options_};

    log_syncer syncer_{*lock_, *log_, options_->log};
    ordered_mutex<std::mutex> committing_{&syncer_.turn()};

    /// The journal's total size at the latest sync or commit, and at the latest call that asked for durability.
    std::uint64_t size_when_synced_ DURAQ_GUARDED_BY(lock_) = 0;
    std::uint64_t size_when_asked_ DURAQ_GUARDED_BY(lock_) = 0;
    /// The version at which erase_consumed_blocks() last ran.
    std::uint64_t erased_at_ DURAQ_GUARDED_BY(committing_) = 0;
    bool closed_ DURAQ_GUARDED_BY(committing_) = false;
    /// The commit under way, or the one that failed.
    std::optional<commit_plan> plan_ DURAQ_GUARDED_BY(committing_);
    write_batch batch_ DURAQ_GUARDED_BY(committing_);
    /// Points to plan_ until the storage has its batch. Without committing_, only the plan's records may be read.
    const commit_plan* in_flight_ DURAQ_GUARDED_BY(lock_) = nullptr;
    std::chrono::steady_clock::time_point planned_at_ DURAQ_GUARDED_BY(lock_) = std::chrono::steady_clock::now();
    stored_journal stored_ DURAQ_GUARDED_BY(lock_);
    write_history history_ DURAQ_GUARDED_BY(lock_);
    std::condition_variable_any progress_;
};

} // namespace duraq::detail
