#pragma once

#include <duraq/detail/engine/state/queue_record.hpp>

#include <algorithm>
#include <functional>

namespace duraq::detail {

/// How to take back the open savepoints' changes to queues, and to state outside the engine. Savepoints nest. Each open
/// savepoint has at most one copy of a queue, and that copy shares the queue's bytes. A scan cycle appends to thousands
/// of queues in one group. So the outermost savepoint saves only a mark for plain appends, and copies the queue when
/// another change follows. A queue's mark is thus older than all its copies.
class undo_log {
public:
    struct savepoint {
        std::uint64_t outer;
        std::size_t copy_count;
        std::size_t revert_count;
    };

    [[nodiscard]] bool is_open() const noexcept { return current_ != 0; }
    [[nodiscard]] bool must_save(const queue_record& queue) const noexcept {
        return is_open() && queue.saved_in != current_;
    }

    [[nodiscard]] savepoint open() noexcept {
        if (!is_open()) {
            marked_ = ++opened_;
            outermost_ = opened_ + 1;
        }
        return {std::exchange(current_, ++opened_), copies_.size(), reverts_.size()};
    }

    DURAQ_NOINLINE void save(queue_record& queue) {
        copies_.emplace_back(queue);
        queue.saved_in = current_;
    }

    /// The queue must not be erased.
    DURAQ_NOINLINE void save_for_append(queue_record& queue) {
        // Only the catalog's queues are sure to outlive the savepoint.
        if (current_ != outermost_ || !queue.journalled) return save(queue);
        if (queue.saved_in == marked_) return;
        marks_.emplace_back(queue);
        queue.saved_in = marked_;
    }

    void add(std::function<void()> revert) {
        DURAQ_ASSERT(is_open());
        reverts_.push_back(std::move(revert));
    }

    /// Ends a savepoint without an undo. The outer savepoint takes over the copies of the queues that it has not saved.
    void keep(const savepoint& start) noexcept {
        current_ = start.outer;
        if (!is_open()) {
            copies_.clear();
            marks_.clear();
            reverts_.clear();
            return;
        }
        const auto own = copies_.begin() + static_cast<std::ptrdiff_t>(start.copy_count);
        std::for_each(own, copies_.end(), [this](const copy& one) { one.queue->saved_in = current_; });
        const auto is_needless = [this](const copy& one) { return one.saved_in == current_; };
        copies_.erase(std::remove_if(own, copies_.end(), is_needless), copies_.end());
    }

    /// `restored` gets each queue that has its contents back.
    template <std::invocable<queue_record&> Restored>
    void roll_back(const savepoint& start, const Restored& restored) noexcept {
        for (; copies_.size() > start.copy_count; copies_.pop_back()) {
            auto& [queue, saved_in, contents] = copies_.back();
            queue->contents = std::move(contents);
            queue->saved_in = saved_in;
            restored(*queue);
        }
        for (; start.outer == 0 && !marks_.empty(); marks_.pop_back()) {
            marks_.back().queue->take_back(marks_.back().before);
            restored(*marks_.back().queue);
        }
        for (; reverts_.size() > start.revert_count; reverts_.pop_back()) reverts_.back()();
        current_ = start.outer;
    }

private:
    struct copy {
        explicit copy(queue_record& saved)
            : queue{saved.shared_from_this()}, saved_in{saved.saved_in}, contents{saved.contents} {}

        std::shared_ptr<queue_record> queue;
        /// The savepoint that had saved the queue before.
        std::uint64_t saved_in;
        queue_contents contents;
    };

    struct mark {
        explicit mark(queue_record& marked) noexcept : queue{&marked}, before{marked.state().mark()} {}

        queue_record* queue;
        append_mark before;
    };

    std::uint64_t current_ = 0;
    std::uint64_t opened_ = 0;
    std::uint64_t outermost_ = 0;
    /// The `saved_in` of a queue that has only a mark. No savepoint has this number.
    std::uint64_t marked_ = 0;
    std::vector<mark> marks_;
    std::vector<copy> copies_;
    std::vector<std::function<void()>> reverts_;
};

} // namespace duraq::detail
