#pragma once

#include <duraq/detail/engine/queue/queue_writer.hpp>
#include <duraq/detail/engine/state/ageing.hpp>

namespace duraq::detail {

/// Waits until `has_data` is true of the queue, and returns its last answer. The caller holds the store's lock.
inline bool wait_for_queue(engine_core& core, const std::shared_ptr<queue_record>& claim,
                           std::chrono::duration<double> timeout, const std::stop_token& stop,
                           function_ref<bool(queue_record&)> has_data) {
    if (core.in_own_group()) fail(errc::invalid_state, "waiting cannot happen inside atomically(); do it before");
    return core.state().watch().wait(core.lock(), claim, timeout, stop, [&] {
        core.require_open();
        queue_record& queue = claim->visible();
        if (queue.state().options.max_age_ticks != 0) ageing::update(core.state(), queue, ageing::clock::now());
        claim->watched = true;
        return has_data(queue);
    });
}

/// Reads and consumes one queue, at its head or for a named reader. It is called under the store's lock, and lets go of
/// the lock to read storage and to decode. As a template, a read at the head has no code for positions.
template <read_origin Origin>
class queue_reader {
public:
    queue_reader(engine_core& core, const std::shared_ptr<queue_record>& claim, const read_request& request) noexcept
        : core_{&core}, claim_{&claim}, request_{request} {}

    /// A pop starts again if its values changed while `decode` ran.
    static void read(engine_core& core, const std::shared_ptr<queue_record>& claim, const read_request& request,
                     function_ref<void(queue_view&)> decode) {
        if (queue_reader{core, claim, request}.try_read(decode, false)) return;
        core.with_producers_waiting(*claim, [&] {
            while (!queue_reader{core, claim, request}.try_read(decode, true)) {}
        });
    }

    /// The quick form of a pop of one value. Where it does not apply, it changes nothing and returns false.
    [[nodiscard]] DURAQ_ALWAYS_INLINE static bool pop_word(store_state& store, queue_record& queue, entry& value) {
        queue_state& state = queue.state();
        if (state.size() == 0 || state.options.keep_diagnostics || state.options.max_age_ticks != 0 ||
            !state.readers.empty())
            return false;
        const block* holder = &state.tail;
        if (state.head < state.tail.first) {
            const shared_block* sealed = block_reader::find_in_memory(queue, state.head);
            if (sealed == nullptr) return false;
            holder = sealed->get();
        }
        store.touch(queue);
        cursor& place = queue.contents.place;
        try {
            if (state.holds_one_bare_word()) {
                const context& only = state.last;
                value = {only.word, static_cast<ticks>(only.source_time), only.server_time(), only.status};
            } else {
                place.seek(*holder, state.head);
                value = place.next(*holder);
            }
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
        require_own_position();
        const read_receipt& latest = receipt();
        if (count > latest.count - latest.consumed) {
            fail(errc::invalid_argument, "cannot consume {} from {}: the latest read() has {} left", count,
                 to_string(queue().about), latest.count - latest.consumed);
        }
        if (count == 0) return;
        const std::size_t total = latest.consumed + count;
        const auto markers_end = std::lower_bound(latest.markers.begin(), latest.markers.end(), total);
        const std::uint64_t wanted =
            latest.start + total - static_cast<std::size_t>(markers_end - latest.markers.begin());
        const std::uint64_t index = std::min(wanted, latest.intact_end);
        const bool after_marker =
            index == wanted && markers_end != latest.markers.begin() && markers_end[-1] == total - 1;
        const auto remove = [&] {
            core_->state().touch(queue());
            // An index behind the position means that overflow has dropped all that was read, and more.
            if (index >= position().index && (index > latest.start || after_marker))
                remove_through(latest.start, index, after_marker);
        };

        const auto markers_start = std::lower_bound(latest.markers.begin(), markers_end, latest.consumed);
        const std::uint64_t values = count - static_cast<std::size_t>(markers_end - markers_start);
        const std::uint64_t passed_over =
            is_named() ? 0
                       : std::min(values - std::min(values, index - std::min(index, state().head)),
                                  state().counters.dropped - latest.dropped);
        if (passed_over == 0) {
            remove();
        } else {
            core_->state().as_one_change([&] {
                remove();
                queue_editor{core_->state(), queue()}.count_dropped_after_read(passed_over);
            });
        }
        receipt().dropped += passed_over;
        if (latest.end.index == index && index == position().index) saved_place() = latest.end;
        receipt().consumed = total;
    }

private:
    static constexpr bool is_own = Origin == read_origin::head;

    [[nodiscard]] queue_record& queue() const { return (*claim_)->visible(); }
    [[nodiscard]] queue_state& state() const { return queue().state(); }
    [[nodiscard]] bool is_named() const noexcept { return !is_own && !request_.reader.empty(); }
    [[nodiscard]] reader_state& named() const { return state().readers[queue().slot_of(request_.reader)]; }
    [[nodiscard]] read_receipt& receipt() const { return is_named() ? named().receipt : queue().contents.receipt; }
    [[nodiscard]] cursor& saved_place() const { return is_named() ? named().place : queue().contents.place; }

    [[nodiscard]] bool reads_newest() const noexcept {
        return request_.what == reading::newest || request_.what == reading::last_pushed;
    }

    /// The reader's position, which lies before the head if the reader has missed values.
    [[nodiscard]] read_position position() const {
        if (is_own) return {state().head, state().front};
        return is_named() ? named().at : request_.from;
    }

    /// Where the read really starts.
    [[nodiscard]] read_position start() const { return is_own ? position() : state().within(position()); }
    [[nodiscard]] std::uint64_t first() const { return is_own ? state().head : start().index; }

    [[nodiscard]] std::uint64_t end_of_read() const {
        const std::uint64_t from = first();
        const std::uint64_t end = is_own ? state().end() : std::clamp(request_.until, from, state().end());
        return from + std::min<std::uint64_t>(request_.limit.values, end - from);
    }

    void require_own_position() const {
        if (is_own && !state().readers.empty()) fail_for_readers();
    }

    [[noreturn]] DURAQ_COLD void fail_for_readers() const {
        fail(errc::invalid_state, "{} has named readers; take its values through those, or erase them",
             to_string(queue().about));
    }

    /// Returns false, and removes nothing, if the values of a pop changed while `decode` ran.
    [[nodiscard]] bool try_read(function_ref<void(queue_view&)> decode, bool is_repeated) {
        const reading what = request_.what;
        block_packer packer;
        const auto entries_of = [&](const block& packed) { return packer.entries_of(packed); };
        queue_view view{entries_of};
        if (what == reading::pop || what == reading::for_consume) require_own_position();
        if (state().options.max_age_ticks != 0) ageing::update(core_->state(), queue(), ageing::clock::now());
        preload();
        explain_failure([&] { reads_newest() ? show_newest(view, what) : show_oldest(view); });
        const queue_record* const claimed = claim_->get();
        const auto before = front_stamp();
        const std::uint64_t dropped = state().counters.dropped;
        if (what == reading::for_consume) receipt().next_intact_end = no_index;

        if (is_repeated || view.size() != 0 || view.marker_at_end_)
            explain_failure([&] { core_->state().unlocked([&] { decode_some(view, decode); }); });
        core_->require_open();
        if (what == reading::pop) {
            if (front_stamp() != before) return false;
            require_own_position();
            pop(view);
        }
        // After abort_restore() the handle has another queue.
        if (claim_->get() != claimed) return true;
        if (what == reading::for_consume) write_receipt(view, dropped);
        core_->blocks().cache_block_of(is_own ? state().head : view.index_, queue(), loaded_);
        return true;
    }

    /// While this stamp stays the same, so do the reader's next values and their marks.
    [[nodiscard]] std::tuple<const queue_record*, std::uint64_t, read_position, bool> front_stamp() const {
        return {&queue(), queue().rewrites, start(), state().gap_at_end};
    }

    void preload() {
        if (reads_newest()) {
            if (state().needed_from() != state().end())
                core_->blocks().preload(queue(), state().end() - 1, state().end(), loaded_);
            return core_->require_open();
        }
        if (first() >= state().first_in_memory() || request_.limit.values == 0) return;
        const bool skips_damage = core_->options().skip_damaged_blocks;
        core_->blocks().preload(queue(), first(), end_of_read(), loaded_, !skips_damage, request_.limit.bytes);
        core_->require_open();
        while (skips_damage && first() < state().first_in_memory() && skip_if_damaged()) {}
    }

    bool skip_if_damaged() {
        try {
            std::ignore = core_->blocks().find(queue(), first(), loaded_);
            return false;
        } catch (const error& failure) {
            if (failure.code() != errc::damaged) throw;
            const std::uint64_t next = core_->blocks().next_intact(queue().number, first(), state().first_in_memory());
            const std::uint64_t count = next - first();
            // Drop values only at the head: a slower reader may still want the values before the damage.
            if (first() == state().head) {
                queue_writer{*core_, *claim_}.skip(count);
            } else if (is_named()) {
                queue_editor{core_->state(), queue()}.move_reader(queue().slot_of(request_.reader),
                                                                  {next, state().front_after_loss()}, count);
            } else {
                request_.from = {next, state().front_after_loss()};
            }
            write_log(core_->options().log, log_level::error, "{} values of {} are skipped: {}", count,
                      to_string(queue().about.key), failure.what());
            return true;
        }
    }

    void show_oldest(queue_view& view) {
        view.limit_ = request_.limit.values;
        view.bytes_left_ = request_.limit.bytes;
        view.gaps_are_markers_ = state().kind == queue_kind::event;
        show_front(view);
        show(view, first(), end_of_read(), saved_place());
        if (view.end_ == state().end()) show_marker_at_end(view);
    }

    void show_newest(queue_view& view, reading what) {
        view.limit_ = 1;
        if (what == reading::newest) show_marker_at_end(view);
        if (view.marker_at_end_ || (what == reading::newest ? state().head : state().needed_from()) == state().end())
            return;
        if (what == reading::last_pushed) view.front_ = front_gap::absent;
        if (what == reading::newest && state().size() == 1) show_front(view);
        cursor place;
        show(view, state().end() - 1, state().end(), place);
    }

    void show_front(queue_view& view) const {
        const read_position at = position();
        const read_position next = start();
        view.front_ = next.front;
        view.spared_ = next.spared;
        if (is_own || at.index < state().head || (at.index == state().head && at.front == front_gap::present))
            view.inherited_status_ = state().changes.inherited_at(state().head);
    }

    void show_marker_at_end(queue_view& view) const {
        if (state().kind != queue_kind::event || view.is_spared(state().end())) return;
        // For a named reader with no values left, its own gap mark overrides the queue's.
        const bool has_gap =
            !is_own && view.size() == 0 ? gap_before_oldest(view.front_, state().gap_at_end) : state().gap_at_end;
        if (has_gap) view.marker_at_end_ = state().last.server_time();
    }

    /// Gives the view the values from `from` up to `to`. It stops before a block that cannot be read, or throws if that
    /// is the first. `place` moves to `from`, so that the next read need not start at the block's beginning.
    void show(queue_view& view, std::uint64_t from, std::uint64_t to, cursor& place) {
        view.first_ = view.index_ = view.end_ = from;
        try {
            for (block_allowance room{request_.limit.bytes}; view.end_ < std::min(to, state().tail.first);) {
                const block& next =
                    *view.sealed_.emplace_back(core_->blocks().find_for_view(queue(), view.end_, to, loaded_));
                view.end_ = std::min(to, next.end);
                if (!room.take(next, from)) to = view.end_;
            }
            if (!view.sealed_.empty() && view.sealed_.front()->unpacked_bytes == 0)
                place.seek(*view.sealed_.front(), from);
            view.place_ = place;
            if (view.end_ == to) return;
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

    /// Only a failure at the first element throws. A later failure ends this read, and the next read reports it.
    static void decode_some(queue_view& view, function_ref<void(queue_view&)> decode) {
        try {
            decode(view);
        } catch (...) {
            if (view.count_ == 0) throw;
        }
    }

    void pop(const queue_view& view) const {
        if (view.count_ == 0) return;
        remove_through(view.first_, view.index_, view.ends_with_marker());
        cursor place = view.place_;
        // Convert a place in the view's copy of the tail to the same place in the real tail.
        if (!view.tail_.empty() && place.block_first == view.tail_.first) {
            place.block_first = tail_start_.block_first;
            place.offset += tail_start_.offset;
        }
        saved_place() = place;
    }

    void write_receipt(queue_view& view, std::uint64_t dropped) const {
        core_->state().touch(queue());
        read_receipt& latest = receipt();
        latest = {view.first_, view.count_, 0, std::min(view.index_, latest.next_intact_end), std::move(view.markers_)};
        latest.dropped = dropped;
        // A place in the tail is not saved, since the tail's bytes may move before consume().
        if (view.tail_.empty()) latest.end = view.place_;
    }

    /// Moves the reader, or the head, past the delivered values from `had_from` up to `index`.
    void remove_through(std::uint64_t had_from, std::uint64_t index, bool after_marker) const {
        if (is_named()) {
            const std::size_t slot = queue().slot_of(request_.reader);
            const read_position from = state().readers[slot].at;
            return queue_editor{core_->state(), queue()}.move_reader(slot, from.after(index, after_marker),
                                                                     had_from - std::min(had_from, from.index));
        }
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
    read_request request_;
    loaded_blocks loaded_;
    /// Where in the tail the view's copy begins.
    cursor tail_start_;
};

using head_reader = queue_reader<read_origin::head>;
using position_reader = queue_reader<read_origin::position>;

} // namespace duraq::detail
