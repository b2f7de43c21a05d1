#pragma once

#include <duraq/failover/detail/records.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace duraq::detail::mirror {

using clock = std::chrono::steady_clock;

/// Consecutive batches, and the position after the last.
struct shipment {
    std::vector<std::shared_ptr<const batch>> batches;
    std::uint64_t position = 0;
    std::size_t bytes = 0;
};

/// The latest local batches, within a budget. Each has a position; position 1 is the state at the start.
class backlog {
public:
    explicit backlog(std::size_t budget_bytes) : budget_{budget_bytes} {}

    [[nodiscard]] std::uint64_t position() const noexcept { return position_; }
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

    /// Null stands for a change that is not known. One batch alone may exceed the budget.
    void add(std::shared_ptr<const batch> next) noexcept {
        const std::size_t size = next ? cost(*next) : 0;
        if (bytes_ + size > budget_) drop_through(position_);
        if (next && attempt([&] { entries_.push_back({std::move(next), clock::now()}); })) {
            bytes_ += size;
        } else {
            drop_through(position_);
        }
        ++position_;
    }

    /// About `limit_bytes` of the batches after `position`, or nothing if the backlog has dropped some of them.
    [[nodiscard]] std::optional<shipment> after(std::uint64_t position, std::size_t limit_bytes) const {
        if (!continues(position)) return std::nullopt;
        shipment found{{}, position};
        for (; found.position < position_ && found.bytes < limit_bytes; ++found.position)
            found.bytes += found.batches.emplace_back(following(found.position).writes)->bytes.size();
        return found;
    }

    [[nodiscard]] std::optional<clock::time_point> time_after(std::uint64_t position) const noexcept {
        if (position == position_ || !continues(position)) return std::nullopt;
        return following(position).time;
    }

    void drop_through(std::uint64_t position) noexcept {
        for (; !entries_.empty() && position_ - entries_.size() < position; entries_.pop_front())
            bytes_ -= cost(*entries_.front().writes);
    }

private:
    struct entry {
        std::shared_ptr<const batch> writes;
        clock::time_point time;
    };

    static std::size_t cost(const batch& one) noexcept { return one.bytes.capacity() + 128; }

    /// Whether the backlog holds every batch after `position`.
    [[nodiscard]] bool continues(std::uint64_t position) const noexcept {
        return position <= position_ && position + entries_.size() >= position_;
    }

    [[nodiscard]] const entry& following(std::uint64_t position) const noexcept {
        return entries_[entries_.size() - static_cast<std::size_t>(position_ - position)];
    }

    std::size_t budget_;
    std::deque<entry> entries_;
    std::size_t bytes_ = 0;
    std::uint64_t position_ = 1;
};

} // namespace duraq::detail::mirror
