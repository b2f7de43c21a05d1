#pragma once

#include <duraq/engine/budget.hpp>
#include <duraq/engine/catalog.hpp>
#include <duraq/engine/journal.hpp>
#include <duraq/engine/slot.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// A put, or with an end key an erase, that the next commit passes to storage.
struct record_write {
    std::string key;
    std::string value;
    std::string end_key;
};

struct value_totals {
    std::uint64_t pushed = 0;
    std::uint64_t consumed = 0;
    std::uint64_t dropped = 0;
    std::uint64_t refused = 0;
};

/// A store's present state, and the only way to change it: each change is applied and journalled together,
/// or throws and does neither. Guarded by the store's lock.
class ledger {
public:
    explicit ledger(budget shares) : limits{shares} {}

    budget limits;
    journal log;
    catalog queues;
    std::vector<record_write> records;
    value_totals totals;
    /// What `limits` allowed when a queue was last added. Every push looks at it.
    std::size_t segment_limit = limits.segment_bytes(0);
    std::uint64_t next_queue_number = 0;
    /// Rises with every change.
    std::uint64_t version = 0;
    /// Rises whenever stored blocks become obsolete before they are consumed.
    std::uint64_t cuts = 0;

    [[nodiscard]] bool in_transaction() const noexcept { return savepoint_ != 0; }

    /// Runs `changes` as one change, and undoes it if it throws. Transactions nest.
    template <std::invocable Changes>
    void transact(Changes&& changes) {
        const savepoint start{log.tell(), undo_.size(), reverts_.size(), records.size(), totals};
        const std::uint64_t outer = std::exchange(savepoint_, ++savepoints_made_);
        try {
            std::forward<Changes>(changes)();
        } catch (...) {
            roll_back(start);
            savepoint_ = outer;
            // A mark taken inside names the next version, which must come to exist.
            if (outer == 0) ++version;
            throw;
        }
        savepoint_ = outer;
        if (outer != 0) return;
        undo_.clear();
        reverts_.clear();
        if (unbroken_) return;
        log.publish();
        ++version;
    }

    /// For state outside the ledger: `revert` runs if the present transaction is undone. It must not throw.
    void on_rollback(std::function<void()> revert) { reverts_.push_back(std::move(revert)); }

    /// While set, changes are not undone together, but after a kill they are there together or not at all.
    void set_unbroken(bool unbroken) noexcept {
        unbroken_ = unbroken;
        finish();
    }

    /// Comes before any change to a queue's contents.
    void touch(slot& queue) {
        if (must_save(queue)) [[unlikely]] {
            save(queue);
        }
    }

    /// Whether append() can replace the newest value by `value` where it lies.
    [[nodiscard]] bool can_replace_in_tail(const slot& queue, const entry& value) const noexcept {
        const queue_state& state = queue.state();
        return !state.tail.empty() &&
               state.newest_offset + envelope{state.before_last, value}.entry_bytes() <= block_bytes(queue);
    }

    /// As append(), with no gap and a mode that does not replace. This is the common case, and all of it that is worth
    /// inlining: for anything else it changes nothing and returns false.
    [[nodiscard]] DURAQ_ALWAYS_INLINE bool append_short(slot& queue, const entry& value, append_mode mode) noexcept {
        queue_state& state = queue.state();
        if (must_save(queue) || (queue.journalled && !log.has_reserve())) return false;
        const envelope encoded{state.last, value};
        const std::size_t bytes = encoded.entry_bytes();
        if (!encoded.is_short() || bytes > state.tail.bytes.room()) return false;
        const short_bytes words = encoded.as_short();
        words.write(state.place_for(bytes));
        state.append(bytes, encoded.after(), mode);
        count_push(mode);
        if (queue.journalled) {
            log.put(static_cast<opcode>(mode), queue.number, words, bytes);
            queues.note_push(queue);
        }
        finish(queue);
        return true;
    }

    /// For a mode that replaces, the newest value must be gone already unless `retract` is set.
    DURAQ_NOINLINE void append(slot& queue, const entry& value, append_mode mode, bool gap_at_end,
                               bool retract = false) {
        touch(queue);
        queue_state& state = queue.state();
        const envelope encoded{retract ? state.before_last : state.last, value};
        const std::size_t bytes = encoded.entry_bytes();
        const bool needs_room = bytes > state.tail.bytes.room();
        if (needs_room) [[unlikely]] {
            make_room(queue, bytes, retract);
        }
        if (queue.journalled) log.reserve(bytes);

        if (retract) {
            state.retract();
            forget_read_from(queue, state.end());
            if (queue.journalled) log.put(opcode::retract, queue.number);
        }
        encoded.write(state.place_for(bytes), value);
        state.append(bytes, encoded.after(), mode);
        if (queue.journalled) {
            encoded.write(log.begin(static_cast<opcode>(mode), queue.number, bytes), value);
            queues.note_push(queue);
        }
        if (gap_at_end != state.gap_at_end) apply_advance(queue, 0, state.front, gap_at_end);
        count_push(mode);
        finish(queue);

        // A value larger than a block must not stay in memory. If this fails, the next append seals it.
        if (needs_room && bytes > block_bytes(queue)) attempt([&] { seal(queue); });
    }

    /// Removes the `count` oldest values and sets the gap marks.
    DURAQ_ALWAYS_INLINE void advance(slot& queue, std::uint64_t count, front_gap front, bool gap_at_end) {
        touch(queue);
        if (queue.journalled) log.reserve(0);
        apply_advance(queue, count, front, gap_at_end);
        totals.consumed += count;
        finish(queue);
    }

    /// Removes every value and mark, and forgets the last value.
    void clear(slot& queue) {
        transact([&] {
            advance(queue, queue.state().size(), front_gap::as_stored, false);
            queue.state().keeps_last = false;
            queue.state().changes = {};
            queue.state().seal();
            snapshot(queue);
        });
    }

    void count_duplicate(slot& queue) {
        touch(queue);
        write(queue, opcode::duplicate);
        ++queue.state().counters.duplicates;
        finish(queue);
    }

    /// Journals a queue's state as it stands. In a transaction, this is how any rare change is recorded.
    void snapshot(slot& queue) {
        touch(queue);
        queue.state().drop_consumed_blocks();
        if (queue.journalled) {
            scratch_.clear();
            queue.state().save_snapshot(scratch_);
            write(queue, opcode::snapshot, scratch_);
            queue.contents.has_new_snapshot = true;
            queues.schedule(queue);
        }
        finish(queue);
    }

    /// Removes the values from `index` on; `holder` is the block that holds it. Needs a transaction, and then a
    /// snapshot.
    void truncate(slot& queue, std::uint64_t index, const block& holder) {
        touch(queue);
        cursor place;
        place.seek(holder, index);
        block kept{byte_buffer{holder.bytes.view().substr(0, place.offset)}, index, holder.first, holder.base};
        if (index < queue.state().tail.first) cut(queue, kept.first);
        queue.state().set_tail(std::move(kept));
        queue.state().keeps_last = false;
        // The override belonged to a value that is gone.
        if (index == queue.state().head) queue.state().front = front_gap::as_stored;
        forget_read_from(queue, index);
    }

    /// Makes a queue what its shadow has become, and drops the shadow.
    void adopt_shadow(slot& queue) {
        if (queue.shadow->changed) transact([&] { adopt(queue, queue.shadow->contents); });
        queue.contents.receipt = std::move(queue.shadow->contents.receipt);
        queue.contents.keys_seen = queue.shadow->contents.keys_seen;
        queue.shadow.reset();
        queue.adoption_due = false;
    }

    slot& create(descriptor about, const queue_options& options) {
        slot& queue = queues.add(next_queue_number++, std::move(about));
        queues.schedule(queue);
        segment_limit = limits.segment_bytes(queues.size());
        transact([&] {
            touch(queue);
            queue.state().erased = false;
            queue.state().options = options;
            put_record(keys::numbered(keys::queues, queue.number), queue.about.save());
            snapshot(queue);
        });
        return queue;
    }

    /// Gives a stored queue a key that no other has. Its values and its handle stay as they are.
    void rename(slot& queue, queue_key key) {
        transact([&] {
            descriptor renamed = queue.about;
            renamed.key = key;
            put_record(keys::numbered(keys::queues, queue.number), renamed.save());
            on_rollback([this, &queue, before = queue.about.key] { queues.rename(queue, before); });
            queues.rename(queue, key);
        });
    }

    void erase(slot& queue) {
        transact([&] {
            touch(queue);
            write(queue, opcode::erase_queue);
            if (queue.journalled) {
                const std::string key = keys::numbered(keys::queues, queue.number);
                erase_records(key, keys::after(key));
            }
            queue.contents = {};
            queue.state().erased = true;
            queue.cached.reset();
            queues.schedule(queue);
            finish(queue);
        });
    }

    void put_record(std::string key, std::string value) {
        write_record(opcode::put_record, {std::move(key), std::move(value), {}});
    }
    void erase_records(std::string from, std::string to) {
        write_record(opcode::erase_records, {std::move(from), {}, std::move(to)});
    }

    /// Gives every queue a gap after its newest value.
    void mark_loss() {
        log.reserve(0);
        log.put(opcode::mark_loss, log.writer().previous_queue());
        apply_loss_mark();
        finish();
    }

    void apply_loss_mark() const noexcept {
        for (slot* queue : queues.oldest_first()) queue->state().gap_at_end |= queue->state().marks_gaps();
    }

    [[nodiscard]] std::size_t block_bytes(const slot& queue) const noexcept {
        const std::size_t bytes =
            queue.wide ? limits.wide_block_bytes(queues.size()) : limits.block_bytes(queues.size());
        return queue.state().tail.first == 0 || queue.in_second_block ? budget::staggered(bytes, queue.number) : bytes;
    }

    void widen(slot& queue) noexcept {
        if (!queue.journalled || std::exchange(queue.wide, true)) return;
        ++wide_queues_;
    }

    [[nodiscard]] std::uint64_t snapshot_bytes() const noexcept {
        return limits.snapshot_bytes(queues.size(), wide_queues_);
    }

private:
    struct savepoint {
        journal::position log;
        std::size_t undo_count;
        std::size_t revert_count;
        std::size_t record_count;
        value_totals totals;
    };

    struct undo_step {
        std::shared_ptr<slot> queue;
        queue_contents contents;
    };

    [[nodiscard]] bool must_save(const slot& queue) const noexcept {
        return in_transaction() && queue.saved_in != savepoint_;
    }

    void count_push(append_mode mode) noexcept {
        ++totals.pushed;
        if (mode == append_mode::evict || mode == append_mode::displace) ++totals.dropped;
    }

    DURAQ_ALWAYS_INLINE void finish() noexcept {
        if (!in_transaction() && !unbroken_ && log.publish()) ++version;
    }

    DURAQ_ALWAYS_INLINE void finish(slot& queue) noexcept {
        queue.changed = true;
        finish();
    }

    void write(const slot& queue, opcode code, std::string_view body = {}) {
        if (!queue.journalled) return;
        log.reserve(body.size());
        log.put(code, queue.number, body);
    }

    void write_record(opcode code, record_write record) {
        std::string body;
        put_sized(body, record.key);
        body.append(record.value).append(record.end_key);
        log.reserve(body.size());
        records.push_back(std::move(record));
        log.put(code, log.writer().previous_queue(), body);
        finish();
    }

    DURAQ_NOINLINE void save(slot& queue) {
        undo_.push_back({queue.shared_from_this(), queue.contents});
        queue.saved_in = savepoint_;
    }

    void roll_back(const savepoint& start) noexcept {
        for (; undo_.size() > start.undo_count; undo_.pop_back()) {
            undo_.back().queue->contents = std::move(undo_.back().contents);
            undo_.back().queue->cached.reset();
        }
        for (; reverts_.size() > start.revert_count; reverts_.pop_back()) reverts_.back()();
        records.resize(start.record_count);
        totals = start.totals;
        log.rewind(start.log);
    }

    static void forget_read_from(slot& queue, std::uint64_t index) noexcept {
        queue.contents.receipt.intact_end = std::min(queue.contents.receipt.intact_end, index);
    }

    // Needs a reservation.
    DURAQ_ALWAYS_INLINE void apply_advance(slot& queue, std::uint64_t count, front_gap front,
                                           bool gap_at_end) noexcept {
        queue_state& state = queue.state();
        const bool from_storage = state.head < state.tail.first && state.head < state.first_in_memory();
        state.consume(count, front, gap_at_end);
        if (from_storage && count != 0 && !(queue.cached && queue.cached->holds(state.head))) {
            queue.cached.reset();
            queues.schedule(queue);
        }
        if (!queue.journalled) return;
        const std::uint64_t word = (count << 3U) | (static_cast<unsigned>(front) << 1U) | (gap_at_end ? 1U : 0U);
        if (word < 0x80) return log.put(opcode::advance, queue.number, {word, 0}, 1);
        store_varint(log.begin(opcode::advance, queue.number, varint_bytes(word)), word);
    }

    // No step here changes what the queue holds, so each may fail by itself.
    DURAQ_NOINLINE void make_room(slot& queue, std::size_t bytes, bool replaces) {
        queue_state& state = queue.state();
        state.compact_tail(queue.contents.place);
        if (limits.is_large_entry(bytes)) widen(queue);
        const std::size_t limit = block_bytes(queue);
        if (!replaces && !state.tail.empty() && state.tail.bytes.size() + bytes > limit) {
            seal(queue);
            // It has filled one block, so it will probably fill the next.
            return state.grow_tail(std::max(bytes, block_bytes(queue)), limit);
        }
        state.grow_tail(replaces ? bytes - std::min(bytes, state.tail.bytes.size() - state.newest_offset) : bytes,
                        limit);
    }

    void seal(slot& queue) {
        if (queue.journalled) log.reserve(0);
        queue.in_second_block = queue.state().tail.first == 0;
        queue.state().seal();
        write(queue, opcode::seal);
        queues.schedule(queue);
        finish(queue);
        snapshot(queue);
    }

    void cut(slot& queue, std::uint64_t index) {
        std::string body;
        put_varint(body, index);
        write(queue, opcode::cut, body);
        queue.state().cut(index);
        queue.cached.reset();
        ++cuts;
    }

    void adopt(slot& queue, const queue_contents& staged) {
        if (staged.state.erased) return erase(queue);
        touch(queue);
        queue_state& state = queue.state();
        const std::uint64_t shared_end = std::min(staged.state.cut_at, state.tail.first);
        if (staged.state.cut_at != no_index) cut(queue, shared_end);
        for (const shared_block& added : staged.state.sealed.view()) {
            if (added->end <= shared_end) continue;
            std::string body;
            added->save(body);
            write(queue, opcode::add_block, body);
            state.sealed.push_back(added);
        }
        queue_contents adopted = staged;
        adopted.state.sealed = state.sealed;
        adopted.state.cut_at = state.cut_at;
        queue.contents = std::move(adopted);
        snapshot(queue);
    }

    /// Erased ones stay in this count.
    std::size_t wide_queues_ = 0;
    std::uint64_t savepoint_ = 0;
    std::uint64_t savepoints_made_ = 0;
    bool unbroken_ = false;
    std::vector<undo_step> undo_;
    std::vector<std::function<void()>> reverts_;
    std::string scratch_;
};

} // namespace duraq::detail
