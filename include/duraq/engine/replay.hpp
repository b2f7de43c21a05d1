#pragma once

#include <duraq/engine/journal_format.hpp>
#include <duraq/engine/layout.hpp>
#include <duraq/engine/ledger.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Rebuilds a ledger from journal segments. It trusts nothing in them.
class replay {
public:
    explicit replay(ledger& into) noexcept : ledger_{&into} {}

    /// Queues must come in the order of their numbers.
    void describe_queue(std::string_view key, std::string_view value) {
        const std::uint64_t number = keys::number_in(key);
        descriptor about = descriptor::load(value);
        if (slot* known = find(number)) {
            known->about.revision = about.revision;
            return;
        }
        if (!by_number_.empty() && number <= by_number_.back().first) malformed("a queue's number is used twice");
        by_number_.emplace_back(number, ledger_->queues.add(number, std::move(about)).shared_from_this());
        ledger_->next_queue_number = std::max(ledger_->next_queue_number, number + 1);
    }

    /// For a segment whose blocks and records are in storage.
    void committed(std::string_view segment, journal_place place) {
        for (operation_reader in{segment}; !in.done();) {
            const operation next = in.next();
            slot* queue = apply(next);
            if (queue == nullptr || next.code < opcode::seal) continue;
            queue->state().sealed = {};
            queue->state().cut_at = no_index;
            if (next.code == opcode::snapshot) ledger_->queues.pin(*queue, place);
        }
    }

    /// For a segment from a side file: the next commit has to write its effects. Returns how to go on with it.
    operation_writer uncommitted(std::string_view segment) {
        operation_reader in{segment};
        while (!in.done()) {
            const operation next = in.next();
            if (next.code == opcode::put_record || next.code == opcode::erase_records) add_record(next);
            slot* queue = apply(next);
            if (queue == nullptr || next.code < opcode::advance) continue;
            ledger_->queues.schedule(*queue);
            if (next.code == opcode::snapshot) queue->contents.has_new_snapshot = true;
        }
        return operation_writer{in.previous_queue()};
    }

private:
    [[nodiscard]] slot* find(std::uint64_t number) noexcept {
        // Queues are mostly used in turn, or one many times.
        for (const std::size_t guess : {recent_ + 1, recent_}) {
            if (guess < by_number_.size() && by_number_[guess].first == number)
                return by_number_[recent_ = guess].second.get();
        }
        const auto found = std::partition_point(by_number_.begin(), by_number_.end(),
                                                [number](const auto& one) { return one.first < number; });
        if (found == by_number_.end() || found->first != number) return nullptr;
        recent_ = static_cast<std::size_t>(found - by_number_.begin());
        return found->second.get();
    }

    void add_record(const operation& write) {
        byte_reader in{write.body};
        record_write record{std::string{in.sized()}, {}, {}};
        (write.code == opcode::put_record ? record.value : record.end_key) = in.rest();
        if (write.code == opcode::put_record && record.key.starts_with(keys::queues)) {
            describe_queue(record.key, record.value);
            ledger_->queues.schedule(*find(keys::number_in(record.key)));
        }
        ledger_->records.push_back(std::move(record));
    }

    /// Returns the queue that changed, if one did.
    slot* apply(const operation& next) {
        if (next.code == opcode::mark_loss) ledger_->apply_loss_mark();
        if (next.code > opcode::erase_queue) return nullptr;
        slot* queue = find(next.queue);
        // Until its first snapshot in the kept journal, a queue's operations are history.
        if (queue == nullptr || (queue->state().erased && next.code != opcode::snapshot)) return nullptr;
        if (next.code <= opcode::displace) {
            append(*queue, next);
        } else {
            change(*queue, next);
        }
        return queue;
    }

    void append(slot& queue, const operation& next) const {
        queue_state& state = queue.state();
        const auto mode = static_cast<append_mode>(next.code);
        if (mode != append_mode::evict && state.full()) malformed("a queue is over its capacity");
        if (next.body.empty()) malformed("an entry is empty");
        const std::size_t bytes = next.body.size();
        if (bytes > state.tail.bytes.room()) {
            state.compact_tail(queue.contents.place);
            // Past a block's size only if the store was written with a larger budget.
            const std::size_t limit = ledger_->block_bytes(queue);
            state.grow_tail(bytes, state.tail.bytes.size() + bytes > limit ? max_value_bytes : limit);
        }
        // Decoded from the tail, which has room for the overrun.
        byte_reader in{{state.tail.bytes.end(), next.body.copy(state.tail.bytes.end(), bytes)}};
        context after = state.last;
        decode_entry(in, after);
        in.expect_end();
        state.append(bytes, after, mode);
    }

    static void change(slot& queue, const operation& next) {
        queue_state& state = queue.state();
        byte_reader in{next.body};
        switch (next.code) {
        case opcode::retract:
            if (state.size() == 0 || state.newest_offset >= state.tail.bytes.size())
                malformed("there is no value to retract");
            return state.retract();
        case opcode::advance: {
            const std::uint64_t word = in.varint();
            const auto front = static_cast<front_gap>((word >> 1U) & 3U);
            if ((word >> 3U) > state.size() || front > front_gap::absent)
                malformed("more values are consumed than queued");
            return state.advance(word >> 3U, front, (word & 1U) != 0);
        }
        case opcode::duplicate: ++state.counters.duplicates; return;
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

    ledger* ledger_;
    std::vector<std::pair<std::uint64_t, std::shared_ptr<slot>>> by_number_;
    std::size_t recent_ = 0;
};

} // namespace duraq::detail
