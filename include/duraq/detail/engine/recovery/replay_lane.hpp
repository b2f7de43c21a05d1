#pragma once

#include <duraq/detail/engine/state/queue_record.hpp>
#include <duraq/detail/format/operations.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace duraq::detail {

/// A queue during replay. A journal visits all queues in turn, and reaching each one's state for each value would wait
/// for memory. So a streak of appends is only copied to the free end of the tail, and is decoded later in one go.
class replay_lane {
public:
    replay_lane(std::uint64_t queue_number, queue_record& queue) noexcept : number_{queue_number}, queue_{&queue} {}

    [[nodiscard]] std::uint64_t number() const noexcept { return number_; }

    /// Says whether the operation continues the streak. With `overrun_readable`, bytes after its body may be read.
    DURAQ_ALWAYS_INLINE bool extend(const operation& next, bool overrun_readable) noexcept {
        const std::size_t bytes = next.body.size();
        if (next.code != code_ || bytes == 0 || bytes > room_) return false;
        if (bytes <= entry_encoding::overrun_bytes && overrun_readable) {
            std::memcpy(end_, next.body.data(), entry_encoding::overrun_bytes);
        } else {
            next.body.copy(end_, bytes);
        }
        end_ += bytes;
        room_ -= static_cast<std::uint32_t>(bytes);
        return true;
    }

    /// Starts a streak of appends like `code`, in the room that the tail has.
    void begin(opcode code) noexcept {
        byte_buffer& tail = queue_->state().tail.bytes;
        code_ = code;
        end_ = tail.end();
        room_ = static_cast<std::uint32_t>(tail.room());
    }

    /// Ends the streak, and returns the queue with all of it applied.
    queue_record& end_streak() {
        if (end_ == nullptr) return *queue_;
        queue_state& state = queue_->state();
        const auto mode = static_cast<append_mode>(code_);
        context after = state.last;
        byte_reader in{{state.tail.bytes.end(), end_}};
        if (mode == append_mode::add) pass_over_early_entries(in, after);
        while (!in.empty()) {
            if (mode != append_mode::evict && state.full()) malformed("a queue is over its capacity");
            const std::size_t before = in.size();
            decode_entry(in, after);
            state.append(after, mode);
            state.count_bytes(before - in.size());
        }
        end_ = nullptr;
        room_ = 0;
        return *queue_;
    }

    void prefetch() const noexcept { prefetch_for_writing(end_); }

private:
    /// Only counts the streak's early entries. Just its last entry, or an entry with change bits, has any other effect
    /// on the queue's state.
    void pass_over_early_entries(byte_reader& source, context& latest) const {
        byte_reader in = source;
        context after = latest;
        std::uint64_t count = 0;
        for (; in.size() > 4 * entry_encoding::overrun_bytes; ++count) {
            const byte_reader before = in;
            const context previous = after;
            decode_entry(in, after);
            if (!in.empty() && (after.status & change_bits::mask) == 0) continue;
            in = before;
            after = previous;
            break;
        }
        queue_state& state = queue_->state();
        if (count > state.options.capacity - state.size()) malformed("a queue is over its capacity");
        state.tail.bytes.extend(source.size() - in.size());
        state.tail.end += count;
        state.last = latest = after;
        source = in;
    }

    std::uint64_t number_;
    queue_record* queue_;
    char* end_ = nullptr;
    std::uint32_t room_ = 0;
    opcode code_ = opcode::add;
};

} // namespace duraq::detail
