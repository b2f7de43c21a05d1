#pragma once

#include <duraq/core/detail/assert.hpp>
#include <duraq/detail/format/gaps.hpp>
#include <duraq/subscription/detail/span_set.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace duraq::detail {

// A *place* lies before a value, or between that value and the gap mark that may precede it. So an overflow event is
// sent and acknowledged like a value.

[[nodiscard]] constexpr std::uint64_t place_before(std::uint64_t index) noexcept {
    return 2 * index;
}
[[nodiscard]] constexpr std::uint64_t place_after_mark(std::uint64_t index) noexcept {
    return (2 * index) + 1;
}
/// The index of the value that follows `place`.
[[nodiscard]] constexpr std::uint64_t index_at(std::uint64_t place) noexcept {
    return place / 2;
}

/// What one connected client has been sent of a recording, and what it has acknowledged.
class read_progress {
public:
    explicit read_progress(read_position bookmark = {}) noexcept : next_{place_of(bookmark)} {
        if (bookmark.front == front_gap::present) gap_at_ = next_;
    }

    [[nodiscard]] static std::uint64_t place_of(read_position at) noexcept {
        return at.front == front_gap::absent ? place_after_mark(at.index) : place_before(at.index);
    }

    [[nodiscard]] read_position position_of(std::uint64_t place) const noexcept {
        if (place == place_after_mark(index_at(place))) return {index_at(place), front_gap::absent};
        return {index_at(place), place == gap_at_ ? front_gap::present : front_gap::as_stored};
    }

    /// Everything before this is acknowledged.
    [[nodiscard]] read_position bookmark() const noexcept {
        const std::uint64_t place = unconfirmed_.empty() ? next_ : std::min(next_, unconfirmed_.front().from);
        // Only one position is stored, so a gap mark that lies further ahead is moved to that position.
        return gap_at_ > place ? read_position{index_at(place), front_gap::present} : position_of(place);
    }

    /// The first place that was never sent.
    [[nodiscard]] std::uint64_t next() const noexcept { return next_; }
    [[nodiscard]] std::uint64_t first_to_send() const noexcept { return due_.empty() ? next_ : due_.front().from; }

    /// The oldest span that is to be sent again.
    [[nodiscard]] std::optional<span> due() const noexcept {
        return due_.empty() ? std::nullopt : std::optional{due_.front()};
    }

    /// Unsent places before `sent` become due.
    void note_sent(span sent) {
        put_off_until(sent.from);
        unconfirmed_.add({next_, sent.to});
        due_.remove(sent);
        next_ = std::max(next_, sent.to);
        DURAQ_ASSERT(!due() || (!unconfirmed_.empty() && unconfirmed_.front().from <= due_.front().from));
    }

    /// Lets later values go first.
    void put_off_until(std::uint64_t place) {
        unconfirmed_.add({next_, place});
        due_.add({next_, place});
        next_ = std::max(next_, place);
    }

    void confirm(span arrived) {
        note_sent(arrived);
        unconfirmed_.remove(arrived);
    }

    void send_again(span doubtful) {
        for (const span part : unconfirmed_.within(doubtful)) due_.add(part);
    }

    /// Call this when the queue has dropped the values before `head`. Returns how many of them were still to be sent.
    std::uint64_t skip_to(std::uint64_t head) {
        if (first_to_send() >= place_before(head)) return 0;
        put_off_until(place_before(head));
        std::uint64_t lost = 0;
        for (const span part : due_.within({0, place_before(head)})) {
            lost += index_at(part.to) - index_at(part.from);
            confirm(part);
        }
        const std::uint64_t first = first_to_send();
        gap_at_ = place_before(index_at(first));
        unconfirmed_.add({*gap_at_, first});
        due_.add({*gap_at_, first});
        return lost;
    }

    /// A client that has been told of an earlier gap at the queue's end is told again.
    void note_gap_at(std::uint64_t end) noexcept {
        if (next_ == place_after_mark(end)) next_ = place_before(end);
    }

private:
    std::uint64_t next_;
    /// The places before next_ that are not acknowledged.
    span_set unconfirmed_;
    /// The part of unconfirmed_ that must be sent, since no message on its way has it.
    span_set due_;
    /// A gap that only this client has.
    std::optional<std::uint64_t> gap_at_;
};

} // namespace duraq::detail
