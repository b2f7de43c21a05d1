#pragma once

#include <duraq/detail/engine/engine_core.hpp>
#include <duraq/detail/engine/queue/rules.hpp>

namespace duraq::detail {

/// Adds to and reshapes one queue by its rules, under the store's lock.
class queue_writer {
public:
    /// `claim` is the handle's own pointer, since another thread may redirect it whenever the lock is let go.
    queue_writer(engine_core& core, const std::shared_ptr<queue_record>& claim) noexcept
        : core_{&core}, claim_{&claim} {}

    DURAQ_ALWAYS_INLINE void push(const entry& value) const {
        store_state& store = core_->state();
        queue_record& target = **claim_;
        if (!is_plain(target, value) || !value.diagnostics.empty() || !has_room(target, value.payload.size()))
            [[unlikely]]
            return put(value, false);
        const queue_editor editor{store, target};
        if (!value.is_word() || !editor.takes_word(value.status))
            return editor.append(value, editor.plain_mode(), false);
        store.touch_for_append(target);
        editor.append_word(value);
        store.end_change();
        editor.tell_waiters();
    }

    /// The quick form of push(), for a word, outside any larger change and while the store is calm. Where it does not
    /// apply, it changes nothing and returns false.
    [[nodiscard]] DURAQ_ALWAYS_INLINE bool try_push_word(const entry& word) const noexcept {
        queue_record& target = **claim_;
        const queue_editor editor{core_->state(), target};
        if (!editor.takes_word(word.status) || !is_plain(target, word)) [[unlikely]]
            return false;
        editor.append_word(word);
        core_->state().end_whole_change();
        editor.tell_waiters();
        return true;
    }

    /// With `overwrites` it replaces the newest value, if there is one.
    DURAQ_NOINLINE void put(entry value, bool overwrites) const {
        finish_restore();
        if (!state().options.keep_diagnostics) value.diagnostics = {};
        const std::size_t bytes = value.payload.size() + value.diagnostics.size();
        if (queue().journalled) core_->require_room(bytes);
        if ((*claim_)->restore.copy) core_->require_staging_room(**claim_, bytes + entry_encoding::overrun_bytes);
        if ((*claim_)->journalled && core_->space().must_shrink(queue())) shrink();
        if (state().options.max_age_ticks != 0) ageing::update(core_->state(), queue(), ageing::clock::now());
        const auto place = [&] {
            if (overwrites && state().size() != 0) return rules::overwrite(state());
            const bool lacks_space = (*claim_)->journalled && core_->space().must_discard(queue());
            return rules::place(state(), value, lacks_space || state().full());
        };
        loaded_blocks loaded;
        if (state().tail.empty() && place().replaces()) preload(state().end() - 1, loaded);
        const placement where = place();
        value.gap = where.gap_before;
        if (!where.replaces()) return edit().append(value, where.mode, where.gap_after);
        value.status |= state().last.status & change_bits::mask;
        replace_newest(value, where, loaded);
    }

    void push_all(std::span<const entry> values) const {
        std::size_t bytes = 0;
        for (const entry& value : values) bytes += value.payload.size() + entry_encoding::overrun_bytes;
        // Do this before the compound change, which cannot let go of the lock.
        finish_restore();
        // `bytes` is an overestimate, so no room here is no error: each push checks for itself.
        if (queue().journalled) tolerate(errc::no_space, [&] { core_->require_room(bytes); });
        core_->require_open();
        core_->state().as_one_change([&] {
            while (!values.empty()) {
                push(values.front());
                values = values.subspan(1 + push_words(values.subspan(1)));
            }
        });
    }

    void resize(const queue_options& options) const {
        const auto excess = [&] { return state().size() - std::min(state().size(), options.capacity); };
        const auto drops_newest = [&] {
            return excess() != 0 && options.discard == discard::newest && marks_gaps(state().kind, options);
        };
        loaded_blocks loaded;
        if (drops_newest()) preload(state().end() - 1 - excess(), loaded);
        if (drops_newest()) preload(state().end() - 1, loaded);
        if (options == state().options) return;
        if (drops_newest()) return core_->state().as_one_change([&] { drop_before_newest(excess(), options, loaded); });
        edit().rewrite([&](queue_state&) {
            edit().set_options(options);
            if (excess() != 0) edit().drop_oldest(excess());
        });
    }

    /// Drops up to `count` of the oldest values unread, and leaves a mark.
    void skip(std::uint64_t count) const {
        count = std::min<std::uint64_t>(count, state().size());
        if (count != 0) edit().rewrite([&](queue_state&) { edit().drop_oldest(count); });
    }

    [[nodiscard]] queue_record& queue() const { return (*claim_)->visible(); }
    [[nodiscard]] queue_state& state() const { return queue().state(); }
    [[nodiscard]] queue_editor edit() const { return {core_->state(), queue()}; }

private:
    /// Whether the value is only added, or evicts the oldest, and nothing about the queue needs the steps in put().
    [[nodiscard]] DURAQ_ALWAYS_INLINE static bool is_plain(const queue_record& target, const entry& value) noexcept {
        const queue_state& now = target.state();
        return target.restore.state == restore_state::none && !now.erased && !now.gap_at_end &&
               now.options.max_age_ticks == 0 && !rules::supersedes_newest(now, value) &&
               !(now.full() && rules::displaces_newest(now));
    }

    /// The quick form of further pushes, after a push() in the same compound change. Returns how many values it took.
    [[nodiscard]] std::size_t push_words(std::span<const entry> values) const noexcept {
        if (values.empty() || !values.front().is_word()) return 0;
        queue_record& target = **claim_;
        const queue_state& now = target.state();
        const queue_editor editor{core_->state(), target};
        // An entry has at least one byte, and the journal adds two.
        const std::size_t bytes =
            std::min(3 * now.tail.bytes.room(), values.size() * (entry_encoding::most_word_bytes + 2));
        // Without a sampling interval, the rules say the same for all values of one status.
        const bool applies = is_plain(target, values.front()) && now.options.sampling_interval_ticks == 0 &&
                             !now.full() && !now.last.gap && editor.takes_word(values.front().status) &&
                             has_room(target, bytes);
        return applies ? editor.append_words(values) : 0;
    }

    [[nodiscard]] DURAQ_ALWAYS_INLINE bool has_room(const queue_record& target, std::size_t bytes) const noexcept {
        return !core_->space().needs_check(bytes) && (!target.journalled || core_->state().log().has_room(bytes));
    }

    /// Applies a restore that waits for room. A value pushed to it would be only in memory, and a kill would lose it.
    void finish_restore() const {
        queue_record& stored = **claim_;
        if (stored.restore.state != restore_state::short_of_room) return;
        if (core_->state().can_roll_back())
            fail(errc::no_space, "the restore of {} is waiting for room; free disk space", to_string(stored.about.key));
        core_->restores().apply(stored);
    }

    /// Drops the oldest eighth of the queue's bytes, however many values that is.
    void shrink() const {
        const std::uint64_t index = core_->blocks().index_after_bytes(queue(), queue().backlog_bytes() / 8);
        core_->require_open();
        skip(index - std::min(index, state().head));
    }

    void preload(std::uint64_t index, loaded_blocks& loaded) const {
        core_->blocks().preload(queue(), index, index + 1, loaded);
        core_->require_open();
    }

    /// Returns a copy, since the caller's next change replaces the tail.
    [[nodiscard]] block block_of(std::uint64_t index, loaded_blocks& loaded) const {
        return index >= state().tail.first ? state().tail : *core_->blocks().find(queue(), index, loaded);
    }

    void replace_newest(const entry& value, placement where, loaded_blocks& loaded) const {
        const std::uint64_t newest = state().end() - 1;
        const bool shows_its_gap = state().gap_before(newest, value.gap) == value.gap;
        if (shows_its_gap && edit().can_replace_in_tail(value))
            return edit().replace_in_tail(value, where.mode, where.gap_after);
        core_->state().as_one_change([&] {
            edit().rewrite([&](queue_state& changed) {
                changed.step_readers_back(where.mode);
                edit().truncate(newest, block_of(newest, loaded));
            });
            edit().append(value, where.mode, where.gap_after);
        });
    }

    /// Cuts off the newest value and the `count` before it, and appends the newest again.
    void drop_before_newest(std::uint32_t count, const queue_options& options, loaded_blocks& loaded) const {
        const std::uint64_t newest_index = state().end() - 1;
        const block newest_block = block_of(newest_index, loaded);
        entry newest = entry_at(newest_block, newest_index);

        const std::uint64_t first_lost = newest_index - count;
        const block holder = block_of(first_lost, loaded);
        const bool gap_before_lost = state().gap_before(first_lost, entry_at(holder, first_lost).gap);
        const placement where = rules::displace(state(), newest.gap || gap_before_lost);
        const bool gap_after = where.gap_after || state().gap_at_end;
        reader_list readers = state().readers;
        for (reader_state& reader : readers) {
            reader.follow(shrinking{first_lost, newest_index, state().kind == queue_kind::event, gap_before_lost,
                                    newest.gap, state().gap_at_end});
        }
        age_marks ages;
        edit().rewrite([&](queue_state& changed) {
            edit().set_options(options);
            ages = changed.ages;
            edit().truncate(first_lost, holder);
            // Set the readers aside: a reader past the newest value has no valid position until that value is back.
            changed.readers = {};
            changed.counters.dropped += count;
            core_->state().count({.dropped = count});
        });
        newest.gap = where.gap_before;
        newest.status |= state().changes.within(first_lost, newest_index);
        edit().put_back(newest, gap_after);
        if (readers.empty() && options.max_age_ticks == 0) return;
        ages.close_up(first_lost, newest_index);
        edit().rewrite([&](queue_state& changed) {
            changed.readers = std::move(readers);
            changed.ages = std::move(ages);
        });
    }

    static entry entry_at(const block& holder, std::uint64_t index) {
        cursor place;
        place.seek(holder, index);
        return place.next(holder);
    }

    engine_core* core_;
    const std::shared_ptr<queue_record>* claim_;
};

} // namespace duraq::detail
