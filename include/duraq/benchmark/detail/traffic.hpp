#pragma once

#include <duraq/benchmark/detail/contender.hpp>
#include <duraq/benchmark/detail/test_data.hpp>
#include <duraq/core/detail/fmt.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace duraq::detail::bench {

/// The most values in one call of a contender.
inline constexpr std::uint64_t batch_size = 1000;

template <class Source>
concept item_source = std::same_as<Source, sample_source> || std::same_as<Source, event_source>;

/// Writes to queues, and checks that exactly what was written comes back.
template <item_source Source>
class traffic {
public:
    /// Uses `queues` queues, starting at `first`.
    traffic(const Source& source, std::uint32_t queues, std::uint32_t first = 0)
        : source_{&source}, first_{first}, queues_{queues}, heads_(queues) {}

    [[nodiscard]] std::uint64_t pushed() const noexcept { return (round_ * queues_) + next_queue_; }

    /// Gives `count` values to the queues in turn.
    void push(contender& target, std::uint64_t count) {
        for (; count > 0; count -= batch_.size()) {
            batch_.resize(std::min(count, batch_size));
            for (auto& item : batch_) {
                item = source_->at(first_ + next_queue_, round_);
                if (++next_queue_ == queues_) skip(0);
            }
            target.push(std::span{std::as_const(batch_)});
        }
    }

    /// Goes on as if `count` more values had been pushed.
    void skip(std::uint64_t count) noexcept {
        const std::uint64_t total = pushed() + count;
        round_ = total / queues_;
        next_queue_ = static_cast<std::uint32_t>(total % queues_);
    }

    /// The same values as a first push(count), but one queue after another, which is quickest for a tree.
    void push_backlog(contender& target, std::uint64_t count, std::uint64_t batches_per_sync = 100) {
        skip(count);
        std::uint64_t sent = 0;
        for (std::uint32_t queue = 0; queue < queues_; ++queue) {
            for (std::uint64_t index = 0; index < end_of(queue);) {
                batch_.resize(std::min(end_of(queue) - index, batch_size));
                for (auto& item : batch_) item = source_->at(first_ + queue, index++);
                target.push(std::span{std::as_const(batch_)});
                if (++sent % batches_per_sync == 0) target.sync();
            }
        }
        target.sync();
    }

    /// Expects each queue to have discarded all but its newest `capacity`, and to say so with the overflow flag.
    void expect_overflow(std::uint32_t capacity) {
        for (std::uint32_t queue = 0; queue < queues_; ++queue)
            heads_[queue] = end_of(queue) - std::min<std::uint64_t>(end_of(queue), capacity);
        ignored_status_ = 0x480;
    }

    /// Returns how many values came.
    std::uint64_t pop(contender& target, pop_request request) {
        if constexpr (std::same_as<Source, sample_source>) {
            batch_.clear();
            target.pop(request, batch_);
            for (const sample& found : batch_) source_->check(found, heads_[found.queue - first_]++, ignored_status_);
            return batch_.size();
        } else {
            std::uint64_t count = 0;
            target.pop(request, [&](std::uint32_t queue, std::string_view found) {
                source_->check(queue, found, heads_[queue - first_]++);
                ++count;
            });
            return count;
        }
    }

    /// Empties one queue after another, 1,000 values at a time, and syncs after every `sync_every` values.
    void drain(contender& target, std::uint64_t sync_every) {
        std::uint64_t unsynced = 0;
        for (std::uint32_t queue = 0; queue < queues_; ++queue) {
            const auto each = static_cast<std::uint32_t>(std::min(sync_every, batch_size));
            for (std::uint64_t count = each; count == each && heads_[queue] < end_of(queue);) {
                count = pop(target, {first_ + queue, 1, each});
                unsynced += count;
                if (unsynced < sync_every) continue;
                target.sync();
                unsynced = 0;
            }
            if (heads_[queue] != end_of(queue)) {
                throw std::runtime_error{fmt::format("queue {} ended at value {}, and not at {}", first_ + queue,
                                                     heads_[queue], end_of(queue))};
            }
        }
        target.sync();
    }

    void expect_empty(contender& target) {
        // Ask for the maximum: a reopened peer has forgotten its heads, and searches only as far as the request says.
        if (pop(target, {first_, queues_, 0xFFFF'FFFF}) != 0) throw std::runtime_error{"a drained queue is not empty"};
    }

private:
    [[nodiscard]] std::uint64_t end_of(std::uint32_t queue) const noexcept {
        return round_ + (queue < next_queue_ ? 1 : 0);
    }

    const Source* source_;
    std::uint32_t first_;
    std::uint32_t queues_;
    std::uint32_t next_queue_ = 0;
    std::uint64_t round_ = 0;
    std::uint32_t ignored_status_ = 0;
    std::vector<std::uint64_t> heads_;
    std::vector<typename Source::item> batch_;
};

} // namespace duraq::detail::bench
