#pragma once

#include <duraq/detail/engine/commit/committer.hpp>
#include <duraq/detail/engine/commit/periodic_thread.hpp>
#include <duraq/detail/engine/queue/block_reader.hpp>
#include <duraq/detail/engine/recovery/recovery.hpp>
#include <duraq/detail/engine/space/refusals.hpp>
#include <duraq/detail/stored/permissions.hpp>

#include <thread>

namespace duraq::detail {

/// The parts of one open store, and the waits that come before a change. Each wait lets go of the store's lock, so
/// its caller must look at its queue again afterwards.
class engine_core {
public:
    engine_core(std::shared_ptr<checked_storage> storage, store_options options)
        : options_{std::move(options)}, storage_{std::move(storage)} {}

    // These need no lock.
    [[nodiscard]] store_mutex& lock() noexcept DURAQ_LOCKING(lock_returned(lock_)) { return lock_; }
    [[nodiscard]] const store_options& options() const noexcept { return options_; }
    [[nodiscard]] const checked_storage& storage() const noexcept { return *storage_; }
    [[nodiscard]] committer& commits() noexcept { return committer_; }
    [[nodiscard]] bool opened_after_possible_loss() const noexcept { return possible_loss_; }
    [[nodiscard]] bool lost_side_file() const noexcept { return lost_side_file_; }
    void request_sync() noexcept { background_.ask_for_sync(); }

    [[nodiscard]] DURAQ_ALWAYS_INLINE bool in_own_group() const noexcept {
        const std::thread::id owner = group_owner_.load(std::memory_order_relaxed);
        return owner != std::thread::id{} && owner == std::this_thread::get_id();
    }

    void open() {
        recovered_store found;
        {
            const mutex_guard guard{lock_};
            found = recovery{*storage_, state_}.run();
        }
        if (options_.file_permissions != 0 && !storage_->directory().empty())
            set_permissions(storage_->directory(), options_.file_permissions);
        committer_.resume(found.stored, std::move(found.unfinished));
        {
            const mutex_guard guard{lock_};
            space_.measure();
            state_.watch().set_callback(options_.on_data);
            state_.end_replay();
        }
        possible_loss_ = found.possible_loss;
        lost_side_file_ = found.lost_side_file;
        if (lost_side_file_) {
            write_log(options_.log, log_level::error,
                      "store '{}' lacks a side file, so changes since its last commit may be lost, also synced "
                      "ones; its queues are marked",
                      storage_->name());
        } else if (possible_loss_) {
            write_log(options_.log, log_level::warning,
                      "store '{}' was not closed, and changes after its last sync may be lost; its queues are marked",
                      storage_->name());
        }
        if (options_.commits == commit_mode::background)
            background_.start(
                {options_.commit_interval, [this] { committer_.try_make_durable(committer::occasion::interval); }},
                {std::chrono::minutes{1}, [this] { committer_.keep_up(); }});
        if (storage_->confirmations() != nullptr) opening_steps::end(*storage_->confirmations());
    }

    void close() {
        {
            const mutex_guard guard{lock_};
            if (state_.is_closed()) return;
            state_.close();
        }
        background_.stop();
        try {
            committer_.close();
        } catch (...) {
            storage_->close();
            throw;
        }
        storage_->close();
    }

    // The rest needs the lock.
    [[nodiscard]] store_state& state() noexcept { return lock_.assert_held(), state_; }
    [[nodiscard]] space_rule& space() noexcept { return lock_.assert_held(), space_; }
    [[nodiscard]] block_reader& blocks() noexcept { return lock_.assert_held(), blocks_; }
    [[nodiscard]] staged_restores& restores() noexcept { return lock_.assert_held(), restores_; }
    [[nodiscard]] refusals& refused() noexcept { return lock_.assert_held(), refused_; }

    /// An erased queue, which a handle gets when there is no memory for a new queue.
    [[nodiscard]] queue_record& erased_queue() noexcept {
        erased_.state().erased = true;
        return erased_;
    }

    DURAQ_ALWAYS_INLINE void require_open() {
        if (state().is_closed()) storage_->fail_closed();
    }

    /// The queue with this key, or null. If a released restore of the queue is waiting, it is applied first.
    [[nodiscard]] queue_record* find(queue_key key) {
        queue_record* queue = state().queues().find(key);
        if (queue == nullptr || !queue->restore.is_waiting()) return queue;
        if (in_own_group())
            fail(errc::in_use, "{} is still being restored; try again after atomically()", to_string(key));
        restores().apply(*queue);
        return state().queues().find(key);
    }

    /// During `changes`, this thread's transactions join the one that holds the lock.
    void as_group(function_ref<void()> changes) {
        const auto set_owner = [this](std::thread::id owner) {
            if (owner == std::thread::id{}) {
                restores().apply_all();
                refused().end_group();
            }
            state().set_in_group(owner != std::thread::id{});
            group_owner_.store(owner, std::memory_order_relaxed);
        };
        DURAQ_ASSERT(!state().is_mid_change());
        set_owner(std::this_thread::get_id());
        try {
            changes();
        } catch (...) {
            set_owner({});
            throw;
        }
        set_owner({});
    }

    /// Runs `changes` as one change inside a group. If the change is undone, the gap marks of its refused pushes stay.
    void undoably(function_ref<void()> changes) {
        const std::size_t earlier = refused().in_group();
        try {
            state().as_one_change(changes);
        } catch (...) {
            refused().mark_again(earlier);
            throw;
        }
    }

    /// Call this before a queue is handed out, and before a group. Without either, a run writes nothing.
    void begin_use() noexcept {
        if (in_use_ || state().is_mid_change() || !state().log().on_disk()) return;
        state().unlocked([this] { committer_.note_in_use(); });
        in_use_ = true;
    }

    /// Outside a group, commits to make room in the side file for the restores that are waiting.
    void commit_for_restores() noexcept {
        if (restores().size() != 0 && !state().is_mid_change())
            state().unlocked([this] { committer_.try_commit(commit_reason::restore); });
    }

    /// Whether admit() has work. It starts a commit at half a segment, while pushes fill the other half.
    [[nodiscard]] bool may_hold_up_producers() noexcept { return state().log().size() >= hold_up_from(); }

    /// Whether a push of a word may go without admit(), require_room() and transaction::finish().
    [[nodiscard]] DURAQ_ALWAYS_INLINE bool is_calm() noexcept {
        DURAQ_ASSERT(state().log().is_calm_within(calm_limit()));
        return state().log().is_calm();
    }

    /// Turns the conditions of is_calm() into one limit on the segment's size, so that a push makes one comparison.
    void renew_calm() noexcept {
        if (!is_calm()) state().log().set_calm_before(calm_limit());
    }

    /// Call this before adding data to the queue of `claim`, or to any queue if `claim` is null. It waits while the
    /// disk is behind, and while a pop is being repeated, since the producer could otherwise defeat that pop for ever.
    DURAQ_NOINLINE void admit(const std::shared_ptr<queue_record>* claim = nullptr) {
        if (state().is_mid_change()) return;
        while ((claim != nullptr ? (*claim)->repeated_pops : repeated_pops_) != 0) pop_ended_.wait(lock_);
        require_open();
        if (claim != nullptr && !(*claim)->visible().journalled) return;
        journal& log = state().log();
        if (log.size() >= state().segment_limit() / 2 &&
            std::exchange(woken_for_, log.segment().commit) != log.segment().commit)
            background_.ask_for_upkeep();
        while (log.size() >= state().segment_limit()) {
            if (options_.when_busy == when_busy::refuse) {
                fail(errc::busy,
                     "store '{}' has {} bytes waiting for the disk; try again after a commit, or raise "
                     "memory_budget_bytes",
                     storage_->name(), log.size());
            }
            state().unlocked([this, full = log.segment().commit] {
                // A background commit makes room as soon as it starts. A commit by this thread must end first.
                background_.ask_for_upkeep();
                if (options_.commits != commit_mode::background || !committer_.wait_for_end_of(full))
                    committer_.commit(commit_reason::log_size);
            });
            require_open();
        }
    }

    /// Runs `pop` while admit() holds up the producers of this queue.
    void with_producers_waiting(queue_record& queue, function_ref<void()> pop) {
        const auto end = [&, held = queue.shared_from_this()] {
            --held->repeated_pops;
            --repeated_pops_;
            pop_ended_.notify_all();
        };
        ++queue.repeated_pops;
        ++repeated_pops_;
        state().log().end_calm();
        try {
            pop();
        } catch (...) {
            end();
            throw;
        }
        end();
    }

    /// Throws unless the storage has room for `bytes` more, and grows the side file for them and for `staged` more.
    void require_room(std::size_t bytes, std::size_t staged = 0) {
        if (space().needs_check(bytes)) await_fit(bytes);
        if (state().log().is_filling(staged + bytes)) grow_side_file(staged + bytes);
        if (space().needs_check(bytes)) space().reserve(bytes);
        // Other threads may have taken the room meanwhile. The side file has its room now, so ask only for the rest.
        if (!space().fits(bytes - (bytes / space_gauge::growth))) await_fit(bytes);
        require_open();
    }

    /// As require_room(), for a staged restore, which journals all its bytes when it ends.
    void require_staging_room(queue_record& queue, std::size_t bytes) {
        // A small restore needs no room, so that a host can start on a full disk and report what it found.
        constexpr std::size_t always_allowed = std::size_t{8} << 10U;
        if (restores().bytes() + bytes > always_allowed || !space().gauge().is_within_quota()) {
            require_room(bytes, restores().bytes());
            state().log().reserve(restores().bytes() + bytes);
        }
        space().count_staged(queue, bytes);
    }

    /// Lets go of the lock to get the disk space and the mapping. If that fails, the journal grows itself once full.
    DURAQ_NOINLINE void grow_side_file(std::size_t bytes) noexcept {
        if (state().is_mid_change() || state().is_closed()) return;
        journal& log = state().log();
        log.postpone_growth();
        const std::size_t wanted =
            std::max(log.size() + bytes + 4096, std::min(2 * log.capacity(), state().segment_limit() / 2 * 3));
        if (wanted <= log.capacity() || wanted > max_atomic_bytes || space().is_cramped()) return;
        attempt([&, commit = log.segment().commit] {
            side_file larger = log.files().of(commit).unmapped();
            state().unlocked([&] { larger.reserve(wanted); });
            log.use_mapping(commit, larger);
            state().unlocked([&] { larger = {}; });
        });
    }

private:
    [[nodiscard]] std::size_t hold_up_from() noexcept {
        if (repeated_pops_ != 0) return 0;
        return woken_for_ == state().log().segment().commit ? state().segment_limit() : state().segment_limit() / 2;
    }

    [[nodiscard]] std::size_t calm_limit() noexcept {
        if (state().is_closed() || options_.commits == commit_mode::every_change) return 0;
        return std::min({hold_up_from(), space().check_from(), space().commit_from()});
    }

    void await_fit(std::size_t bytes) {
        constexpr int most_commits = 16;
        const bool may_wait = options_.when_busy == when_busy::wait && !state().is_mid_change();
        for (int commits = 0;
             may_wait && commits < most_commits && !space().fits(bytes) && space().commit_may_help(bytes); ++commits) {
            bool done = false;
            state().unlocked([&] { done = committer_.try_commit(commit_reason::tight_space); });
            if (!done) break;
        }
        space().require_fit(bytes);
    }

    store_options options_;
    std::shared_ptr<checked_storage> storage_;
    bool possible_loss_ = false;
    bool lost_side_file_ = false;
    bool in_use_ = false;
    std::atomic<std::thread::id> group_owner_;
    store_mutex lock_;
    unsigned repeated_pops_ = 0;
    store_state state_ DURAQ_GUARDED_BY(
        lock_){lock_, budget{space_rule::memory_budget(*storage_, options_), storage_->ideal_value_bytes()}};
    staged_restores restores_ DURAQ_GUARDED_BY(lock_){state_};
    space_rule space_ DURAQ_GUARDED_BY(lock_){state_, restores_, *storage_, options_};
    refusals refused_ DURAQ_GUARDED_BY(lock_){state_};
    block_reader blocks_ DURAQ_GUARDED_BY(lock_){state_, *storage_};
    std::uint64_t woken_for_ = 0;
    std::condition_variable_any pop_ended_;
    committer committer_{lock_, state_, space_, restores_, refused_, *storage_, options_};
    queue_record erased_;
    periodic_thread background_;
};

} // namespace duraq::detail
