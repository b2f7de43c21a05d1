#pragma once

#include <duraq/detail/engine/state/age_marks.hpp>
#include <duraq/detail/engine/state/block_list.hpp>
#include <duraq/detail/engine/state/change_bits.hpp>
#include <duraq/detail/engine/state/reader_list.hpp>
#include <duraq/detail/format/gaps.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace duraq::detail {

/// What an appended value does to those already queued.
enum class append_mode : std::uint8_t {
    add,       ///< Nothing.
    evict,     ///< The oldest is dropped.
    overwrite, ///< The newest was retracted on purpose.
    displace,  ///< The newest was retracted for lack of room.
};

/// All that plain appends change in a queue: those that add or evict, find room in the tail, and set no mark.
struct append_mark {
    std::uint64_t head;
    std::uint64_t end;
    ticks window_start;
    context last;
    std::uint32_t newest_offset;
    std::uint32_t earlier_status;
    std::uint32_t tail_bytes;
    bool earlier_gap;
    front_gap front;
    bool holds_last;
};

/// One queue's contents. Live calls and replay change it through the same members, and none of them reads storage.
/// Values from `head` on lie in stored blocks, then in `sealed`, then in `tail`.
struct queue_state {
    // A snapshot stores these flags in one word with the change bits.
    static constexpr std::uint32_t holds_last_flag = 1;
    static constexpr std::uint32_t has_age_flag = 2;
    static constexpr std::uint32_t has_dropped_after_read_flag = 4;
    static constexpr std::uint32_t has_readers_flag = 8;

    // The fields that every push touches come first.
    std::uint64_t head = 0;
    queue_options options;
    queue_kind kind = queue_kind::data;
    front_gap front = front_gap::as_stored;
    /// Values were lost after the newest one.
    bool gap_at_end = false;
    bool erased = false;
    /// A data queue keeps the value pushed last even once it is consumed: it is the item's last value.
    bool holds_last = false;
    /// The gap bit and the status of the entry before the newest.
    bool earlier_gap = false;
    std::uint32_t earlier_status = 0;
    std::uint32_t newest_offset = 0;
    /// The server time that opened the sampling interval of the newest value.
    ticks window_start = 0;
    context last;
    block tail;

    queue_counters counters;
    change_bits changes;
    /// While there are readers, the head follows the slowest, and `front` only tells a new reader of earlier losses.
    reader_list readers;
    age_marks ages;
    /// Full blocks that are not known to be in storage.
    block_list sealed;
    /// Stored blocks that end after this index are obsolete.
    std::uint64_t cut_at = no_index;

    [[nodiscard]] std::uint64_t end() const noexcept { return tail.end; }
    [[nodiscard]] std::uint32_t size() const noexcept { return static_cast<std::uint32_t>(end() - head); }
    [[nodiscard]] bool full() const noexcept { return size() >= options.capacity; }

    /// Whether a pop would return something, for any reader.
    [[nodiscard]] bool has_data() const noexcept {
        if (readers.empty()) return !erased && (size() != 0 || (kind == queue_kind::event && gap_at_end));
        return std::ranges::any_of(readers, [this](const reader_state& reader) { return has_data_from(reader.at); });
    }

    /// Where a reader at this position goes on.
    [[nodiscard]] read_position within(read_position at) const noexcept {
        if (at.index < head) return {head, front_after_loss()};
        return {std::min(at.index, end()), at.front, at.spared};
    }

    [[nodiscard]] bool has_data_from(read_position at) const noexcept {
        const read_position next = within(at);
        return next.index != end() || (kind == queue_kind::event && gap_before_oldest(next.front, gap_at_end));
    }

    /// Values before this index are not needed any more.
    [[nodiscard]] std::uint64_t needed_from() const noexcept { return holds_last && head == end() ? head - 1 : head; }

    [[nodiscard]] bool marks_gaps() const noexcept { return detail::marks_gaps(kind, options); }
    [[nodiscard]] front_gap front_after_loss() const noexcept {
        return marks_gaps() ? front_gap::present : front_gap::absent;
    }

    /// With named readers, `front` does not apply: each reader has its own mark.
    [[nodiscard]] bool gap_before(std::uint64_t index, bool stored_bit) const noexcept {
        return index == head && readers.empty() ? gap_before_oldest(front, stored_bit) : stored_bit;
    }

    [[nodiscard]] bool gap_before_newest() const noexcept { return gap_before(end() - 1, last.gap); }

    [[nodiscard]] std::uint64_t first_in_memory() const noexcept {
        return sealed.empty() ? tail.first : sealed.view().front()->first;
    }

    [[nodiscard]] std::size_t bytes_in_memory() const noexcept { return sealed.bytes() + tail.bytes.size(); }

    /// What holds between any two changes.
    [[nodiscard]] bool is_consistent() const noexcept {
        const auto is_in_queue = [this](const reader_state& reader) { return reader.at.index <= end(); };
        return head <= end() && end() - head <= options.capacity && tail.first <= end() &&
               (!holds_last || end() != 0) && (sealed.empty() || sealed.view().back()->end <= tail.first) &&
               std::ranges::all_of(readers, is_in_queue);
    }

    /// Adds the bytes of an entry that the tail has room for.
    DURAQ_ALWAYS_INLINE void write(const entry_encoding& encoded, const entry& value) noexcept {
        char* const place = tail.bytes.end();
        count_bytes(encoded.entry_bytes());
        encoded.write(place, value);
    }

    /// Accounts for a value that leaves the context `after`. Its bytes must follow, by write() or count_bytes().
    /// A field that this changes in a plain append must also be in append_mark.
    DURAQ_ALWAYS_INLINE void append(const context& after, append_mode mode) noexcept {
        if (mode == append_mode::evict) {
            ++head;
            front = front_after_loss();
        }
        if (mode != append_mode::add) ++(mode == append_mode::overwrite ? counters.overwritten : counters.dropped);
        if (mode != append_mode::overwrite) window_start = after.server_time();
        if ((after.status & change_bits::mask) != 0) [[unlikely]] {
            changes.note(tail.end, after.status);
        }
        earlier_status = last.status;
        earlier_gap = last.gap;
        // Field by field, which keeps `after` in registers.
        last = {after.source_time, after.step, after.lag, after.word, after.status, after.gap};
        ++tail.end;
        holds_last = kind == queue_kind::data;
    }

    /// Counts the bytes of the newest entry, which the caller writes at the tail's end.
    DURAQ_ALWAYS_INLINE void count_bytes(std::size_t bytes) noexcept {
        newest_offset = static_cast<std::uint32_t>(tail.bytes.size());
        tail.bytes.extend(bytes);
    }

    [[nodiscard]] DURAQ_ALWAYS_INLINE append_mark mark() const noexcept {
        return {head,
                end(),
                window_start,
                last,
                newest_offset,
                earlier_status,
                static_cast<std::uint32_t>(tail.bytes.size()),
                earlier_gap,
                front,
                holds_last};
    }

    /// Undoes the plain appends since `before`. Nothing else may have changed since then.
    void take_back(const append_mark& before) noexcept {
        tail.bytes.take_back(tail.bytes.size() - before.tail_bytes);
        tail.end = before.end;
        counters.dropped -= head - before.head;
        head = before.head;
        window_start = before.window_start;
        last = before.last;
        newest_offset = before.newest_offset;
        earlier_status = before.earlier_status;
        earlier_gap = before.earlier_gap;
        front = before.front;
        holds_last = before.holds_last;
    }

    [[nodiscard]] bool has_newest_in_tail() const noexcept { return newest_offset < tail.bytes.size(); }

    /// Whether `last` says all about the only value, so that a pop need not decode it.
    [[nodiscard]] bool holds_one_bare_word() const noexcept {
        return size() == 1 && has_newest_in_tail() &&
               (static_cast<unsigned char>(tail.bytes.view()[newest_offset]) & entry_format::has_extras) == 0;
    }

    /// What the newest entry was encoded against.
    [[nodiscard]] context before_newest() const noexcept {
        DURAQ_ASSERT(has_newest_in_tail());
        context before = context_before(tail.bytes.view().data() + newest_offset, last);
        before.status = earlier_status;
        before.gap = earlier_gap;
        return before;
    }

    /// Call this before the newest value is retracted for an append in this mode.
    void step_readers_back(append_mode mode) noexcept {
        for (reader_state& reader : readers) {
            reader.follow(replacement{end() - 1, kind == queue_kind::event, mode == append_mode::displace, gap_at_end,
                                      status::has_overflow(last.status)});
        }
    }

    /// Takes back the newest value, from a tail that no copy shares. An append in this mode must follow.
    void retract(append_mode mode) noexcept {
        DURAQ_ASSERT(size() != 0);
        const context before = before_newest();
        tail.bytes.truncate(newest_offset);
        step_readers_back(mode);
        --tail.end;
        ages.forget_from(tail.end);
        holds_last = false;
        last = before;
    }

    void advance(std::uint64_t count, front_gap new_front, bool new_gap_at_end) noexcept {
        DURAQ_ASSERT(count <= end() - head);
        head += count;
        front = new_front;
        gap_at_end = new_gap_at_end;
        if (!sealed.empty()) drop_consumed_blocks();
    }

    /// As advance(), for values that are lost.
    void drop_oldest(std::uint64_t count) noexcept {
        counters.dropped += count;
        const bool empties = count == size();
        // With no value left, the next push gets the gap mark. Named readers see the loss by their positions.
        const bool marks_end = empties && readers.empty();
        advance(count, marks_end ? front_gap::as_stored : front_after_loss(),
                gap_at_end || (marks_end && marks_gaps()));
    }

    /// Leaves a gap after the newest value, for every reader.
    void mark_gap() noexcept {
        if (!marks_gaps()) return;
        gap_at_end = true;
        for (reader_state& reader : readers) reader.show_gap_at(end());
    }

    /// Afterwards the caller must consume the values that all readers have passed.
    void move_reader(std::size_t slot, read_position to, std::uint64_t missed) noexcept {
        readers[slot].at = to;
        readers[slot].missed += missed;
    }

    /// The caller must then consume as after move_reader(). The last reader leaves its gap mark to the queue.
    void erase_reader(std::size_t slot) noexcept {
        const read_position next = within(readers[slot].at);
        readers.erase(slot);
        if (!readers.empty()) return;
        front = size() != 0 ? next.front : front_gap::as_stored;
        if (size() == 0) gap_at_end = gap_before_oldest(next.front, gap_at_end);
    }

    /// Drops the values that are over the age limit after `elapsed` more ticks, and returns their count.
    /// `ages` must be prepared.
    std::uint64_t age(std::uint64_t elapsed) noexcept {
        const std::uint64_t count = std::clamp(ages.pass(elapsed, options.max_age_ticks, end()), head, end()) - head;
        if (count != 0) drop_oldest(count);
        return count;
    }

    /// As advance(), for values that have reached the consumer.
    void consume(std::uint64_t count, front_gap new_front, bool new_gap_at_end) noexcept {
        advance(count, new_front, new_gap_at_end);
        if (changes.bits != 0 && count != 0) changes.consume_before(head);
    }

    void drop_consumed_blocks() noexcept { sealed.drop_through(needed_from()); }

    /// Frees the tail's consumed values if they are at least half of it. `place` saves decoding them again.
    void compact_tail(cursor& place) {
        const std::uint64_t needed = needed_from();
        if (needed <= tail.first || needed - tail.first < end() - needed) return;
        if (needed + 1 == end() && has_newest_in_tail()) place = {tail.first, needed, newest_offset, before_newest()};
        place.seek(tail, needed);
        tail.bytes.remove_prefix(place.offset);
        newest_offset -= std::min(newest_offset, static_cast<std::uint32_t>(place.offset));
        tail.first = place.block_first = needed;
        tail.base = place.state;
        place.offset = 0;
    }

    /// Makes room for `bytes` more, doubling up to `limit`.
    void grow_tail(std::size_t bytes, std::size_t limit) {
        constexpr std::size_t smallest = 104;
        if (bytes <= tail.bytes.room()) return;
        const std::size_t doubled = std::min(limit, std::max(smallest, 2 * tail.bytes.capacity()));
        tail.bytes = byte_buffer{tail.bytes.view(), std::max(doubled, tail.bytes.size() + bytes)};
    }

    void seal() {
        drop_consumed_blocks();
        if (needed_from() < end() && !tail.empty()) {
            sealed.push_back(std::make_shared<block>(tail));
        }
        tail = {.bytes = {}, .end = end(), .first = end(), .base = last};
    }

    /// Gives up the blocks that end after `index`. A new tail must follow.
    void cut(std::uint64_t index) noexcept {
        sealed.drop_after(index);
        cut_at = std::min(cut_at, index);
    }

    void set_tail(block new_tail) {
        cursor place;
        place.seek(new_tail, new_tail.empty() ? new_tail.end : new_tail.end - 1);
        const cursor newest = place;
        place.seek(new_tail, new_tail.end);
        if (place.offset != new_tail.bytes.size()) malformed("a block has bytes left over");
        newest_offset = static_cast<std::uint32_t>(newest.offset);
        earlier_status = newest.state.status;
        earlier_gap = newest.state.gap;
        last = place.state;
        tail = std::move(new_tail);
    }

    /// Everything but the blocks before the tail.
    void save_snapshot(std::string& out) {
        const std::uint32_t flags = changes.bits | (holds_last ? holds_last_flag : 0) |
                                    (options.max_age_ticks != 0 ? has_age_flag : 0) |
                                    (counters.dropped_after_read != 0 ? has_dropped_after_read_flag : 0) |
                                    (readers.empty() ? 0 : has_readers_flag);
        for (const std::uint64_t field :
             {head, std::uint64_t{options.capacity}, static_cast<std::uint64_t>(options.discard),
              static_cast<std::uint64_t>(options.keep_diagnostics),
              static_cast<std::uint64_t>(options.sampling_interval_ticks), static_cast<std::uint64_t>(front),
              static_cast<std::uint64_t>(gap_at_end), std::uint64_t{flags}, static_cast<std::uint64_t>(window_start),
              counters.dropped, counters.overwritten, counters.duplicates, std::uint64_t{0}}) {
            put_varint(out, field);
        }
        if (changes.bits != 0) {
            put_varint(out, changes.first);
            put_varint(out, changes.last);
        }
        if (options.max_age_ticks != 0) {
            put_varint(out, static_cast<std::uint64_t>(options.max_age_ticks));
            ages.save(out);
        }
        if (counters.dropped_after_read != 0) put_varint(out, counters.dropped_after_read);
        if (!readers.empty()) {
            put_varint(out, end());
            put_varint(out, readers.size());
            for (const reader_state& reader : readers) reader_list::save(out, reader, end());
        }
        tail.save(out);
    }

    void load_snapshot(std::string_view bytes) {
        byte_reader in{bytes};
        head = in.varint();
        options.capacity = in.varint<std::uint32_t>();
        options.discard = in.choice(discard::newest);
        options.keep_diagnostics = in.flag();
        options.sampling_interval_ticks = static_cast<ticks>(in.varint());
        front = in.choice(front_gap::absent);
        gap_at_end = in.flag();
        const auto flags = in.varint<status_code>();
        if ((flags & ~(change_bits::mask | holds_last_flag | has_age_flag | has_dropped_after_read_flag |
                       has_readers_flag)) != 0)
            malformed("a queue's flags are unknown");
        holds_last = (flags & holds_last_flag) != 0;
        window_start = static_cast<ticks>(in.varint());
        for (std::uint64_t* count : {&counters.dropped, &counters.overwritten, &counters.duplicates})
            *count = in.varint();
        in.varint(); // Formats 1 and 2 have a mean size here.
        changes = {flags & change_bits::mask};
        if (changes.bits != 0) changes = {changes.bits, in.varint(), in.varint()};
        options.max_age_ticks = (flags & has_age_flag) != 0 ? static_cast<ticks>(in.varint(no_index / 2)) : 0;
        ages = {};
        if ((flags & has_age_flag) != 0) ages.load(in);
        counters.dropped_after_read = (flags & has_dropped_after_read_flag) != 0 ? in.varint() : 0;
        readers = {};
        const bool has_readers = (flags & has_readers_flag) != 0;
        const std::uint64_t readers_end = has_readers ? in.varint() : 0;
        for (std::uint64_t left = has_readers ? in.varint() : 0; left > 0; --left) readers.load_one(in, readers_end);
        set_tail(block::load(in));
        if (has_readers && readers_end != end()) malformed("a reader's position is impossible");
        if (options.capacity == 0 || (holds_last && end() == 0) || head > end() || end() - head > options.capacity)
            malformed("a queue's size is impossible");
        drop_consumed_blocks();
    }
};

} // namespace duraq::detail
