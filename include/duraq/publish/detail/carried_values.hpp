#pragma once

#include <duraq/publish/detail/message_codec.hpp>
#include <duraq/subscription/detail/record_change.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Gathers one item's notifications into pieces, each in the format of a message.
class piece_writer {
public:
    /// How many losses there had been when the last notification was added.
    std::size_t losses_marked = 0;

    /// With `losses` above losses_marked, it marks a gap before this notification.
    void add(notification_kind kind, entry value, std::size_t losses) {
        if (std::exchange(losses_marked, losses) < losses) {
            if (kind == notification_kind::event) {
                append(notification_kind::overflow_marker, {0, value.source_time, value.server_time});
            } else {
                value.gap = true;
            }
        }
        append(kind, value);
    }

    [[nodiscard]] std::vector<std::string> take() {
        if (!open_.empty()) pieces_.push_back(std::exchange(open_, message_writer{0}).take());
        return std::move(pieces_);
    }

private:
    /// A message that takes part of a piece writes the rest again, so pieces are small.
    static constexpr std::size_t piece_bytes = 2048;

    void append(notification_kind kind, const entry& value) {
        if (!open_.empty() && open_.size() + value.payload.size() >= piece_bytes)
            pieces_.push_back(std::exchange(open_, message_writer{0}).take());
        open_.add(kind, {}, value);
    }

    std::vector<std::string> pieces_;
    message_writer open_{0};
};

/// What an item's predecessor had sent, and no client has acknowledged. It is reported before the item's queue.
/// It came from one subscription's retained messages, so their limits bound it.
class carried_values {
public:
    carried_values() = default;

    explicit carried_values(std::vector<std::string> in_order) {
        for (std::string& piece : in_order) add(static_cast<std::uint32_t>(pieces_.size()), std::move(piece));
    }

    void add(std::uint32_t number, std::string piece) { pieces_.emplace(number, std::move(piece)); }

    [[nodiscard]] bool empty() const noexcept { return pieces_.empty(); }

    /// Until `each` returns false. Says whether it took all.
    template <std::predicate<notification_kind, const entry&> Visitor>
    bool for_each(const Visitor& each) const {
        for (const auto& [number, piece] : pieces_) {
            const auto pass = [&](notification_kind kind, item_handles, const entry& one) { return each(kind, one); };
            if (!stored_message{piece}.for_each(pass)) return false;
        }
        return true;
    }

    void save(record_change& change, std::uint32_t item_id) const {
        for (const auto& [number, piece] : pieces_) change.put_carried(item_id, number, piece);
    }

    /// How much is left once the first notifications are gone.
    struct remainder {
        /// Earlier pieces are gone.
        std::uint32_t first = 0;
        /// What becomes of that piece, unless it stays whole.
        std::string rest{};
    };

    /// Stores that the first `count` are gone. Pass the result to shorten() once the change is sure.
    [[nodiscard]] remainder save_without(std::size_t count, record_change& change, std::uint32_t item_id) const {
        remainder left;
        for (auto next = pieces_.begin(); next != pieces_.end() && count != 0; ++next) {
            message_writer rest{0};
            stored_message{next->second}.for_each([&](notification_kind kind, item_handles, const entry& value) {
                count == 0 ? rest.add(kind, {}, value) : void(--count);
                return true;
            });
            left = rest.empty() ? remainder{next->first + 1} : remainder{next->first, rest.take()};
        }
        if (left.first != 0) change.erase_carried(item_id, left.first);
        if (!left.rest.empty()) change.put_carried(item_id, left.first, left.rest);
        return left;
    }

    void shorten(remainder left) noexcept {
        pieces_.erase(pieces_.begin(), pieces_.lower_bound(left.first));
        if (!left.rest.empty()) pieces_.begin()->second = std::move(left.rest);
    }

private:
    std::map<std::uint32_t, std::string> pieces_;
};

} // namespace duraq::detail
