#pragma once

#include <duraq/detail/engine/state/queue_editor.hpp>

#include <memory>
#include <vector>

namespace duraq::detail {

/// Counts and marks the values that were refused for lack of space. Guarded by the store's lock.
class refusals {
public:
    explicit refusals(store_state& state) noexcept : state_{&state} {}

    [[nodiscard]] std::uint64_t total() const noexcept { return total_; }
    /// How many calls the present group has had refused.
    [[nodiscard]] std::size_t in_group() const noexcept { return in_group_.size(); }

    void note(const std::shared_ptr<queue_record>& queue, std::size_t values) noexcept {
        total_ += values;
        mark(*queue);
        try {
            if (state_->can_roll_back()) in_group_.push_back(queue);
        } catch (const std::bad_alloc&) {
            // A rollback could now remove the gap mark for good, so make the next start mark all queues.
            state_->log().distrust();
        }
    }

    /// A rollback has removed the gap marks of the group's refusals from number `first` on. This sets them again.
    void mark_again(std::size_t first) const noexcept {
        for (; first < in_group_.size(); ++first) mark(*in_group_[first]);
    }

    void end_group() noexcept { in_group_.clear(); }

private:
    void mark(queue_record& queue) const noexcept {
        if (!state_->is_closed()) queue_editor{*state_, queue.seen()}.mark_loss();
    }

    store_state* state_;
    std::uint64_t total_ = 0;
    std::vector<std::shared_ptr<queue_record>> in_group_;
};

} // namespace duraq::detail
