#pragma once

#include <duraq/core/detail/brief_mutex.hpp>
#include <duraq/core/detail/function_ref.hpp>
#include <duraq/core/detail/ordered_mutex.hpp>
#include <duraq/detail/engine/journal/journal.hpp>
#include <duraq/detail/engine/space/budget.hpp>
#include <duraq/detail/engine/state/catalog.hpp>
#include <duraq/detail/engine/state/data_watch.hpp>
#include <duraq/detail/engine/state/owed_snapshots.hpp>
#include <duraq/detail/engine/state/undo_log.hpp>

namespace duraq::detail {

using store_mutex = ordered_mutex<brief_mutex>;

struct value_totals {
    std::uint64_t pushed = 0;
    std::uint64_t consumed = 0;
    std::uint64_t dropped = 0;
};

/// What the store's lock guards, and where a change begins and ends. queue_editor makes the changes to queues.
class store_state {
public:
    store_state(store_mutex& lock, budget shares) : lock_{&lock}, limits_{shares} {}

    [[nodiscard]] const budget& limits() const noexcept { return limits_; }
    [[nodiscard]] journal& log() noexcept { return log_; }
    [[nodiscard]] catalog& queues() noexcept { return queues_; }
    [[nodiscard]] data_watch& watch() noexcept { return watch_; }
    [[nodiscard]] owed_snapshots& snapshots() noexcept { return snapshots_; }
    [[nodiscard]] const value_totals& totals() const noexcept { return totals_; }
    /// Rises with every change.
    [[nodiscard]] std::uint64_t version() const noexcept { return version_; }
    /// Rises whenever stored blocks become obsolete before they are consumed.
    [[nodiscard]] std::uint64_t cuts() const noexcept { return cuts_; }
    [[nodiscard]] std::size_t segment_limit() const noexcept { return segment_limit_; }
    /// What a side file grows to, unless one large change needs more.
    [[nodiscard]] std::size_t side_file_bytes() const noexcept { return (segment_limit_ / 2 * 3) + (16U << 10U); }
    [[nodiscard]] std::uint64_t next_queue_number() const noexcept { return next_queue_number_; }
    [[nodiscard]] bool is_closed() const noexcept { return closed_; }
    [[nodiscard]] bool can_roll_back() const noexcept { return undo_.is_open(); }
    /// Whether the changes so far wait for the end of a compound change or a group.
    [[nodiscard]] bool is_mid_change() const noexcept { return undo_.is_open() || in_group_; }

    /// Lets other threads work during `action`, unless that would show them half a change. The store may close.
    void unlocked(function_ref<void()> action) const DURAQ_UNCHECKED_LOCKING {
        lock_->assert_held();
        if (is_mid_change()) return action();
        lock_->unlock();
        try {
            action();
        } catch (...) {
            lock_->lock();
            throw;
        }
        lock_->lock();
    }

    /// Runs `changes` as one change, and undoes it if it throws. It nests.
    void as_one_change(function_ref<void()> changes) {
        const journal::position log_start = log_.tell();
        const std::size_t record_count = records_.size();
        const value_totals totals_before = totals_;
        const undo_log::savepoint start = undo_.open();
        try {
            changes();
        } catch (...) {
            undo_.roll_back(start, [this](queue_record& queue) {
                queue.cached.reset();
                queues_.refile(queue);
                watch_.note_change(queue);
            });
            records_.resize(record_count);
            totals_ = totals_before;
            log_.rewind(log_start);
            throw;
        }
        undo_.keep(start);
        if (is_mid_change()) return;
        log_.publish();
        ++version_;
    }

    void on_rollback(std::function<void()> revert) { undo_.add(std::move(revert)); }

    /// After a kill, the changes of a group are there together or not at all.
    void set_in_group(bool in_group) noexcept {
        in_group_ = in_group;
        if (in_group) return;
        log_.publish();
        // Count even a group that changed nothing: last_change() inside the group has already returned this version.
        ++version_;
    }

    [[nodiscard]] bool needs_touch(const queue_record& queue) const noexcept {
        return queue.owes_snapshot || undo_.must_save(queue);
    }

    /// Comes before any change to a queue's contents.
    DURAQ_ALWAYS_INLINE void touch(queue_record& queue) {
        lock_->assert_held();
        if (queue.owes_snapshot) [[unlikely]]
            snapshots_.take(queue);
        if (undo_.must_save(queue)) [[unlikely]]
            undo_.save(queue);
    }

    /// Takes the place of touch() before a plain append: see append_mark.
    DURAQ_ALWAYS_INLINE void touch_for_append(queue_record& queue) {
        lock_->assert_held();
        if (queue.owes_snapshot) [[unlikely]]
            snapshots_.take(queue);
        if (undo_.must_save(queue)) [[unlikely]]
            undo_.save_for_append(queue);
    }

    /// From here the change survives a kill, unless it is part of a larger one.
    DURAQ_ALWAYS_INLINE void end_change() noexcept {
        lock_->assert_held();
        if (!is_mid_change()) end_whole_change();
    }

    /// As end_change(), where the caller knows that the change is not part of a larger one.
    DURAQ_ALWAYS_INLINE void end_whole_change() noexcept {
        DURAQ_ASSERT(!is_mid_change());
        if (log_.publish()) ++version_;
    }

    DURAQ_ALWAYS_INLINE void count(value_totals more) noexcept {
        totals_ = {totals_.pushed + more.pushed, totals_.consumed + more.consumed, totals_.dropped + more.dropped};
    }

    void count_cut() noexcept { ++cuts_; }

    void close() noexcept {
        closed_ = true;
        log_.end_calm();
        watch_.note_close();
    }

    /// Journals a record, which the next commit passes to storage.
    void write(record_write record) {
        const std::size_t bytes = record.body_bytes();
        log_.reserve(bytes);
        const record_write& added = records_.emplace_back(std::move(record));
        char* out = log_.begin(added.end_key.empty() ? opcode::put_record : opcode::erase_records,
                               log_.writer().previous_queue(), bytes);
        copy_bytes(copy_bytes(copy_bytes(store_varint(out, added.key.size()), added.key), added.value), added.end_key);
        end_change();
    }

    [[nodiscard]] const std::vector<record_write>& records() const noexcept { return records_; }
    [[nodiscard]] std::vector<record_write> take_records() noexcept { return std::exchange(records_, {}); }

    queue_record& add_queue(std::uint64_t number, descriptor about) {
        queue_record& added = queues_.add(number, std::move(about));
        reserve_queue_numbers(number + 1);
        segment_limit_ = limits_.segment_bytes(queues_.size());
        log_.end_calm();
        return added;
    }

    void reserve_queue_numbers(std::uint64_t end) noexcept { next_queue_number_ = std::max(next_queue_number_, end); }

    // For replay, whose changes are in the journal already.
    void add_replayed(record_write record) { records_.push_back(std::move(record)); }
    void count_replayed_segment() noexcept { ++version_; }

    /// Replay changes only the queues' contents. This brings the catalog up to date.
    void end_replay() {
        for (queue_record* queue : queues_.oldest_first()) {
            queues_.refile(*queue);
            if (queue->is_ageing()) queues_.plan_ageing(*queue);
        }
    }

    /// Gives every queue a gap after its newest value. The caller journals it.
    void mark_loss() const noexcept {
        for (queue_record* queue : queues_.oldest_first()) queue->state().mark_gap();
    }

    [[nodiscard]] std::size_t block_bytes(const queue_record& queue) const noexcept {
        const std::size_t bytes = queue.wide ? limits_.wide_block_bytes(queues_.size())
                                             : limits_.packed_block_bytes(queues_.size(), queue.packing);
        return queue.state().tail.first == 0 || queue.contents.in_second_block ? budget::staggered(bytes, queue.number)
                                                                               : bytes;
    }

    void widen(queue_record& queue) noexcept {
        if (!queue.journalled || queue.wide) return;
        queue.wide = true;
        ++wide_queues_;
    }

    /// A block of `bytes` took `packed_bytes` in storage. The queue's next blocks are sized by that.
    void note_packing(queue_record& queue, std::uint64_t bytes, std::uint64_t packed_bytes) noexcept {
        const std::uint64_t share = (packed_bytes * unpacked / std::max<std::uint64_t>(bytes, 1)) + 1;
        stretched_queues_ -= budget::may_stretch(queue.packing) ? 1 : 0;
        queue.packing = share < unpacked && !queue.wide ? static_cast<packed_share>(share) : unpacked;
        stretched_queues_ += budget::may_stretch(queue.packing) ? 1 : 0;
    }

    /// About how many bytes of consumed blocks the next commit can erase.
    [[nodiscard]] std::uint64_t reclaimable_bytes() const noexcept { return reclaimable_bytes_; }
    void forget_reclaimable() noexcept { reclaimable_bytes_ = 0; }

    /// The next commit has blocks of this queue to write or to erase.
    void schedule(queue_record& queue) noexcept {
        if (!queue.journalled) return;
        queues_.schedule(queue);
        const std::uint64_t freed = std::max(queue.freed_bytes(), queue.counted_as_freed);
        reclaimable_bytes_ += freed - queue.counted_as_freed;
        queue.counted_as_freed = freed;
    }

    [[nodiscard]] std::uint64_t snapshot_bytes() const noexcept {
        return limits_.snapshot_bytes(queues_.size(), wide_queues_, stretched_queues_);
    }

private:
    store_mutex* lock_;
    bool in_group_ = false;
    bool closed_ = false;
    std::uint64_t version_ = 0;
    value_totals totals_;
    budget limits_;
    /// What `limits_` allowed when a queue was last added. Every push looks at it.
    std::size_t segment_limit_ = limits_.segment_bytes(0);
    undo_log undo_;
    journal log_;
    catalog queues_;
    data_watch watch_;
    owed_snapshots snapshots_;
    std::vector<record_write> records_;
    std::uint64_t next_queue_number_ = 0;
    std::uint64_t cuts_ = 0;
    std::uint64_t reclaimable_bytes_ = 0;
    /// Erased queues stay in these counts.
    std::size_t wide_queues_ = 0;
    std::size_t stretched_queues_ = 0;
};

} // namespace duraq::detail
