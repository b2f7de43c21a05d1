#pragma once

#include <duraq/core/statistics.hpp>
#include <duraq/core/store_options.hpp>
#include <duraq/detail/brief_mutex.hpp>
#include <duraq/engine/block_reader.hpp>
#include <duraq/engine/checked_storage.hpp>
#include <duraq/engine/committer.hpp>
#include <duraq/engine/ledger.hpp>
#include <duraq/engine/periodic_thread.hpp>
#include <duraq/engine/recovery.hpp>
#include <duraq/engine/space_keeper.hpp>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

namespace duraq::detail {

inline void validate(const store_options& options) {
    if (options.commit_interval < std::chrono::milliseconds{1} || options.commit_interval > std::chrono::hours{24}) {
        fail(errc::invalid_argument, "commit_interval is {} ms, but must be from 1 ms to 24 hours",
             options.commit_interval.count());
    }
    if (options.quota_bytes != 0 && options.quota_bytes < (4U << 20U)) {
        fail(errc::invalid_argument, "quota_bytes is {}, but must be 0 or at least 4 MiB", options.quota_bytes);
    }
    if (options.memory_budget_bytes < 4096) {
        fail(errc::invalid_argument, "memory_budget_bytes is {}, but must be at least 4096",
             options.memory_budget_bytes);
    }
}

/// One open store: its state, the lock on that, and when it is committed. The store and its queue handles share it.
class engine {
public:
    /// For ordinary queues only.
    engine() = default;

    template <storage_policy Storage>
    engine(Storage storage, store_options options) : options_{std::move(options)}, storage_{std::move(storage)} {
        validate(options_);
        recover();
    }

    /// Holds the store's lock, unless this thread has it already for an atomic group.
    class access {
    public:
        DURAQ_ALWAYS_INLINE explicit access(engine& owner) : access{owner, std::nothrow} { require_open(); }

        /// Also on a closed store.
        DURAQ_ALWAYS_INLINE access(engine& owner, std::nothrow_t /*tag*/) noexcept : owner_{&owner} {
            if (!owner.in_own_group()) lock();
        }

        access(const access&) = delete;
        access& operator=(const access&) = delete;

        DURAQ_ALWAYS_INLINE ~access() {
            if (holds_lock_) unlock();
        }

        [[nodiscard]] ledger& state() const noexcept { return owner_->ledger_; }
        [[nodiscard]] bool in_group() const noexcept { return !holds_lock_; }
        [[nodiscard]] bool closed() const noexcept { return owner_->closed_; }

        /// The queue with this key, or null. A committed restore that is still waiting comes first.
        [[nodiscard]] slot* find(queue_key key) const {
            slot* queue = state().queues.find(key);
            if (queue == nullptr || !queue->adoption_due) return queue;
            if (in_group())
                fail(errc::in_use, "{} is still being restored; try again after atomically()", to_string(key));
            state().adopt_shadow(*queue);
            return state().queues.find(key);
        }

        /// Lets other threads work during `action`, except inside an atomic group.
        template <std::invocable Action>
        void unlocked(const Action& action) {
            if (in_group()) return action();
            unlock();
            action();
            lock();
            require_open();
        }

        /// Whether admit() has anything to do: from half a segment on, so that the commit overlaps the other half.
        [[nodiscard]] bool is_behind() const noexcept { return state().log.size() >= state().segment_limit / 2; }

        /// Comes before a change that adds data. It may let go of the lock for a while.
        void admit() {
            if (is_behind()) owner_->relieve(*this);
        }

        /// Ends a change. Nothing may follow it.
        void finish() {
            if (must_commit()) owner_->commit_change();
        }

        /// Ends a change that must not throw, as when it has taken values that the caller has yet to get.
        void finish_quietly() noexcept {
            if (must_commit()) owner_->committer_.commit_quietly();
        }

    private:
        void lock() noexcept {
            owner_->lock_.lock();
            holds_lock_ = true;
        }

        DURAQ_ALWAYS_INLINE void unlock() noexcept {
            holds_lock_ = false;
            owner_->lock_.unlock();
        }

        void require_open() const {
            if (closed()) owner_->storage_.fail_closed();
        }

        bool must_commit() noexcept {
            const bool due = owner_->options_.commits == commit_mode::every_change ||
                             state().log.size() >= owner_->space_.commit_from();
            if (!due || in_group()) [[likely]] {
                return false;
            }
            unlock();
            return true;
        }

        engine* owner_;
        bool holds_lock_ = false;
    };

    [[nodiscard]] const checked_storage& storage() const noexcept { return storage_; }
    [[nodiscard]] const log_sink& log() const noexcept { return options_.log; }
    [[nodiscard]] bool skips_damaged_blocks() const noexcept { return options_.skip_damaged_blocks; }
    /// Needs the lock.
    [[nodiscard]] space_keeper& space() noexcept { return space_; }
    [[nodiscard]] block_reader& reader() noexcept { return reader_; }

    /// Stands in for a queue where there is no memory for one.
    [[nodiscard]] slot& erased_queue() noexcept {
        erased_.state().erased = true;
        return erased_;
    }

    /// With `adds_data` false the group is not held up by a slow disk, and a failed commit does not throw.
    template <std::invocable Changes>
    void atomically(Changes&& changes, bool adds_data = true) {
        access held{*this};
        if (held.in_group()) return ledger_.transact(std::forward<Changes>(changes));
        if (adds_data) held.admit();
        as_group([&] { ledger_.transact(std::forward<Changes>(changes)); });
        return adds_data ? held.finish() : held.finish_quietly();
    }

    /// As atomically(), except that what `changes` has done stays if it throws. So it may commit restores.
    template <std::invocable Changes>
    void unbroken(const Changes& changes) {
        forbid_in_group("a restore");
        access held{*this};
        as_group([&] {
            ledger_.set_unbroken(true);
            changes();
        });
        held.finish_quietly();
    }

    /// Has the next commit adopt a queue's shadow. Needs the lock, and room that hold_place_for_adoption() made.
    void adopt_later(slot& queue) noexcept {
        if (!std::exchange(queue.adoption_due, true)) committer_.adoptions.push_back(queue.shared_from_this());
    }

    void hold_place_for_adoption() {
        auto& adoptions = committer_.adoptions;
        const std::size_t needed = adoptions.size() + ledger_.queues.size();
        if (adoptions.capacity() < needed) adoptions.reserve(2 * needed);
    }

    void sync() {
        require_idle("sync()");
        committer_.sync();
    }

    bool commit() {
        require_idle("commit()");
        return committer_.commit_quietly();
    }

    /// For reading records back: afterwards storage holds every change so far.
    void flush() {
        require_idle("reading the store");
        committer_.commit();
    }

    void sync_locally() {
        require_idle("sync()");
        committer_.sync_locally();
    }

    [[nodiscard]] bool is_on_disk(change_id change) const noexcept {
        return committer_.is_on_disk(static_cast<std::uint64_t>(change));
    }

    void request_commit() noexcept { background_.wake(); }

    [[nodiscard]] change_id last_change() {
        const access held{*this};
        return change_id{ledger_.version + (held.in_group() ? 1 : 0)};
    }

    [[nodiscard]] bool is_synced(change_id change) const noexcept {
        return committer_.is_synced(static_cast<std::uint64_t>(change));
    }

    [[nodiscard]] store_statistics current_statistics() {
        const access held{*this};
        store_statistics result = committer_.commit_statistics();
        result.queues = ledger_.queues.live_count();
        result.values_pushed = ledger_.totals.pushed;
        result.values_consumed = ledger_.totals.consumed;
        result.values_dropped = ledger_.totals.dropped;
        result.values_refused = ledger_.totals.refused;
        result.stored_bytes = space_.gauge().used();
        result.uncommitted_bytes = ledger_.log.size();
        result.opened_after_possible_loss = possible_loss_;
        if (storage_.mirror() != nullptr) result.mirror = storage_.mirror()->status();
        return result;
    }

    /// The storage is released even if the last commit throws.
    void close() {
        forbid_in_group("close()");
        {
            const std::lock_guard guard{lock_};
            if (std::exchange(closed_, true)) return;
        }
        background_.stop();
        try {
            committer_.finish();
        } catch (...) {
            storage_.close();
            throw;
        }
        storage_.close();
    }

private:
    void recover() {
        recovery found{storage_, ledger_};
        committer_.resume(found.stored, std::move(found.unfinished));
        space_.measure();
        possible_loss_ = found.possible_loss;
        if (possible_loss_) {
            write_log(options_.log, log_level::warning,
                      "store '{}' was not closed, and changes after its last sync may be lost; its queues are marked",
                      storage_.name());
        }
        if (options_.commits == commit_mode::background)
            background_.start(options_.commit_interval, [this] { committer_.commit_quietly(); });
        if (storage_.mirror() != nullptr) storage_.mirror()->end_step();
    }

    template <std::invocable Changes>
    void as_group(const Changes& changes) {
        const auto end = [this] {
            ledger_.set_unbroken(false);
            group_owner_.store({}, std::memory_order_relaxed);
        };
        group_owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
        try {
            changes();
        } catch (...) {
            end();
            throw;
        }
        end();
    }

    DURAQ_NOINLINE void commit_change() {
        if (options_.commits != commit_mode::every_change) return void(committer_.commit_quietly());
        try {
            committer_.commit();
        } catch (...) {
            fail(errc::not_synced, "the change was made, so do not repeat it, but it is not on disk yet: {}",
                 current_failure());
        }
    }

    [[nodiscard]] bool in_own_group() const noexcept {
        const std::thread::id owner = group_owner_.load(std::memory_order_relaxed);
        return owner != std::thread::id{} && owner == std::this_thread::get_id();
    }

    void forbid_in_group(const char* what) const {
        if (in_own_group()) fail(errc::invalid_state, "{} cannot happen inside atomically(); do it afterwards", what);
    }

    void require_idle(const char* what) {
        forbid_in_group(what);
        const access held{*this};
    }

    DURAQ_NOINLINE void relieve(access& held) {
        if (held.in_group()) return;
        if (std::exchange(woken_for_, ledger_.log.segment().commit) != ledger_.log.segment().commit) background_.wake();
        while (ledger_.log.size() >= ledger_.segment_limit) {
            if (options_.when_busy == when_busy::refuse) {
                fail(errc::busy,
                     "store '{}' has {} bytes waiting for the disk; try again after a commit, or raise "
                     "memory_budget_bytes",
                     storage_.name(), ledger_.log.size());
            }
            const std::uint64_t full = ledger_.log.segment().commit;
            held.unlocked([&] { end_segment(full); });
        }
    }

    /// The background thread makes room as soon as it starts a commit, and a commit of our own only when it ends.
    void end_segment(std::uint64_t full) {
        background_.wake();
        if (options_.commits != commit_mode::background || !committer_.wait_for_end_of(full)) committer_.commit();
    }

    store_options options_;
    checked_storage storage_;
    brief_mutex lock_;
    std::atomic<std::thread::id> group_owner_;
    bool closed_ = false;
    bool possible_loss_ = false;
    ledger ledger_{budget{space_keeper::memory_budget(storage_, options_), storage_.ideal_value_bytes()}};
    space_keeper space_{ledger_, storage_, options_};
    std::uint64_t woken_for_ = 0;
    block_reader reader_{storage_, ledger_.limits.cache_bytes()};
    committer committer_{ledger_, space_, lock_, storage_, options_};
    slot erased_;
    periodic_thread background_;
};

} // namespace duraq::detail
