#pragma once

#include <duraq/core/statistics.hpp>
#include <duraq/detail/engine/commit/commit_history.hpp>
#include <duraq/detail/engine/commit/commit_plan.hpp>
#include <duraq/detail/engine/commit/synced_versions.hpp>
#include <duraq/detail/engine/space/space_keeper.hpp>
#include <duraq/detail/engine/state/ageing.hpp>
#include <duraq/detail/engine/state/staged_restores.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <iterator>
#include <mutex>
#include <vector>

namespace duraq::detail {

/// Moves a store's changes to disk. Its callers must not hold the store's lock, which it takes only briefly.
/// Lock order: syncing_, committing_, the store's.
class committer {
public:
    committer(store_mutex& store_lock, store_state& state, space_keeper& space, staged_restores& restores,
              const refusals& refused, checked_storage& storage, const store_options& options)
        : lock_{&store_lock}, state_{&state}, space_{&space}, restores_{&restores}, log_{&state.log()},
          storage_{&storage}, options_{&options}, history_{*log_, refused, options.quota_bytes} {}

    void resume(const stored_journal& stored, std::optional<commit_plan> unfinished) {
        const mutex_guard no_sync{syncing_};
        const mutex_guard turn{committing_};
        {
            const mutex_guard guard{*lock_};
            stored_ = stored;
            if (unfinished) planned_version_ = unfinished->version();
            history_.show();
        }
        plan_ = std::move(unfinished);
        const bool confirms_later = storage_->confirmations() != nullptr;
        const bool waits_in_apply = log_->on_disk() && !confirms_later && storage_->get_unchecked(waits_in_apply_key);
        side_files_sync_ = log_->on_disk() && options_->commits == commit_mode::background && !waits_in_apply;
        may_erase_ahead_ = log_->on_disk() && !confirms_later && !waits_in_apply;
        // Without side files, only storage can tell the next run that this one was under way. A shared storage also
        // learns from this write who its writer is.
        if (!log_->on_disk()) return write_closed_flag(false);
        // An older release must refuse the store before the side files hold anything new. On a full disk, the next
        // commit sees to that.
        if (stored.format != format_version)
            attempt([&] { committing_.assert_held(), write_closed_flag(stored.last.closed); });
    }

    /// Comes before the first change, so that side files which get lost are missed. A full disk does not stop the
    /// store.
    void note_in_use() noexcept {
        const mutex_guard turn{committing_};
        if (!closed_ && !plan_ && is_flagged_closed())
            attempt([this] { committing_.assert_held(), write_closed_flag(false); });
    }

    [[nodiscard]] const synced_versions& versions() const noexcept { return versions_; }

    /// Writes every change so far to storage, or throws.
    void commit() {
        const mutex_guard turn{committing_};
        if (closed_) return;
        try {
            note_confirmation_lag();
            write_plan();
            // Restores that lack room in the side file get more with each commit.
            for (std::size_t fewest = SIZE_MAX, tries = 0;;) {
                const planning outcome = make_plan();
                write_plan();
                // Versions also count changes that were undone, or made in memory only.
                if (outcome.version > versions_.committed()) versions_.announce_commit(outcome.version);
                if (!outcome.restore_failure) return;
                tries = outcome.restores_left < std::exchange(fewest, outcome.restores_left) ? 0 : tries + 1;
                if (tries == 2) std::rethrow_exception(outcome.restore_failure);
            }
        } catch (...) {
            note_failure();
            throw;
        }
    }

    /// As commit(), but a failure is kept for the next sync().
    bool commit_quietly() noexcept {
        try {
            commit();
            return true;
        } catch (...) {
            const mutex_guard guard{*lock_};
            history_.keep_unreported(std::current_exception());
            return false;
        }
    }

    [[nodiscard]] std::vector<record_write> uncommitted_records(function_ref<bool(const record_write&)> wanted) {
        const mutex_guard turn{committing_};
        const mutex_guard guard{*lock_};
        std::vector<record_write> found;
        // A commit that has failed keeps its plan.
        if (plan_) std::ranges::copy_if(plan_->records(), std::back_inserter(found), wanted);
        std::ranges::copy_if(state_->records(), std::back_inserter(found), wanted);
        return found;
    }

    /// Waits until another thread's commit has taken over this segment. False if commits are failing.
    [[nodiscard]] bool wait_for_end_of(std::uint64_t segment) {
        const mutex_guard guard{*lock_};
        while (state_->log().segment().commit == segment && !history_.is_failing()) progress_.wait(*lock_);
        return state_->log().segment().commit != segment;
    }

    void sync_locally() { versions_.waits_for_confirmation() ? commit() : sync(); }

    /// Makes every change so far survive a power cut.
    void sync() {
        const mutex_guard turn{syncing_};
        std::exception_ptr earlier;
        bool needs_commit = false;
        {
            const mutex_guard guard{*lock_};
            earlier = history_.take_unreported();
            const std::uint64_t total = state_->log().total_size();
            const bool is_bulk =
                total - std::exchange(size_at_sync_, total) >= budget::bulk_bytes(state_->snapshot_bytes());
            needs_commit = earlier || is_bulk;
        }
        if (versions_.waits_for_confirmation()) {
            commit();
            const std::uint64_t version = versions_.committed();
            storage_->confirmations()->await_confirmation();
            if (!versions_.is_synced(version)) versions_.announce(version);
        } else if (needs_commit || !sync_side_files()) {
            commit();
        }
        if (earlier) commit_history::report(earlier);
    }

    /// For the background thread. A storage that confirms later gets the changes at once, by a commit.
    void sync_quietly() noexcept {
        if (storage_->confirmations() == nullptr) {
            const mutex_guard turn{syncing_};
            if (sync_side_files()) return;
        }
        commit_quietly();
    }

    /// For the background thread. The side file takes the interval's changes, and storage gets many intervals at once.
    void end_interval() noexcept {
        if (storage_->confirmations() != nullptr || is_commit_due() || !log_interval()) commit_quietly();
    }

    /// The last commit.
    void close() {
        const mutex_guard no_sync{syncing_};
        std::exception_ptr failure;
        try {
            commit();
            const mutex_guard turn{committing_};
            release_room();
            if (!log_->is_distrusted() && !is_flagged_closed()) write_closed_flag(true);
            if (!log_->is_distrusted()) log_->close_session();
        } catch (...) {
            failure = std::current_exception();
        }
        // The side files keep what storage refused, and the next open commits it.
        if (failure && (versions_.waits_for_confirmation() || !sync_side_files()) && log_->on_disk())
            attempt([this] { log_->sync_files(); });
        const mutex_guard turn{committing_};
        const mutex_guard guard{*lock_};
        DURAQ_ASSERT(state_->is_closed());
        closed_ = true;
        side_files_sync_ = false;
        state_->log().detach();
        if (failure) std::rethrow_exception(failure);
        // On a disk that is filling up, the next run may need their room to drain the store.
        if (log_->on_disk() && !log_->is_distrusted() && !space_->is_cramped())
            attempt([this] { side_files::shrink(storage_->directory()); });
    }

    [[nodiscard]] store_statistics statistics() const {
        lock_->assert_held();
        store_statistics result = history_.totals();
        result.journal_bytes = stored_.end_offset - stored_.first_offset;
        result.uncommitted_bytes = std::min<std::uint64_t>(log_->size(), log_->total_size() - size_at_interval_);
        return result;
    }

private:
    /// This many bytes for one sync, or in a tenth of a second, are a flood to segment_syncer.
    static constexpr std::uint64_t flood_bytes = 96U << 10U;

    struct planning {
        std::exception_ptr restore_failure;
        std::size_t restores_left;
        std::uint64_t version;
    };

    /// At close: the counters of this run go, and with the next batch so does most of what the storage has set aside.
    void release_room() const noexcept {
        const mutex_guard guard{*lock_};
        history_.show_closed();
        if (storage_->measures_space() && !space_->is_cramped())
            attempt([this] { std::ignore = storage_->reserve(space_gauge::least_margin); });
    }

    /// The storage may take a lock of its own to answer, so it is asked without the store's.
    void note_confirmation_lag() {
        const auto lag = confirmation_lag(storage_->confirmations());
        if (!lag) return;
        const mutex_guard guard{*lock_};
        history_.note_confirmation_lag(*lag);
    }

    [[nodiscard]] bool is_commit_due() noexcept {
        // That bounds what is lost with the side files, as when someone copies only the data file.
        constexpr std::chrono::hours longest_wait{1};
        const mutex_guard guard{*lock_};
        ageing::update_all(*state_);
        return history_.is_failing() || planned_version_ || space_->is_cramped() ||
               std::max<std::uint64_t>(log_->size(), state_->reclaimable_bytes()) >= state_->segment_limit() / 2 ||
               std::chrono::steady_clock::now() - planned_at_ >= longest_wait;
    }

    [[nodiscard]] bool log_interval() noexcept {
        const mutex_guard turn{syncing_};
        const auto tenths = static_cast<std::uint64_t>(options_->commit_interval.count() / 100);
        if (!sync_side_files(flood_bytes * std::max<std::uint64_t>(tenths, 1))) return false;
        const mutex_guard guard{*lock_};
        if (std::exchange(size_at_interval_, size_when_synced_) == size_when_synced_) return true;
        history_.note_logged_interval();
        space_->measure();
        return true;
    }

    planning make_plan() DURAQ_LOCKING(requires_capability(committing_)) {
        const mutex_guard guard{*lock_};
        ageing::update_all(*state_);
        planned_at_ = std::chrono::steady_clock::now();
        history_.show();
        planning outcome{restores_->apply_all(), restores_->size(), state_->version()};
        journal& log = state_->log();
        if (log.size() == 0 && state_->queues().scheduled().empty()) {
            // Someone may have freed disk space.
            if (space_->level() != space_level::roomy || space_->is_cramped()) space_->measure();
            return outcome;
        }
        log.fence();
        planned_version_ = plan_.emplace(*state_, stored_).version();
        log.rotate();
        history_.show();
        space_->set_in_flight(log.previous_size());
        progress_.notify_all();
        return outcome;
    }

    void write_plan() DURAQ_LOCKING(requires_capability(committing_)) {
        if (!plan_) return;
        commit_plan& plan = *plan_;
        const auto start = std::chrono::steady_clock::now();
        {
            const mutex_guard guard{*lock_};
            plan.collect_snapshots(*state_);
        }
        plan.build(batch_, *log_, *storage_);
        apply(batch_);
        std::size_t usual_bytes = 0;
        bool was_failing = false;
        {
            const mutex_guard guard{*lock_};
            plan.complete(*state_);
            stored_ = plan.after();
            planned_version_.reset();
            shrink_idle_side_file();
            space_->note_commit();
            usual_bytes = 3 * state_->segment_limit();
            was_failing = history_.note_commit(batch_.bytes(), std::chrono::steady_clock::now() - start);
        }
        const std::uint64_t version = plan.version();
        plan_.reset();
        batch_.clear(usual_bytes);
        if (was_failing) write_log(options_->log, log_level::warning, "store '{}' commits again", storage_->name());
        versions_.announce_commit(version);
    }

    /// Gives back what one large change took.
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

    /// A commit that finds no room would wait for ever for the later ones that erase. So blocks that have been consumed
    /// since are erased ahead of it, once the side files keep that through a power cut. Says whether there were any.
    bool erase_consumed_blocks() DURAQ_LOCKING(requires_capability(committing_)) {
        write_batch batch;
        std::uint64_t version = 0;
        {
            const mutex_guard guard{*lock_};
            version = state_->version();
            if (version == erased_at_) return false;
            for (const queue_record* queue : state_->queues().scheduled()) {
                const std::uint64_t end = queue->state().erased ? no_index : queue->state().kept_from() + 1;
                if (end > queue->reclaimed + 1)
                    batch.erase(keys::block(queue->number, 0), keys::block(queue->number, end));
            }
            if (batch.bytes() == 0) return false;
            log_->fence();
            if (log_->is_distrusted()) return false;
        }
        log_->sync_files();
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
            // A storage that confirms later keeps a copy, where no side files would explain the missing blocks.
            if (!may_erase_ahead_ || !erase_consumed_blocks()) throw;
            storage_->apply(batch);
        }
    }

    [[nodiscard]] bool is_flagged_closed() const noexcept {
        const mutex_guard guard{*lock_};
        return stored_.last.closed;
    }

    /// It also brings the format record up to date.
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

    /// One sequential write in place of a storage transaction. A commit may go on meanwhile.
    bool sync_side_files(std::uint64_t flood = flood_bytes) noexcept DURAQ_LOCKING(requires_capability(syncing_)) {
        std::uint64_t commit = 0;
        std::uint64_t total_size = 0;
        std::size_t size = 0;
        std::size_t previous_size = 0;
        std::uint64_t version = 0;
        {
            const mutex_guard guard{*lock_};
            // While storage says "closed", nothing there would reveal that side files had been lost.
            if (!side_files_sync_ || stored_.last.closed || restores_->size() != 0) return false;
            // Room that was freed counts only once it is committed.
            if (space_->level() != space_level::roomy) return false;
            version = state_->version();
            if (versions_.is_synced(version)) return true;
            journal& log = state_->log();
            log.fence(stored_.format == format_version);
            if (log.is_distrusted()) return false;
            total_size = log.total_size();
            commit = log.segment().commit;
            size = log.size();
            if (planned_version_ && !versions_.is_synced(*planned_version_)) previous_size = log.previous_size();
            // A copy of one large change would keep its disk space.
            if (std::max(size, previous_size) > state_->side_file_bytes()) return false;
        }
        try {
            if (previous_size != 0) log_->sync(commit - 1, previous_size, flood);
            log_->sync(commit, size, flood);
        } catch (const error& failure) {
            if (failure.code() == errc::no_space) return false;
            // After one failed sync, a later success proves nothing.
            side_files_sync_ = false;
            write_log(options_->log, log_level::warning, "{}; sync() will commit to storage from now on",
                      failure.what());
            return false;
        } catch (...) {
            return false;
        }
        size_when_synced_ = total_size;
        versions_.announce(version);
        return true;
    }

    /// Called while the failure is being handled. A run of equal failures is logged once.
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
    ordered_mutex<std::mutex> committing_{lock_};
    ordered_mutex<std::mutex> syncing_{&committing_};

    store_state* state_ DURAQ_POINTEE_GUARDED_BY(lock_);
    space_keeper* space_ DURAQ_POINTEE_GUARDED_BY(lock_);
    staged_restores* restores_ DURAQ_POINTEE_GUARDED_BY(lock_);
    /// The state's journal, for those of its members that need no lock.
    journal* log_;
    checked_storage* storage_;
    const store_options* options_;
    synced_versions versions_{*storage_, *options_};

    bool side_files_sync_ DURAQ_GUARDED_BY(syncing_) = false;
    /// The journal's total size at the latest sync of the side files, at the latest interval, and at the latest sync().
    std::uint64_t size_when_synced_ DURAQ_GUARDED_BY(syncing_) = 0;
    std::uint64_t size_at_interval_ DURAQ_GUARDED_BY(lock_) = 0;
    std::uint64_t size_at_sync_ DURAQ_GUARDED_BY(syncing_) = 0;
    bool may_erase_ahead_ DURAQ_GUARDED_BY(committing_) = false;
    /// The version at which erase_consumed_blocks() last ran.
    std::uint64_t erased_at_ DURAQ_GUARDED_BY(committing_) = 0;
    bool closed_ DURAQ_GUARDED_BY(committing_) = false;
    /// The commit under way, or the one that failed.
    std::optional<commit_plan> plan_ DURAQ_GUARDED_BY(committing_);
    write_batch batch_ DURAQ_GUARDED_BY(committing_);
    /// Its version, until storage has it.
    std::optional<std::uint64_t> planned_version_ DURAQ_GUARDED_BY(lock_);
    std::chrono::steady_clock::time_point planned_at_ DURAQ_GUARDED_BY(lock_) = std::chrono::steady_clock::now();
    stored_journal stored_ DURAQ_GUARDED_BY(lock_);
    commit_history history_ DURAQ_GUARDED_BY(lock_);
    std::condition_variable_any progress_;
};

} // namespace duraq::detail
