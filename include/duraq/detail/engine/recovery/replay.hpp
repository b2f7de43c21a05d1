#pragma once

#include <duraq/detail/engine/recovery/replay_lane.hpp>
#include <duraq/detail/engine/state/store_state.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Rebuilds a store's state from journal segments. It trusts nothing in them.
class replay {
public:
    explicit replay(store_state& into) noexcept : state_{&into} {}

    /// Queues must come in the order of their numbers.
    queue_record& describe_queue(std::string_view key, std::string_view value) {
        const std::uint64_t number = keys::number_in(key);
        descriptor about = descriptor::load(value);
        if (replay_lane* known = find(number)) {
            queue_record& queue = known->end_streak();
            queue.about.revision = about.revision;
            state_->queues().rename(queue, about.key);
            return queue;
        }
        if (!lanes_.empty() && number <= lanes_.back().number()) malformed("a queue's number is used twice");
        queue_record& added = state_->add_queue(number, std::move(about));
        owned_.push_back(added.shared_from_this());
        lanes_.emplace_back(number, added);
        return added;
    }

    /// For a segment whose blocks and records are in storage. The queues are whole only after end_streaks().
    void committed(std::string_view segment, journal_place place) {
        operation_reader in{segment};
        for (operation next; next_outside_streaks(in, next);) {
            queue_record* queue = apply(next);
            if (queue == nullptr || next.code < opcode::seal) continue;
            queue->state().sealed = {};
            queue->state().cut_at = no_index;
            if (next.code == opcode::snapshot) state_->queues().pin(*queue, place);
        }
    }

    /// For a segment from a side file, whose effects the next commit must write. Returns a writer that continues it.
    operation_writer uncommitted(std::string_view segment) {
        operation_reader in{segment};
        for (operation next; next_outside_streaks(in, next);) {
            if (next.code == opcode::put_record || next.code == opcode::erase_records) add_record(next);
            queue_record* queue = apply(next);
            if (queue == nullptr) continue;
            state_->queues().schedule(*queue);
            if (next.code == opcode::snapshot) queue->contents.has_new_snapshot = true;
        }
        end_streaks();
        return operation_writer{in.previous_queue()};
    }

    void end_streaks() {
        for (replay_lane& lane : lanes_) lane.end_streak();
    }

private:
    [[nodiscard]] replay_lane* find(std::uint64_t number) noexcept {
        if (lanes_.empty()) return nullptr;
        // The guess is right unless a queue between this number and the previous one has been erased.
        const std::uint64_t guess = recent_ + (number - lanes_[recent_].number());
        if (guess < lanes_.size() && lanes_[guess].number() == number) return &lanes_[recent_ = guess];
        const auto found = std::ranges::lower_bound(lanes_, number, {}, &replay_lane::number);
        if (found == lanes_.end() || found->number() != number) return nullptr;
        recent_ = static_cast<std::size_t>(found - lanes_.begin());
        return &*found;
    }

    void add_record(const operation& write) {
        byte_reader in{write.body};
        record_write record{std::string{in.sized()}, {}, {}};
        (write.code == opcode::put_record ? record.value : record.end_key) = in.rest();
        if (write.code == opcode::put_record && record.key.starts_with(keys::queues)) {
            state_->queues().schedule(describe_queue(record.key, record.value));
        }
        state_->add_replayed(std::move(record));
    }

    /// Reads on while operations only continue their queues' streaks, which is nearly all of a journal. False at the
    /// end.
    DURAQ_NOINLINE bool next_outside_streaks(operation_reader& source, operation& found) {
        constexpr std::size_t prefetch_distance = 16;
        // Local copies stay in registers.
        operation_reader in = source;
        const std::span<replay_lane> lanes{lanes_};
        const std::uint64_t offset = lanes.empty() ? 0 : lanes[recent_].number() - recent_;
        while (!in.done()) {
            const operation next = in.next();
            const std::uint64_t guess = next.queue - offset;
            if (guess + prefetch_distance < lanes.size()) lanes[guess + prefetch_distance].prefetch();
            if (guess < lanes.size() && lanes[guess].number() == next.queue &&
                lanes[guess].extend(next, in.bytes_left() >= entry_encoding::overrun_bytes))
                continue;
            source = in;
            found = next;
            return true;
        }
        source = in;
        return false;
    }

    /// Returns the changed queue, or null if the operation was an append or changed no single queue.
    queue_record* apply(const operation& next) {
        if (next.code == opcode::mark_loss) state_->mark_loss();
        if (next.code == opcode::stored_sizes) load_sizes(byte_reader{next.body});
        replay_lane* lane = changes_one_queue(next.code) ? find(next.queue) : nullptr;
        if (lane == nullptr) return nullptr;
        if (lane->extend(next, false)) return nullptr;

        queue_record& queue = lane->end_streak();
        // Skip a queue's operations before its first snapshot: the snapshot includes their effects.
        if (queue.state().erased && next.code != opcode::snapshot) return nullptr;
        if (next.code > opcode::displace) {
            change(queue, next);
            return &queue;
        }
        make_room(queue, next.body.size());
        lane->begin(next.code);
        if (!lane->extend(next, false)) malformed("an entry is empty");
        return nullptr;
    }

    void load_sizes(byte_reader in) {
        while (!in.empty()) {
            replay_lane* lane = find(in.varint());
            const stored_size size = stored_size::load(in);
            if (lane != nullptr) lane->end_streak().stored = size;
        }
    }

    void make_room(queue_record& queue, std::size_t bytes) const {
        queue_state& state = queue.state();
        if (bytes <= state.tail.bytes.room()) return;
        state.compact_tail(queue.contents.place);
        if (bytes <= state.tail.bytes.room()) return;
        // The tail outgrows a block only if the store was written with a larger budget.
        const std::size_t block = state_->block_bytes(queue);
        const std::size_t size = state.tail.bytes.size();
        // Grow in large steps, since each step ends the streak.
        state.grow_tail(size + bytes > block ? bytes : std::max(bytes, std::min(block - size, 15 * size)),
                        size + bytes > block ? max_value_bytes : block);
    }

    static void change(queue_record& queue, const operation& next) {
        queue_state& state = queue.state();
        byte_reader in{next.body};
        switch (next.code) {
        case opcode::retract:
            if (state.size() == 0 || !state.has_newest_in_tail()) malformed("there is no value to retract");
            return state.retract(!in.empty() && in.flag() ? append_mode::displace : append_mode::overwrite);
        case opcode::advance: {
            const std::uint64_t word = in.varint();
            const auto front = static_cast<front_gap>((word >> 1U) & 3U);
            if ((word >> 3U) > state.size() || front > front_gap::absent)
                malformed("more values are consumed than queued");
            return state.consume(word >> 3U, front, (word & 1U) != 0);
        }
        case opcode::duplicate: ++state.counters.duplicates; return;
        case opcode::dropped_after_read: state.counters.dropped_after_read += in.varint(); return;
        case opcode::age:
            if (state.options.max_age_ticks == 0) malformed("a queue ages without a limit");
            state.ages.prepare();
            return void(state.age(in.varint()));
        case opcode::add_reader:
        case opcode::move_reader:
        case opcode::erase_reader: return change_readers(state, next.code, in);
        case opcode::seal: return state.seal();
        case opcode::snapshot:
            state.erased = false;
            queue.contents.place = {};
            return state.load_snapshot(next.body);
        case opcode::cut: return state.cut(in.varint());
        case opcode::add_block: return state.sealed.push_back(std::make_shared<block>(block::load(in)));
        default: queue.contents = {}; state.erased = true;
        }
    }

    static void change_readers(queue_state& state, opcode code, byte_reader in) {
        const std::size_t count = state.readers.size();
        if (code != opcode::add_reader && count == 0) malformed("a queue has no reader");
        if (code == opcode::add_reader) {
            state.readers.load_one(in, state.end());
        } else if (code == opcode::erase_reader) {
            state.erase_reader(in.varint(count - 1));
        } else {
            const std::uint64_t word = in.varint();
            const read_position to = reader_list::unpacked(word / count, state.end());
            state.move_reader(static_cast<std::size_t>(word % count), to, in.empty() ? 0 : in.varint());
        }
        if (const std::uint64_t passed = state.readers.passed_from(state.head); passed != 0)
            state.consume(passed, front_gap::as_stored, state.gap_at_end);
    }

    store_state* state_;
    /// Sorted by queue number.
    std::vector<replay_lane> lanes_;
    /// Keeps the queues of `lanes_` alive after the catalog has dropped them.
    std::vector<std::shared_ptr<queue_record>> owned_;
    std::size_t recent_ = 0;
};

} // namespace duraq::detail
