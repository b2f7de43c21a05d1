#pragma once

#include <duraq/core/statistics.hpp>
#include <duraq/core/store_options.hpp>
#include <duraq/detail/brief_mutex.hpp>
#include <duraq/engine/checked_storage.hpp>
#include <duraq/engine/commit_plan.hpp>
#include <duraq/engine/ledger.hpp>
#include <duraq/engine/space_keeper.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Moves a ledger's changes to disk. Its callers must not hold the store's lock, which it takes only briefly.
/// Lock order: syncing, committing, the store's.
class committer {
public:
    committer(ledger& source, space_keeper& space, brief_mutex& store_lock, const checked_storage& storage,
              const store_options& options)
        : ledger_{&source}, space_{&space}, lock_{&store_lock}, storage_{&storage}, options_{&options} {}

    /// Restores that could not be adopted when they were committed. Guarded by the store's lock.
    std::vector<std::shared_ptr<slot>> adoptions;

    void resume(const stored_journal& stored, std::optional<commit_plan> unfinished) {
        stored_ = stored;
        plan_ = std::move(unfinished);
        side_files_sync_ = ledger_->log.on_disk() && options_->commits == commit_mode::background;
        // Without side files, only storage can tell the next run that this one was under way. A shared storage also
        // learns from this write who its writer is.
        if (!ledger_->log.on_disk()) write_closed_flag(false);
    }

    [[nodiscard]] bool is_synced(std::uint64_t version) const noexcept {
        return version <= synced_.load(std::memory_order_acquire);
    }

    /// Writes every change so far to storage, or throws.
    void commit() {
        const std::lock_guard turn{committing_};
        if (finished_) return;
        try {
            if (plan_) write_plan();
            std::uint64_t version = 0;
            const std::exception_ptr adoption_failure = make_plan(version);
            if (plan_) write_plan();
            // Versions also count changes that were undone, or made in memory only.
            if (version > committed_) announce_commit(version);
            if (adoption_failure) std::rethrow_exception(adoption_failure);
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
            const std::lock_guard guard{*lock_};
            unreported_ = std::current_exception();
            return false;
        }
    }

    /// Waits until another thread's commit has taken over this segment. False if commits are failing.
    [[nodiscard]] bool wait_for_end_of(std::uint64_t segment) {
        std::unique_lock guard{*lock_};
        const auto ended = [&] { return ledger_->log.segment().commit != segment; };
        progress_.wait(guard, [&] { return ended() || failing_; });
        return ended();
    }

    /// As sync(), but it waits for no mirror.
    void sync_locally() { waits_for_mirror() ? commit() : sync(); }

    [[nodiscard]] bool is_on_disk(std::uint64_t version) const noexcept {
        return is_synced(version) || version <= committed_;
    }

    /// Makes every change so far survive a power cut.
    void sync() {
        const std::lock_guard turn{syncing_};
        std::exception_ptr earlier;
        bool is_bulk = false;
        bool short_of_space = false;
        {
            const std::lock_guard guard{*lock_};
            earlier = std::exchange(unreported_, nullptr);
            // Room that was freed counts only once it is committed.
            short_of_space = space_->gauge().level() != space_level::roomy;
            const std::uint64_t total = ledger_->log.total_size();
            is_bulk = total - std::exchange(size_at_sync_, total) >= budget::bulk_bytes(ledger_->snapshot_bytes());
        }
        if (waits_for_mirror()) {
            commit();
            const std::uint64_t version = committed_;
            storage_->mirror()->await_confirmation();
            if (!is_synced(version)) announce(version);
        } else if (earlier || is_bulk || short_of_space || !sync_side_files()) {
            commit();
        }
        if (earlier) report(earlier);
    }

    /// The last commit. Nothing may change the ledger any more.
    void finish() {
        const std::lock_guard no_sync{syncing_};
        std::exception_ptr failure;
        try {
            commit();
            const std::lock_guard turn{committing_};
            write_closed_flag(true);
            ledger_->log.close_session();
        } catch (...) {
            failure = std::current_exception();
            // The side files keep what storage refused, and the next open commits it.
            if ((waits_for_mirror() || !sync_side_files()) && ledger_->log.on_disk())
                attempt([this] { ledger_->log.sync_files(); });
        }
        const std::lock_guard turn{committing_};
        finished_ = true;
        side_files_sync_ = false;
        ledger_->log.detach();
        if (failure) std::rethrow_exception(failure);
    }

    /// Needs the store's lock.
    [[nodiscard]] store_statistics commit_statistics() const {
        store_statistics result = statistics_;
        result.journal_bytes = stored_.end_offset - stored_.first_offset;
        return result;
    }

private:
    std::exception_ptr make_plan(std::uint64_t& version) {
        const std::lock_guard guard{*lock_};
        std::exception_ptr failure = adopt_due_shadows();
        journal& log = ledger_->log;
        version = ledger_->version;
        if (log.size() == 0 && ledger_->queues.scheduled().empty()) {
            // Someone may have freed disk space.
            if (space_->gauge().level() != space_level::roomy) space_->measure();
            return failure;
        }
        log.fence();
        plan_.emplace(*ledger_, stored_);
        log.rotate();
        space_->set_in_flight(log.previous_size());
        progress_.notify_all();
        return failure;
    }

    std::exception_ptr adopt_due_shadows() noexcept {
        try {
            for (; !adoptions.empty(); adoptions.pop_back()) {
                if (adoptions.back()->adoption_due) ledger_->adopt_shadow(*adoptions.back());
            }
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    void write_plan() {
        // NOLINTBEGIN(bugprone-unchecked-optional-access): the callers check
        const auto start = std::chrono::steady_clock::now();
        const write_batch batch = plan_->batch(ledger_->log);
        storage_->apply(batch);
        std::optional<commit_plan> done;
        bool was_failing = false;
        {
            const std::lock_guard guard{*lock_};
            plan_->complete(*ledger_);
            stored_ = plan_->after();
            space_->set_in_flight(0);
            space_->measure();
            // Its blocks are freed outside the lock.
            done.swap(plan_);
            ++statistics_.commits;
            statistics_.committed_bytes += batch.bytes();
            statistics_.last_commit_duration = std::chrono::steady_clock::now() - start;
            was_failing = std::exchange(failing_, false);
        }
        if (was_failing) write_log(options_->log, log_level::warning, "store '{}' commits again", storage_->name());
        announce_commit(done->version());
        // NOLINTEND(bugprone-unchecked-optional-access)
    }

    void write_closed_flag(bool closed) {
        if (closed && stored_.last.closed) return;
        commit_record record = stored_.last;
        record.closed = closed;
        write_batch batch;
        batch.put(keys::last_commit, record.save());
        storage_->apply(batch);
        const std::lock_guard guard{*lock_};
        stored_.last = record;
    }

    /// One sequential write in place of a storage transaction, which goes on in the background meanwhile.
    bool sync_side_files() noexcept {
        journal& log = ledger_->log;
        std::uint64_t commit = 0;
        std::size_t size = 0;
        std::size_t previous_size = 0;
        std::uint64_t version = 0;
        {
            const std::lock_guard guard{*lock_};
            // While storage says "closed", nothing there would reveal that side files had been lost.
            if (!side_files_sync_ || stored_.last.closed || !adoptions.empty()) return false;
            version = ledger_->version;
            if (is_synced(version)) return true;
            log.fence();
            commit = log.segment().commit;
            size = log.size();
            if (plan_ && !is_synced(plan_->version())) previous_size = log.previous_size();
        }
        try {
            if (previous_size != 0) log.sync(commit - 1, previous_size);
            log.sync(commit, size);
        } catch (...) {
            // After one failed sync, a later success proves nothing.
            side_files_sync_ = false;
            write_log(options_->log, log_level::warning, "{}; sync() will commit to storage from now on",
                      current_failure());
            return false;
        }
        announce(version);
        return true;
    }

    [[nodiscard]] bool waits_for_mirror() const noexcept {
        return storage_->mirror() != nullptr && storage_->mirror()->delays_sync();
    }

    void announce_commit(std::uint64_t version) {
        if (waits_for_mirror()) {
            storage_->mirror()->when_confirmed([this, version] { announce(version); });
        } else {
            announce(version);
        }
        committed_ = version;
    }

    void announce(std::uint64_t version) noexcept {
        std::uint64_t known = synced_.load(std::memory_order_relaxed);
        while (known < version && !synced_.compare_exchange_weak(known, version, std::memory_order_release)) {}

        if (options_->on_synced) attempt(options_->on_synced);
    }

    /// Called while the failure is being handled. A run of equal failures is logged once.
    void note_failure() noexcept {
        const char* text = current_failure();
        bool is_news = false;
        {
            const std::lock_guard guard{*lock_};
            ++statistics_.commit_failures;
            is_news = !std::exchange(failing_, true) || statistics_.last_error != text;
            attempt([&] { statistics_.last_error = text; });
        }
        progress_.notify_all();
        if (is_news) write_log(options_->log, log_level::error, "a commit failed, and will be tried again: {}", text);
    }

    [[noreturn]] static void report(const std::exception_ptr& earlier) {
        try {
            std::rethrow_exception(earlier);
        } catch (const error& failure) {
            fail(failure.code(), "a commit failed, though its changes are on disk now: {}", failure.what());
        }
    }

    ledger* ledger_;
    space_keeper* space_;
    brief_mutex* lock_;
    const checked_storage* storage_;
    const store_options* options_;
    std::atomic<std::uint64_t> synced_ = 0;
    /// Ahead of that while a mirror has yet to confirm.
    std::atomic<std::uint64_t> committed_ = 0;

    std::mutex syncing_;
    bool side_files_sync_ = false;
    std::uint64_t size_at_sync_ = 0;
    std::mutex committing_;
    bool finished_ = false;

    // Written under both the committing lock and the store's.
    stored_journal stored_;
    std::optional<commit_plan> plan_;
    store_statistics statistics_;
    bool failing_ = false;
    std::condition_variable_any progress_;
    std::exception_ptr unreported_;
};

} // namespace duraq::detail
