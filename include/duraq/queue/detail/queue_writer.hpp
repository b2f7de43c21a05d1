#pragma once

#include <duraq/engine/engine.hpp>
#include <duraq/queue/detail/rules.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace duraq::detail {

/// Adds to and reshapes one queue by its rules, over bytes. It lives while the store's lock is held.
template <queue_rules Rules>
class queue_writer {
public:
    queue_writer(engine& owner, const engine::access& held, slot& queue) noexcept
        : owner_{&owner}, ledger_{&held.state()}, queue_{&queue} {}

    DURAQ_ALWAYS_INLINE void push(const entry& value) const {
        if (Rules::is_plain(state(), value) && !owner_->space().needs_check() &&
            ledger_->append_short(*queue_, value, state().full() ? append_mode::evict : append_mode::add)) [[likely]] {
            return;
        }
        // Copies, so that the originals need no address and can stay in registers.
        queue_writer{*this}.push_by_rules({value.word, value.source_time, value.server_time, value.status, value.gap,
                                           value.payload, value.diagnostics});
    }

    /// On an empty queue it pushes.
    void overwrite_newest(const entry& value) const {
        if (state().size() == 0) return push_by_rules(value);
        marking_refusal(1, [&] {
            if (needs_check(value)) owner_->space().require_room(value.payload.size());
            put(value, Rules::overwrite(state()));
        });
    }

    void mark_gap() const {
        if (state().marks_gaps() && !state().gap_at_end) ledger_->advance(*queue_, 0, state().front, true);
    }

    /// Runs `add`. If that fails for lack of space, its `count` values are counted and marked as lost.
    template <std::invocable Add>
    void marking_refusal(std::size_t count, const Add& add) const {
        try {
            add();
        } catch (const error& failure) {
            if (failure.code() != errc::no_space) throw;
            ledger_->totals.refused += count;
            attempt([this] { mark_gap(); });
            throw;
        }
    }

    void resize(const queue_options& options) const {
        if (options == state().options) return;
        ledger_->transact([&] {
            ledger_->touch(*queue_);
            state().options = options;
            const std::uint32_t excess = state().size() - std::min(state().size(), options.capacity);
            if (excess != 0 && options.discard == discard::newest && state().marks_gaps())
                return drop_before_newest(excess);
            if (excess != 0) drop_oldest(excess);
            ledger_->snapshot(*queue_);
        });
    }

    /// Drops the oldest values unread, and leaves a mark.
    void skip(std::uint32_t count) const {
        ledger_->transact([&] {
            ledger_->touch(*queue_);
            drop_oldest(count);
            ledger_->snapshot(*queue_);
        });
    }

private:
    [[nodiscard]] queue_state& state() const noexcept { return queue_->state(); }

    DURAQ_NOINLINE void push_by_rules(const entry& value) const {
        marking_refusal(1, [&] {
            const bool out_of_space = needs_check(value) && owner_->space().must_discard(state(), value.payload.size());
            put(value, Rules::place(state(), value, out_of_space || state().full()));
        });
    }

    [[nodiscard]] bool needs_check(const entry& value) const noexcept {
        return queue_->journalled && owner_->space().needs_check(value.payload.size());
    }

    void put(entry value, placement where) const {
        value.gap = where.gap_before;
        if (!state().options.keep_diagnostics) value.diagnostics = {};
        if (!where.replaces()) return ledger_->append(*queue_, value, where.mode, where.gap_after);
        value.status |= state().last.status & change_bits::mask;
        replace_newest(value, where);
    }

    void replace_newest(const entry& value, placement where) const {
        const bool shows_its_gap = state().gap_before(state().end() - 1, value.gap) == value.gap;
        if (shows_its_gap && ledger_->can_replace_in_tail(*queue_, value))
            return ledger_->append(*queue_, value, where.mode, where.gap_after, true);
        ledger_->transact([&] {
            std::vector<shared_block> loaded;
            const std::uint64_t newest = state().end() - 1;
            ledger_->truncate(*queue_, newest, owner_->reader().find(*queue_, newest, loaded));
            ledger_->snapshot(*queue_);
            ledger_->append(*queue_, value, where.mode, where.gap_after);
        });
    }

    void count_dropped(std::uint32_t count) const noexcept {
        state().counters.dropped += count;
        ledger_->totals.dropped += count;
    }

    void drop_oldest(std::uint32_t count) const noexcept {
        count_dropped(count);
        const bool empties = count == state().size();
        // Without a value to carry it, the mark waits for the next.
        state().advance(count, empties ? front_gap::as_stored : state().front_after_loss(),
                        state().gap_at_end || (empties && state().marks_gaps()));
    }

    /// Reads two blocks at most: the newest value's, and the one where the gap begins.
    void drop_before_newest(std::uint32_t count) const {
        std::vector<shared_block> loaded;
        const std::uint64_t newest_index = state().end() - 1;
        const block newest_block = owner_->reader().find(*queue_, newest_index, loaded);
        entry newest = entry_at(newest_block, newest_index);

        const std::uint64_t first_lost = newest_index - count;
        const block& holder = owner_->reader().find(*queue_, first_lost, loaded);
        const placement where =
            Rules::displace(newest.gap || state().gap_before(first_lost, entry_at(holder, first_lost).gap));
        const bool gap_after = where.gap_after || state().gap_at_end;
        ledger_->truncate(*queue_, first_lost, holder);
        count_dropped(count);
        ledger_->snapshot(*queue_);
        newest.gap = where.gap_before;
        newest.status |= state().changes.within(first_lost, newest_index);
        ledger_->append(*queue_, newest, append_mode::add, gap_after);
        --ledger_->totals.pushed;
    }

    static entry entry_at(const block& holder, std::uint64_t index) {
        cursor place;
        place.seek(holder, index);
        return place.next(holder);
    }

    engine* owner_;
    ledger* ledger_;
    slot* queue_;
};

} // namespace duraq::detail
