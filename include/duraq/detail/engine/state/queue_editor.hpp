#pragma once

#include <duraq/detail/engine/state/store_state.hpp>

namespace duraq::detail {

/// Changes a live queue. Each change is applied and journalled together, or throws and does neither.
class queue_editor {
public:
    queue_editor(store_state& store, queue_record& queue) noexcept : store_{&store}, queue_{&queue} {}

    [[nodiscard]] static queue_record& create(store_state& store, descriptor about, const queue_options& options) {
        queue_record& queue = store.add_queue(store.next_queue_number(), std::move(about));
        store.queues().refile(queue);
        store.schedule(queue);
        queue_editor{store, queue}.rewrite([&](queue_state& created) {
            created.erased = false;
            store.queues().refile(queue);
            queue_editor{store, queue}.set_options(options);
            queue_editor{store, queue}.write_descriptor(queue.about);
        });
        return queue;
    }

    /// Whether replace_in_tail() can take `value`.
    [[nodiscard]] bool can_replace_in_tail(const entry& value) const noexcept {
        if (!state().has_newest_in_tail()) return false;
        const auto fits = [&](std::size_t bytes) { return state().newest_offset + bytes <= block_bytes(); };
        return fits(entry_encoding::most_bytes(value)) ||
               fits(entry_encoding{state().before_newest(), value}.entry_bytes());
    }

    /// For an append that replaces nothing.
    [[nodiscard]] append_mode plain_mode() const noexcept {
        return state().full() ? append_mode::evict : append_mode::add;
    }

    /// Whether append_word() can take a value with this status.
    [[nodiscard]] DURAQ_ALWAYS_INLINE bool takes_word(status_code status) const noexcept {
        const queue_state& queue = state();
        return status == queue.last.status && (status & change_bits::mask) == 0 && !queue_->owes_snapshot &&
               queue.tail.bytes.room() >= entry_encoding::most_word_bytes;
    }

    /// A quick form of append() for an entry that has only its differences, where add_entry() would have no other work.
    /// The caller saves the queue for an undo, reserves room in the journal, and ends the change.
    DURAQ_ALWAYS_INLINE void append_word(const entry& word) const noexcept {
        queue_state& queue = state();
        const append_mode mode = plain_mode();
        DURAQ_ASSERT(takes_word(word.status) && !queue.gap_at_end && queue.options.max_age_ticks == 0);
        if (mode == append_mode::evict) store_->count({.dropped = 1});
        store_->count({.pushed = 1});
        // The context gets the word's own status, so the compiler leaves out the code for extras.
        const context before{queue.last.source_time, queue.last.step, queue.last.lag, queue.last.word, word.status};
        const entry value{word.word, word.source_time, word.server_time, word.status};
        queue.append(context_after(before, value), mode);
        write_entry({before, value}, value, mode);
    }

    /// As append_word() for the leading words of `values`, as long as they have one status and evict nothing. Returns
    /// their count. The journal must have room for as many entries as the tail.
    DURAQ_NOINLINE std::size_t append_words(std::span<const entry> values) const noexcept {
        queue_state& queue = state();
        DURAQ_ASSERT(takes_word(queue.last.status) && !queue.last.gap && store_->can_roll_back());
        DURAQ_ASSERT(!queue_->journalled || log().writer().previous_queue() == queue_->number);
        values = values.first(std::min<std::size_t>(values.size(), queue.options.capacity - queue.size()));
        // Copies, which can live in registers.
        context last{queue.last.source_time, queue.last.step, queue.last.lag, queue.last.word, queue.last.status};
        char* const start = queue.tail.bytes.end();
        const char* const last_place = start + queue.tail.bytes.room() - entry_encoding::most_word_bytes;
        char* newest = start;
        char* in_tail = start;
        char* in_log = queue_->journalled ? log().end() : nullptr;
        std::size_t count = 0;
        for (const entry& next : values) {
            if (!next.is_word() || next.status != last.status || in_tail > last_place) break;
            const entry value{next.word, next.source_time, next.server_time, last.status};
            const entry_encoding encoded{last, value};
            last = encoded.after();
            newest = in_tail;
            encoded.write(in_tail, value);
            in_tail += encoded.entry_bytes();
            ++count;
            if (in_log == nullptr) continue;
            // The queue is the same as in the previous operation, so the distance is 0.
            in_log = operation_writer{}.begin(in_log, opcode::add, 0, encoded.entry_bytes());
            encoded.write(in_log, value);
            in_log += encoded.entry_bytes();
        }
        if (count == 0) return 0;
        // The earlier values are only counted. The newest is added in the usual way.
        queue.tail.end += count - 1;
        queue.append(last, append_mode::add);
        queue.tail.bytes.extend(static_cast<std::size_t>(newest - start));
        queue.count_bytes(static_cast<std::size_t>(in_tail - newest));
        if (in_log != nullptr) log().extend_to(in_log);
        store_->count({.pushed = count});
        return count;
    }

    /// For a mode that replaces, the newest value must be gone already.
    DURAQ_NOINLINE void append(const entry& value, append_mode mode, bool gap_at_end) const {
        add_entry(value, mode, gap_at_end, position::after_newest);
        count_push(mode);
    }

    DURAQ_NOINLINE void replace_in_tail(const entry& value, append_mode mode, bool gap_at_end) const {
        add_entry(value, mode, gap_at_end, position::over_newest);
        count_push(mode);
    }

    /// Appends a value that truncate() took out. This does not count as a push.
    void put_back(const entry& value, bool gap_at_end) const {
        add_entry(value, append_mode::add, gap_at_end, position::after_newest);
    }

    /// Consumes the `count` oldest values and sets the gap marks.
    DURAQ_ALWAYS_INLINE void advance(std::uint64_t count, front_gap front, bool gap_at_end) const {
        store_->touch(*queue_);
        if (queue_->journalled) log().reserve(0);
        apply_advance(count, front, gap_at_end);
        store_->count({.consumed = count});
        end_change();
    }

    /// Leaves a gap after the newest value.
    void mark_gap() const {
        if (!state().marks_gaps()) return;
        const auto hides_gap = [this](const reader_state& reader) { return reader.hides_gap_at(state().end()); };
        if (std::ranges::any_of(state().readers, hides_gap))
            return rewrite([](queue_state& queue) { queue.mark_gap(); });
        if (!state().gap_at_end) advance(0, state().front, true);
    }

    void add_reader(reader_state reader) const {
        store_->as_one_change([&] {
            store_->touch(*queue_);
            std::string body;
            reader_list::save(body, reader, state().end());
            write(opcode::add_reader, body);
            state().readers.add(std::move(reader));
            consume_passed();
        });
    }

    /// `missed` is added to the reader's count.
    void move_reader(std::size_t slot, read_position to, std::uint64_t missed) const {
        DURAQ_ASSERT(to.index <= state().end());
        store_->touch(*queue_);
        std::string body;
        put_varint(body, (reader_list::packed(to, state().end()) * state().readers.size()) + slot);
        if (missed != 0) put_varint(body, missed);
        write(opcode::move_reader, body);
        state().move_reader(slot, to, missed);
        consume_passed();
    }

    void erase_reader(std::size_t slot) const {
        store_->touch(*queue_);
        write_number(opcode::erase_reader, slot);
        state().erase_reader(slot);
        store_->watch().wake(&queue_->whole());
        consume_passed();
    }

    /// As mark_gap(). If that fails, for whatever reason, the next start marks all queues.
    void mark_loss() const noexcept {
        if (state().erased || attempt([this] { mark_gap(); })) return;
        state().mark_gap();
        queue_->contents.changed = true;
        log().distrust();
        store_->watch().note_change(*queue_);
    }

    /// For the rare changes that have no operation of their own: runs `change`, and journals the state that it leaves.
    void rewrite(function_ref<void(queue_state&)> change) const {
        store_->as_one_change([&] {
            store_->touch(*queue_);
            change(state());
            store_->queues().plan_ageing(*queue_);
            snapshot();
        });
    }

    /// Removes every value and mark, and forgets the last value.
    void clear() const {
        rewrite([this](queue_state& queue) {
            for (reader_state& reader : queue.readers) reader.clear(queue.head, queue.end());
            advance(queue.size(), front_gap::as_stored, false);
            queue.holds_last = false;
            queue.changes = {};
            queue.seal();
        });
    }

    /// Call this inside rewrite(). A new age limit restarts the ages of all values.
    void set_options(const queue_options& options) const noexcept {
        DURAQ_ASSERT(is_rewriting());
        if (options.max_age_ticks != state().options.max_age_ticks) {
            state().ages = {};
            queue_->contents.aged_at = ageing::clock::now();
        }
        state().options = options;
    }

    /// Call this inside rewrite().
    void drop_oldest(std::uint64_t count) const noexcept {
        DURAQ_ASSERT(is_rewriting());
        state().drop_oldest(count);
        store_->count({.dropped = count});
    }

    /// Lets time pass for a queue with an age limit.
    void age(ageing::tick_span elapsed) const {
        store_->touch(*queue_);
        state().ages.prepare();
        write_number(opcode::age, static_cast<std::uint64_t>(elapsed.count()));
        queue_->contents.aged_at += std::chrono::duration_cast<ageing::clock::duration>(elapsed);
        const std::uint64_t count = state().age(static_cast<std::uint64_t>(elapsed.count()));
        store_->count({.dropped = count});
        if (count != 0) schedule();
        end_change();
    }

    void count_dropped_after_read(std::uint64_t count) const {
        store_->touch(*queue_);
        write_number(opcode::dropped_after_read, count);
        state().counters.dropped_after_read += count;
        end_change();
    }

    void count_duplicate() const {
        store_->touch(*queue_);
        write(opcode::duplicate);
        ++state().counters.duplicates;
        end_change();
    }

    /// Inside rewrite(): removes the values from `index` on. `holder` is the block that holds `index`. The caller must
    /// move the named readers that are past `index`.
    void truncate(std::uint64_t index, const block& holder) const {
        DURAQ_ASSERT(is_rewriting() && holder.holds(index));
        cursor place;
        place.seek(holder, index);
        block remainder{byte_buffer{holder.bytes.view().substr(0, place.offset)}, index, holder.first, holder.base};
        if (index < state().tail.first) cut(remainder.first);
        queue_->contents.place = {};
        state().set_tail(std::move(remainder));
        state().ages.forget_from(index);
        state().holds_last = false;
        // `front` described the oldest value, which is gone.
        if (index == state().head && state().readers.empty()) state().front = front_gap::as_stored;
        note_rewrite_from(index);
    }

    /// Makes the queue what its staged copy has become. If it throws, the copy is as it was.
    void become(queue_contents& staged) const {
        if (staged.state.erased) return erase();
        if (staged.changed) return rewrite([&](queue_state&) { take_over(staged); });
        // The copy differs only in what the handle and the readers have seen.
        queue_->contents.receipt = std::move(staged.receipt);
        queue_->contents.keys_seen = staged.keys_seen;
        state().readers = std::move(staged.state.readers);
    }

    /// Stores another description, which may differ in its key and its revision.
    void describe(const descriptor& about) const {
        DURAQ_ASSERT(queue_->journalled && (about.key == queue_->about.key || !store_->queues().find(about.key)));
        const auto set = [*this](queue_key key, std::uint32_t revision) {
            queue_->about.revision = revision;
            store_->queues().rename(*queue_, key);
        };
        store_->as_one_change([&] {
            write_descriptor(about);
            store_->on_rollback(
                [set, key = queue_->about.key, revision = queue_->about.revision] { set(key, revision); });
            set(about.key, about.revision);
        });
    }

    void erase() const {
        store_->as_one_change([this] {
            store_->touch(*queue_);
            write(opcode::erase_queue);
            if (queue_->journalled) store_->write({descriptor_key(), {}, keys::after(descriptor_key())});
            queue_->contents = {};
            state().erased = true;
            queue_->cached.reset();
            store_->queues().refile(*queue_);
            schedule();
            end_change();
        });
    }

    /// The last step of each change.
    DURAQ_ALWAYS_INLINE void tell_waiters() const noexcept {
        DURAQ_ASSERT(state().is_consistent() || store_->can_roll_back());
        if (queue_->watched) [[unlikely]]
            store_->watch().note_change(*queue_);
    }

private:
    enum class position : std::uint8_t { after_newest, over_newest };

    [[nodiscard]] queue_state& state() const noexcept { return queue_->state(); }
    [[nodiscard]] journal& log() const noexcept { return store_->log(); }
    [[nodiscard]] std::size_t block_bytes() const noexcept { return store_->block_bytes(*queue_); }
    [[nodiscard]] std::string descriptor_key() const { return keys::numbered(keys::queues, queue_->number); }
    void schedule() const noexcept { store_->schedule(*queue_); }
    [[nodiscard]] bool is_rewriting() const noexcept {
        return store_->can_roll_back() && !store_->needs_touch(*queue_);
    }
    void write_descriptor(const descriptor& about) const { store_->write({descriptor_key(), about.save(), {}}); }

    DURAQ_ALWAYS_INLINE void add_entry(const entry& value, append_mode mode, bool gap_at_end, position where) const {
        const bool retracts = where == position::over_newest;
        DURAQ_ASSERT(!state().erased && (mode == append_mode::evict || retracts || !state().full()));
        queue_state& queue = state();
        const entry_encoding encoded{retracts ? queue.before_newest() : queue.last, value};
        const std::size_t bytes = encoded.entry_bytes();
        const bool needs_room = bytes > queue.tail.bytes.room();
        const bool mark_suffices = mode <= append_mode::evict && !needs_room && gap_at_end == queue.gap_at_end &&
                                   (value.status & change_bits::mask) == 0;
        mark_suffices ? store_->touch_for_append(*queue_) : store_->touch(*queue_);
        if (queue.options.max_age_ticks != 0 && queue.size() == 0) [[unlikely]]
            store_->queues().plan_ageing(*queue_);
        if (needs_room) [[unlikely]]
            make_room(bytes, where);
        if (retracts) queue.tail.bytes.unshare();
        if (queue_->journalled) log().reserve(bytes);

        if (retracts) {
            queue.retract(mode);
            note_rewrite_from(queue.end());
            // Only named readers need to know whether the retracted value was lost or overwritten.
            const bool names_loss = mode == append_mode::displace && !queue.readers.empty();
            if (queue_->journalled) log().put(opcode::retract, queue_->number, names_loss ? "\1" : "");
        }
        queue.append(encoded.after(), mode);
        write_entry(encoded, value, mode);
        if (gap_at_end != queue.gap_at_end) apply_advance(0, queue.front, gap_at_end);
        end_change();

        // A value larger than a block must not stay in memory. The push has happened, so a failure to grow the journal
        // or to allocate must not reach the caller. The next append then seals the value.
        if (needs_room && bytes > block_bytes()) attempt([this] { seal(); });
    }

    /// The tail and the journal must have room.
    DURAQ_ALWAYS_INLINE void write_entry(const entry_encoding& encoded, const entry& value,
                                         append_mode mode) const noexcept {
        queue_state& queue = state();
        // The journal comes first, so that its bytes have reached the cache when the checksum reads them.
        if (queue_->journalled) [[likely]]
            encoded.write(log().begin(static_cast<opcode>(mode), queue_->number, encoded.entry_bytes()), value);
        queue.write(encoded, value);
        store_->queues().note_push(*queue_);
    }

    DURAQ_ALWAYS_INLINE void count_push(append_mode mode) const noexcept {
        store_->count({.pushed = 1, .dropped = mode == append_mode::evict || mode == append_mode::displace ? 1U : 0U});
    }

    DURAQ_ALWAYS_INLINE void end_change() const noexcept {
        queue_->contents.changed = true;
        store_->end_change();
        tell_waiters();
    }

    void write_number(opcode code, std::uint64_t number) const {
        std::string body;
        put_varint(body, number);
        write(code, body);
    }

    void write(opcode code, std::string_view body = {}) const {
        if (!queue_->journalled) return;
        log().reserve(body.size());
        log().put(code, queue_->number, body);
    }

    void snapshot() const {
        state().drop_consumed_blocks();
        if (queue_->journalled) {
            std::string body;
            constexpr std::size_t usual_fields = 160;
            body.reserve(usual_fields + state().tail.bytes.size());
            state().save_snapshot(body);
            write(opcode::snapshot, body);
            queue_->contents.has_new_snapshot = true;
            schedule();
        }
        end_change();
    }

    void note_rewrite_from(std::uint64_t index) const noexcept {
        queue_->contents.receipt.note_rewrite_from(index);
        ++queue_->rewrites;
    }

    /// Ends a change to the readers. Replay derives this step, so it is not journalled.
    void consume_passed() const noexcept {
        if (const std::uint64_t count = state().readers.passed_from(state().head); count != 0) {
            const bool from_storage = state().head < state().first_in_memory();
            consume(count, front_gap::as_stored, state().gap_at_end);
            // The cached block follows the latest reader, so consume() cannot tell that blocks can be erased.
            if (from_storage) schedule();
            store_->count({.consumed = count});
        }
        end_change();
    }

    DURAQ_ALWAYS_INLINE void consume(std::uint64_t count, front_gap front, bool gap_at_end) const noexcept {
        queue_state& queue = state();
        const bool from_storage = queue.head < queue.tail.first && queue.head < queue.first_in_memory();
        queue.consume(count, front, gap_at_end);
        if (from_storage && count != 0 && !(queue_->cached && queue_->cached->holds(queue.head))) {
            queue_->cached.reset();
            schedule();
        }
    }

    DURAQ_ALWAYS_INLINE void apply_advance(std::uint64_t count, front_gap front, bool gap_at_end) const noexcept {
        consume(count, front, gap_at_end);
        if (!queue_->journalled) return;
        const std::uint64_t word = (count << 3U) | (static_cast<unsigned>(front) << 1U) | (gap_at_end ? 1U : 0U);
        store_varint(log().begin(opcode::advance, queue_->number, word < 0x80 ? 1 : varint_bytes(word)), word);
    }

    // No step here changes the queue's values, so a failure needs no undo.
    DURAQ_NOINLINE void make_room(std::size_t bytes, position where) const {
        const bool replaces = where == position::over_newest;
        queue_state& queue = state();
        queue.compact_tail(queue_->contents.place);
        if (store_->limits().is_large_entry(bytes)) store_->widen(*queue_);
        const std::size_t limit = block_bytes();
        if (!replaces && !queue.tail.empty() && queue.tail.bytes.size() + bytes > limit) {
            seal();
            // The queue has filled one block, so it will probably fill the next.
            return queue.grow_tail(std::max(bytes, block_bytes()), limit);
        }
        queue.grow_tail(replaces ? bytes - std::min(bytes, queue.tail.bytes.size() - queue.newest_offset) : bytes,
                        limit);
    }

    void seal() const {
        if (queue_->journalled) log().reserve(0);
        queue_->contents.in_second_block = state().tail.first == 0;
        state().seal();
        write(opcode::seal);
        schedule();
        end_change();
        snapshot();
    }

    void cut(std::uint64_t index) const {
        write_number(opcode::cut, index);
        state().cut(index);
        queue_->cached.reset();
        store_->count_cut();
    }

    void take_over(queue_contents& staged) const {
        const std::uint64_t shared_end = std::min(staged.state.cut_at, state().tail.first);
        if (staged.state.cut_at != no_index) cut(shared_end);
        for (const shared_block& added : staged.state.sealed.view()) {
            if (added->end <= shared_end) continue;
            std::string body;
            added->save(body);
            write(opcode::add_block, body);
            state().sealed.push_back(added);
        }
        queue_contents taken = staged;
        taken.state.sealed = state().sealed;
        taken.state.cut_at = state().cut_at;
        queue_->contents = std::move(taken);
    }

    store_state* store_;
    queue_record* queue_;
};

} // namespace duraq::detail
