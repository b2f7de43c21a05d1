#pragma once

#include <duraq/detail/engine/state/queue_editor.hpp>

#include <exception>
#include <memory>
#include <vector>

namespace duraq::detail {

/// Restores that have been committed, and whose staged copies are not in the journal yet: because a group may still be
/// undone, or for lack of room. Guarded by the store's lock.
class pending_restores {
public:
    explicit pending_restores(store_state& state) noexcept : state_{&state} {}

    [[nodiscard]] std::size_t size() const noexcept { return queues_.size(); }

    /// Makes add() unable to fail.
    void prepare() {
        const std::size_t needed = queues_.size() + state_->queues().size();
        if (queues_.capacity() < needed) queues_.reserve(2 * needed);
    }

    void add(queue_record& queue) noexcept {
        if (!std::exchange(queue.release_due, true)) queues_.push_back(queue.shared_from_this());
    }

    /// Applies one, or throws. Its stored queue then shows a gap, in case a kill comes before the next try.
    void apply(queue_record& queue) {
        try {
            queue_editor{*state_, queue}.apply_staged_copy();
        } catch (...) {
            add(queue);
            queue.release_failed = true;
            queue_editor{*state_, queue}.mark_loss();
            throw;
        }
    }

    /// Applies those that it can, and returns a failure if there was one.
    std::exception_ptr apply_all() noexcept {
        std::exception_ptr failure;
        std::erase_if(queues_, [&](const std::shared_ptr<queue_record>& queue) {
            try {
                if (queue->release_due && !(failure && queue->release_failed)) apply(*queue);
            } catch (...) {
                failure = std::current_exception();
            }
            return !queue->release_due;
        });
        return failure;
    }

private:
    store_state* state_;
    std::vector<std::shared_ptr<queue_record>> queues_;
};

} // namespace duraq::detail
