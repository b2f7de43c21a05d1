#pragma once

#include <duraq/detail/engine/state/read_receipt.hpp>
#include <duraq/detail/format/gaps.hpp>

#include <algorithm>
#include <cstdint>
#include <string>

namespace duraq::detail {

/// A queue just before its newest value gives way to a new one.
struct replacement {
    std::uint64_t newest = 0;
    bool holds_events = false;
    /// The value is lost for lack of room, and not overwritten on purpose.
    bool is_loss = false;
    bool gap_at_end = false;
    /// The value was pushed with the overflow bits, which the new one takes over.
    bool has_overflow = false;
};

/// A queue just before it drops the values from `first_lost` up to `newest`. The newest then has the index
/// `first_lost`.
struct shrinking {
    std::uint64_t first_lost = 0;
    std::uint64_t newest = 0;
    bool holds_events = false;
    /// The gap bits of those two entries.
    bool gap_before_lost = false;
    bool gap_before_newest = false;
    bool gap_at_end = false;
};

/// One named reader, and how it follows the changes to its queue's newest values. The gap marks in the entries suit the
/// slowest reader, so a faster reader's position hides the marks that do not concern that reader.
struct reader_state {
    std::string name;
    /// A push that only adds moves no reader. So a position before the head means that the reader has missed values.
    read_position at;
    /// Does not include the values between `at` and the head.
    std::uint64_t missed = 0;
    // These two are not stored.
    read_receipt receipt{};
    /// Where this reader's latest or next read begins. With a shared cursor, each read would decode half a block.
    cursor place{};

    /// Whether a gap after the newest value would not be shown.
    [[nodiscard]] bool hides_gap_at(std::uint64_t end) const noexcept {
        return at.is_spared(end) || (at.index == end && at.front == front_gap::absent);
    }

    void show_gap_at(std::uint64_t end) noexcept {
        if (hides_gap_at(end)) at = {at.index, at.index == end ? front_gap::as_stored : at.front};
    }

    /// The queue is cleared. That is no loss, but what the reader missed before stays counted.
    void clear(std::uint64_t head, std::uint64_t end) noexcept {
        missed += head - std::min(head, at.index);
        at = {end};
    }

    void follow(const replacement& change) noexcept {
        note_rewrite_from(change.newest);
        // For a reader that has had the old value, the new one is simply the next.
        if (at.index > change.newest) {
            at = {change.newest, mark(gap_before_oldest(at.front, change.gap_at_end)), change.holds_events};
            return;
        }
        if (change.is_loss) ++missed;
        if (at.index < change.newest) return;
        if (change.holds_events) {
            at.spared = at.spared && !change.is_loss;
        } else if (change.is_loss || change.gap_at_end || change.has_overflow) {
            at.front = front_gap::as_stored;
        }
    }

    void follow(const shrinking& change) noexcept {
        note_rewrite_from(change.first_lost);
        missed += change.newest - std::clamp(at.index, change.first_lost, change.newest);
        if (at.index > change.newest) {
            at = {change.first_lost + 1, mark(gap_before_oldest(at.front, change.gap_at_end))};
        } else if (at.index == change.newest) {
            at = {change.first_lost, mark(gap_before_oldest(at.front, change.gap_before_newest)),
                  change.holds_events && (at.spared || !change.gap_at_end)};
        } else if (at.index >= change.first_lost) {
            // In an event queue, the markers among the lost events join the one that now follows the newest.
            const bool before_lost =
                at.index == change.first_lost && gap_before_oldest(at.front, change.gap_before_lost);
            const bool before_newest = change.gap_before_newest && !at.is_spared(change.newest);
            at = {change.first_lost, mark(!change.holds_events || before_lost || before_newest)};
        } else if (change.gap_before_newest && at.is_spared(change.first_lost)) {
            at.spared = false;
        }
    }

private:
    void note_rewrite_from(std::uint64_t index) noexcept {
        receipt.note_rewrite_from(index);
        if (place.index > index) place = {};
    }

    [[nodiscard]] static front_gap mark(bool has_gap) noexcept {
        return has_gap ? front_gap::present : front_gap::absent;
    }
};

} // namespace duraq::detail
