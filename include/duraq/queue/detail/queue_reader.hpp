#pragma once

#include <duraq/engine/engine.hpp>
#include <duraq/queue/detail/queue_handle.hpp>
#include <duraq/queue/detail/queue_writer.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace duraq::detail {

/// Gets an entry, and whether it only stands for an overflow marker. It returns false to refuse it and stop.
template <class Sink>
concept entry_sink = std::predicate<Sink&, const entry&, bool>;

/// Reads and consumes one queue, over bytes. It holds the store's lock, except while it waits for storage.
/// With `Markers`, a gap is an element of its own; without, it is a flag on the next entry.
template <bool Markers>
class queue_reader {
public:
    /// Fetches the stored blocks for the first `count` values.
    DURAQ_ALWAYS_INLINE queue_reader(const queue_handle& handle, std::size_t count)
        : owner_{&handle.owner()}, held_{*owner_}, queue_{&handle.queue()} {
        if (state().head < state().tail.first && state().head < state().first_in_memory() && count != 0)
            fetch(handle, count);
    }

    /// Passes up to `count` elements to `sink` and removes them.
    template <entry_sink Sink>
    void pop(std::size_t count, Sink&& sink) {
        // Before the cursor moves, so that a rollback does not leave it beyond the head.
        held_.state().touch(*queue_);
        progress read;
        try {
            walk(count, sink, queue_->contents.place, read);
            if (read.count != 0) remove_through(read.index, read.after_marker);
        } catch (...) {
            // It may be beyond the head.
            queue_->contents.place = {};
            throw;
        }
        if (read.count == 0) return;
        keep_head_block();
        held_.finish_quietly();
    }

    /// As pop(1, sink), for a sink that refuses nothing. It is quicker for a consumer that keeps up.
    template <entry_sink Sink>
    DURAQ_ALWAYS_INLINE void pop_one(Sink&& sink) {
        queue_state& queue = state();
        if (Markers || queue.head < queue.tail.first || queue.size() == 0) return pop(1, sink);
        held_.state().touch(*queue_);
        queue.settle();
        cursor& place = queue_->contents.place;
        try {
            place.seek(queue.tail, queue.head);
            entry value = place.next(queue.tail);
            value.gap = queue.gap_before(queue.head, value.gap);
            value.status |= queue.changes.inherited_at(queue.head);
            sink(value, false);
            held_.state().advance(*queue_, 1, front_gap::as_stored, queue.gap_at_end);
        } catch (...) {
            place = {};
            explain_failure([] { throw; });
        }
        held_.finish_quietly();
    }

    /// Passes up to `count` elements to `sink`. With `for_consume`, it notes them for consume().
    template <entry_sink Sink>
    void read(std::size_t count, Sink&& sink, bool for_consume) {
        read_receipt receipt;
        progress read;
        const auto noting = [&](const entry& value, bool marker) {
            if (marker && receipt.markers.size() == receipt.markers.capacity())
                receipt.markers.reserve((2 * receipt.markers.size()) + 1);
            if (!sink(value, marker)) return false;
            if (marker) receipt.markers.push_back(read.count);
            return true;
        };
        cursor place;
        walk(count, noting, place, read);
        keep_head_block();
        if (!for_consume) return;
        held_.state().touch(*queue_);
        receipt.start = state().head;
        receipt.count = read.count;
        receipt.intact_end = read.index;
        queue_->contents.receipt = std::move(receipt);
    }

    template <entry_sink Sink>
    void read_last(Sink&& sink) {
        if (Markers && state().gap_at_end) return void(sink(marker_at_end(), true));
        if (state().size() != 0)
            read_last_pushed([&](entry value, bool marker) {
                value.gap = state().gap_before(state().end() - 1, value.gap);
                if (state().size() == 1) value.status |= state().changes.inherited_at(state().head);
                return sink(value, marker);
            });
    }

    /// Consumed or not.
    template <entry_sink Sink>
    void read_last_pushed(Sink&& sink) {
        if (state().kept_from() == state().end()) return;
        explain_failure([&] {
            const block& holder = owner_->reader().find(*queue_, state().end() - 1, loaded_);
            cursor place;
            place.seek(holder, state().end() - 1);
            sink(place.next(holder), false);
        });
    }

    void consume(std::size_t count) {
        const read_receipt& receipt = queue_->contents.receipt;
        if (count > receipt.count - receipt.consumed) {
            fail(errc::invalid_argument, "cannot consume {} from {}: the latest read() has {} left", count,
                 to_string(queue_->about.key), receipt.count - receipt.consumed);
        }
        if (count == 0) return;
        const std::size_t total = receipt.consumed + count;
        const auto markers_end = std::lower_bound(receipt.markers.begin(), receipt.markers.end(), total);
        const std::uint64_t wanted =
            receipt.start + total - static_cast<std::size_t>(markers_end - receipt.markers.begin());
        const std::uint64_t index = std::min(wanted, receipt.intact_end);
        const bool after_marker =
            index == wanted && markers_end != receipt.markers.begin() && markers_end[-1] == total - 1;

        held_.state().touch(*queue_);
        // Behind the head, overflow has taken all that was read and more.
        if (index >= state().head && (index > receipt.start || after_marker)) remove_through(index, after_marker);
        queue_->contents.receipt.consumed = total;
        held_.finish_quietly();
    }

private:
    struct progress {
        std::size_t count = 0;
        std::uint64_t index = 0;
        /// The marker before `index` has been passed on.
        bool after_marker = false;
    };

    [[nodiscard]] queue_state& state() const noexcept { return queue_->state(); }

    [[nodiscard]] entry marker_at_end() const noexcept { return {.server_time = state().last.server_time()}; }

    DURAQ_NOINLINE void fetch(const queue_handle& handle, std::size_t count) {
        const std::uint64_t to =
            std::min(state().first_in_memory(), state().head + std::min<std::uint64_t>(count, state().size()));
        const std::uint64_t from =
            queue_->cached && queue_->cached->holds(state().head) ? queue_->cached->end : state().head;
        if (from >= to) return;
        const std::uint64_t number = queue_->number;
        const std::uint64_t cuts = held_.state().cuts;
        // A failure here recurs, and is reported, when the block is really needed.
        held_.unlocked([&] { attempt([&] { owner_->reader().load(number, from, to, loaded_); }); });
        if (held_.state().cuts != cuts) loaded_.clear();
        queue_ = &handle.queue();
        while (owner_->skips_damaged_blocks() && state().head < state().first_in_memory() && skip_if_damaged()) {}
    }

    bool skip_if_damaged() {
        try {
            owner_->reader().find(*queue_, state().head, loaded_);
            return false;
        } catch (const error& failure) {
            if (failure.code() != errc::damaged) throw;
            const std::uint64_t count =
                owner_->reader().next_intact(queue_->number, state().head, state().first_in_memory()) - state().head;
            queue_writer<data_rules>{*owner_, held_, *queue_}.skip(static_cast<std::uint32_t>(count));
            write_log(owner_->log(), log_level::error, "{} values of {} are skipped: {}", count,
                      to_string(queue_->about.key), failure.what());
            return true;
        }
    }

    void keep_head_block() noexcept {
        if (!loaded_.empty()) owner_->reader().keep(*queue_, state().head, loaded_);
    }

    void remove_through(std::uint64_t index, bool after_marker) {
        const bool at_end = index == state().end();
        held_.state().advance(*queue_, index - state().head,
                              after_marker && !at_end ? front_gap::absent : front_gap::as_stored,
                              state().gap_at_end && !(after_marker && at_end));
    }

    template <std::invocable Action>
    void explain_failure(const Action& action) const {
        try {
            action();
        } catch (const error& failure) {
            if (failure.code() != errc::damaged && failure.code() != errc::serializer_failure) throw;
            fail(failure.code(), "cannot read {} of store '{}': {}", to_string(queue_->about.key),
                 owner_->storage().name(), failure.what());
        }
    }

    /// Stops early at an element that cannot be read, and throws only if that is the first.
    template <entry_sink Sink>
    void walk(std::size_t count, Sink& sink, cursor& place, progress& read) {
        read.index = state().head;
        try {
            explain_failure([&] { walk_blocks(count, sink, place, read); });
        } catch (...) {
            if (read.count == 0) throw;
        }
    }

    template <entry_sink Sink>
    void walk_blocks(std::size_t count, Sink& sink, cursor& place, progress& read) {
        const auto pass = [&](const entry& value, bool marker) {
            if (read.count == count || !sink(value, marker)) return false;
            ++read.count;
            read.after_marker = marker;
            return true;
        };
        while (read.count < count && read.index < state().end()) {
            const block& holder = owner_->reader().find(*queue_, read.index, loaded_);
            if (read.index == state().head && &place != &queue_->contents.place) {
                // So that the next read need not start from the block's beginning.
                queue_->contents.place.seek(holder, read.index);
                place = queue_->contents.place;
            }
            place.seek(holder, read.index);
            // A copy, which can live in registers.
            cursor next = place;
            for (; read.count < count && next.index < holder.end; read.index = next.index) {
                entry value = next.next(holder);
                value.gap = state().gap_before(read.index, value.gap);
                if (!Markers && read.count == 0) value.status |= state().changes.inherited_at(read.index);
                if (Markers && value.gap && !pass(value, true)) return;
                if (!pass(value, false)) return;
            }
            place = next;
        }
        if (Markers && state().gap_at_end && read.index == state().end()) pass(marker_at_end(), true);
    }

    engine* owner_;
    engine::access held_;
    slot* queue_;
    std::vector<shared_block> loaded_;
};

} // namespace duraq::detail
