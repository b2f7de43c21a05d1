#pragma once

#include <duraq/detail/engine/queue/queue_writer.hpp>
#include <duraq/detail/engine/state/ageing.hpp>

namespace duraq::detail {

/// Reads and consumes one queue. It is called under the store's lock, and lets go of that to read storage and to
/// decode.
class queue_reader {
public:
    queue_reader(engine_core& core, const std::shared_ptr<queue_record>& claim) noexcept
        : core_{&core}, claim_{&claim} {}

    /// Returns false, and removes nothing, if the values of a pop changed while `decode` ran.
    [[nodiscard]] bool read(reading what, std::size_t count, function_ref<void(queue_view&)> decode, bool is_repeated) {
        block_packer packer;
        const auto entries_of = [&](const block& packed) { return packer.entries_of(packed); };
        queue_view view{entries_of};
        if (state().options.max_age_ticks != 0) ageing::update(core_->state(), queue(), ageing::clock::now());
        preload(what, count);
        explain_failure([&] {
            what == reading::newest || what == reading::last_pushed ? show_newest(view, what)
                                                                    : show_oldest(view, count);
        });
        const queue_record* const claimed = claim_->get();
        const auto before = front_stamp();
        const std::uint64_t dropped = state().counters.dropped;
        if (what == reading::for_consume) queue().contents.receipt.next_intact_end = no_index;

        if (is_repeated || view.size() != 0 || view.marker_at_end_)
            explain_failure([&] { core_->state().unlocked([&] { decode_some(view, decode); }); });
        core_->require_open();
        if (what == reading::pop) {
            if (front_stamp() != before) return false;
            pop(view);
        }
        // After abort_restore() the handle has another queue.
        if (claim_->get() != claimed) return true;
        if (what == reading::for_consume) write_receipt(view, dropped);
        core_->blocks().keep_head_block(queue(), loaded_);
        return true;
    }

    /// The quick form of a pop of one value. Where it does not apply, it changes nothing and returns false.
    [[nodiscard]] DURAQ_ALWAYS_INLINE static bool pop_word(store_state& store, queue_record& queue, entry& value) {
        queue_state& state = queue.state();
        if (state.size() == 0 || state.options.keep_diagnostics || state.options.max_age_ticks != 0) return false;
        const block* holder = &state.tail;
        if (state.head < state.tail.first) {
            const shared_block* sealed = block_reader::find_in_memory(queue, state.head);
            if (sealed == nullptr) return false;
            holder = sealed->get();
        }
        store.touch(queue);
        state.flush_waiting();
        cursor& place = queue.contents.place;
        try {
            place.seek(*holder, state.head);
            value = place.next(*holder);
            value.gap = gap_before_oldest(state.front, value.gap);
            value.status |= state.changes.inherited_at(state.head);
            if (value.diagnostics.empty() && (!value.gap || state.kind != queue_kind::event)) [[likely]] {
                queue_editor{store, queue}.advance(1, front_gap::as_stored, state.gap_at_end);
                return true;
            }
        } catch (const error&) { // NOLINT(bugprone-empty-catch): read() meets it again, and explains it
        } catch (...) {
            place = {};
            throw;
        }
        place = {};
        return false;
    }

    void consume(std::size_t count) const {
        const read_receipt& receipt = queue().contents.receipt;
        if (count > receipt.count - receipt.consumed) {
            fail(errc::invalid_argument, "cannot consume {} from {}: the latest read() has {} left", count,
                 to_string(queue().about.key), receipt.count - receipt.consumed);
        }
        if (count == 0) return;
        const std::size_t total = receipt.consumed + count;
        const auto markers_end = std::lower_bound(receipt.markers.begin(), receipt.markers.end(), total);
        const std::uint64_t wanted =
            receipt.start + total - static_cast<std::size_t>(markers_end - receipt.markers.begin());
        const std::uint64_t index = std::min(wanted, receipt.intact_end);
        const bool after_marker =
            index == wanted && markers_end != receipt.markers.begin() && markers_end[-1] == total - 1;

        const auto markers_start = std::lower_bound(receipt.markers.begin(), markers_end, receipt.consumed);
        const std::uint64_t values = count - static_cast<std::size_t>(markers_end - markers_start);
        const std::uint64_t passed_over = std::min(values - std::min(values, index - std::min(index, state().head)),
                                                   state().counters.dropped - receipt.dropped);
        const auto remove = [&] {
            core_->state().touch(queue());
            // An index behind the head means that overflow has dropped all that was read, and more.
            if (index >= state().head && (index > receipt.start || after_marker)) remove_through(index, after_marker);
            if (passed_over != 0) queue_editor{core_->state(), queue()}.count_dropped_after_read(passed_over);
        };
        passed_over == 0 ? remove() : core_->state().as_one_change(remove);
        queue().contents.receipt.dropped += passed_over;
        if (receipt.end.index == state().head && index == state().head) queue().contents.place = receipt.end;
        queue().contents.receipt.consumed = total;
    }

private:
    [[nodiscard]] queue_record& queue() const { return (*claim_)->visible(); }
    [[nodiscard]] queue_state& state() const { return queue().state(); }

    /// While this stays the same, so do the oldest values and their marks.
    [[nodiscard]] std::tuple<const queue_record*, std::uint64_t, std::uint64_t, front_gap, bool> front_stamp() const {
        return {&queue(), queue().rewrites, state().head, state().front, state().gap_at_end};
    }

    [[nodiscard]] std::uint64_t end_of_oldest(std::size_t count) const {
        return state().head + std::min<std::uint64_t>(count, state().size());
    }

    void preload(reading what, std::size_t count) {
        if (what == reading::newest || what == reading::last_pushed) {
            if (state().kept_from() != state().end())
                core_->blocks().preload(queue(), state().end() - 1, state().end(), loaded_);
            return core_->require_open();
        }
        if (state().head >= state().first_in_memory() || count == 0) return;
        core_->blocks().preload(queue(), state().head, end_of_oldest(count), loaded_,
                                !core_->options().skip_damaged_blocks);
        core_->require_open();
        while (core_->options().skip_damaged_blocks && state().head < state().first_in_memory() && skip_if_damaged()) {}
    }

    bool skip_if_damaged() {
        try {
            std::ignore = core_->blocks().find(queue(), state().head, loaded_);
            return false;
        } catch (const error& failure) {
            if (failure.code() != errc::damaged) throw;
            const std::uint64_t count =
                core_->blocks().next_intact(queue().number, state().head, state().first_in_memory()) - state().head;
            queue_writer{*core_, *claim_}.skip(count);
            write_log(core_->options().log, log_level::error, "{} values of {} are skipped: {}", count,
                      to_string(queue().about.key), failure.what());
            return true;
        }
    }

    void show_oldest(queue_view& view, std::size_t count) {
        view.limit_ = count;
        view.gaps_are_markers_ = state().kind == queue_kind::event;
        show_front(view);
        show(view, state().head, end_of_oldest(count), queue().contents.place);
        if (view.end_ == state().end()) show_marker_at_end(view);
    }

    void show_newest(queue_view& view, reading what) {
        view.limit_ = 1;
        if (what == reading::newest) show_marker_at_end(view);
        if (view.marker_at_end_ || (what == reading::newest ? state().head : state().kept_from()) == state().end())
            return;
        if (what == reading::last_pushed) view.front_ = front_gap::absent;
        if (what == reading::newest && state().size() == 1) show_front(view);
        cursor place;
        show(view, state().end() - 1, state().end(), place);
    }

    void show_front(queue_view& view) const {
        view.front_ = state().front;
        view.inherited_status_ = state().changes.inherited_at(state().head);
    }

    void show_marker_at_end(queue_view& view) const {
        if (state().kind == queue_kind::event && state().gap_at_end) view.marker_at_end_ = state().last.server_time();
    }

    /// Gives the view the values from `from` up to `to`. It stops before a block that cannot be read, or throws if that
    /// is the first. `place` moves to `from`, so that the next read need not start at the block's beginning.
    void show(queue_view& view, std::uint64_t from, std::uint64_t to, cursor& place) {
        view.first_ = view.index_ = view.end_ = from;
        try {
            while (view.end_ < std::min(to, state().tail.first))
                view.end_ = std::min(
                    to, view.sealed_.emplace_back(core_->blocks().find_for_view(queue(), view.end_, to, loaded_))->end);
            if (!view.sealed_.empty() && view.sealed_.front()->unpacked_bytes == 0)
                place.seek(*view.sealed_.front(), from);
            view.place_ = place;
            if (view.end_ == to) return;
            state().flush_waiting();
            const block& tail = state().tail;
            if (view.sealed_.empty()) place.seek(tail, from);
            tail_start_ = view.sealed_.empty() ? place : cursor{tail.first, tail.first, 0, tail.base};
            cursor end = tail_start_;
            // Decoding an entry to find its end costs about as much as copying sixteen.
            const bool is_small_part = 16 * (to - end.index) < tail.end - end.index;
            if (is_small_part) end.seek(tail, to);
            const std::string_view bytes = tail.bytes.view().substr(0, is_small_part ? end.offset : tail.bytes.size());
            view.tail_ = {byte_buffer{bytes.substr(tail_start_.offset)}, to, tail_start_.index, tail_start_.state};
            if (view.sealed_.empty()) view.place_ = {};
            view.end_ = to;
        } catch (...) {
            if (view.end_ == from) throw;
        }
    }

    /// Only a failure at the first element is reported. A later one is the first of the next read.
    static void decode_some(queue_view& view, function_ref<void(queue_view&)> decode) {
        try {
            decode(view);
        } catch (...) {
            if (view.count_ == 0) throw;
        }
    }

    void pop(const queue_view& view) const {
        if (view.count_ == 0) return;
        remove_through(view.index_, !view.markers_.empty() && view.markers_.back() == view.count_ - 1);
        cursor place = view.place_;
        // A place in the copy of the tail becomes one in the tail.
        if (!view.tail_.empty() && place.block_first == view.tail_.first) {
            place.block_first = tail_start_.block_first;
            place.offset += tail_start_.offset;
        }
        queue().contents.place = place;
    }

    void write_receipt(queue_view& view, std::uint64_t dropped) const {
        core_->state().touch(queue());
        read_receipt& receipt = queue().contents.receipt;
        receipt = {view.first_, view.count_, 0, std::min(view.index_, receipt.next_intact_end),
                   std::move(view.markers_)};
        receipt.dropped = dropped;
        // In a tail, the bytes may move before they are consumed.
        if (view.tail_.empty()) receipt.end = view.place_;
    }

    void remove_through(std::uint64_t index, bool after_marker) const {
        const bool at_end = index == state().end();
        queue_editor{core_->state(), queue()}.advance(
            index - state().head, after_marker && !at_end ? front_gap::absent : front_gap::as_stored,
            state().gap_at_end && !(after_marker && at_end));
    }

    template <std::invocable Action>
    void explain_failure(const Action& action) const {
        try {
            action();
        } catch (const error& failure) {
            if (failure.code() != errc::damaged && failure.code() != errc::serializer_failure) throw;
            fail(failure.code(), "cannot read {} of store '{}': {}", to_string((*claim_)->about),
                 core_->storage().name(), failure.what());
        }
    }

    engine_core* core_;
    const std::shared_ptr<queue_record>* claim_;
    loaded_blocks loaded_;
    /// Where in the tail the view's copy begins.
    cursor tail_start_;
};

} // namespace duraq::detail
