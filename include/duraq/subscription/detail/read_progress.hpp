#pragma once

#include <duraq/detail/format/gaps.hpp>
#include <duraq/subscription/detail/span_set.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace duraq::detail {

/// What one connected client has been sent of a recording, and what it has acknowledged.
///
/// It counts in *places*, two for each value: before the gap mark that may precede the value, and after that mark. So
/// an overflow event is sent and acknowledged like a value.
class read_progress {
public:
    explicit read_progress(read_position bookmark = {}) noexcept : next_{place_of(bookmark)} {
        if (bookmark.front == front_gap::present) gap_at_ = next_;
    }

    [[nodiscard]] static std::uint64_t place_of(read_position at) noexcept {
        return (2 * at.index) + (at.front == front_gap::absent ? 1 : 0);
    }

    [[nodiscard]] read_position position_of(std::uint64_t place) const noexcept {
        if (place % 2 == 1) return {place / 2, front_gap::absent};
        return {place / 2, place == gap_at_ ? front_gap::present : front_gap::as_stored};
    }

    /// Everything before this is acknowledged.
    [[nodiscard]] read_position bookmark() const noexcept {
        const std::uint64_t place = unconfirmed_.empty() ? next_ : std::min(next_, unconfirmed_.front().from);
        // Only one position is stored, so a mark that waits further on moves up to it.
        return gap_at_ > place ? read_position{place / 2, front_gap::present} : position_of(place);
    }

    /// The first place that was never sent.
    [[nodiscard]] std::uint64_t next() const noexcept { return next_; }
    [[nodiscard]] std::uint64_t first_to_send() const noexcept { return due_.empty() ? next_ : due_.front().from; }

    /// The oldest span that is to be sent again.
    [[nodiscard]] std::optional<span> due() const noexcept {
        return due_.empty() ? std::nullopt : std::optional{due_.front()};
    }

    /// Anything that this passes over is due.
    void note_sent(span sent) {
        put_off_until(sent.from);
        unconfirmed_.add({next_, sent.to});
        due_.remove(sent);
        next_ = std::max(next_, sent.to);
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

    /// The queue has dropped the values before `head`. Returns how many of those were still to be sent.
    std::uint64_t skip_to(std::uint64_t head) {
        if (first_to_send() >= 2 * head) return 0;
        put_off_until(2 * head);
        std::uint64_t lost = 0;
        for (const span part : due_.within({0, 2 * head})) {
            lost += (part.to / 2) - (part.from / 2);
            confirm(part);
        }
        const std::uint64_t first = first_to_send();
        gap_at_ = first - (first % 2);
        unconfirmed_.add({*gap_at_, first});
        due_.add({*gap_at_, first});
        return lost;
    }

    /// A client that has been told of an earlier gap at the queue's end is told again.
    void note_gap_at(std::uint64_t end) noexcept {
        if (next_ == (2 * end) + 1) next_ = 2 * end;
    }

private:
    std::uint64_t next_;
    /// Before next_, and not acknowledged.
    span_set unconfirmed_;
    /// The part of that which no message on its way has.
    span_set due_;
    /// A gap that only this client has.
    std::optional<std::uint64_t> gap_at_;
};

} // namespace duraq::detail
