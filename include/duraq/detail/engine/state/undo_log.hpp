#pragma once

#include <duraq/detail/engine/state/queue_record.hpp>

#include <algorithm>
#include <functional>

namespace duraq::detail {

/// How to take back the open savepoints' changes to queues, and to state outside the engine. Savepoints nest.
/// Each open one has at most one copy of a queue, and that copy shares the queue's bytes.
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
        return {std::exchange(current_, ++opened_), copies_.size(), reverts_.size()};
    }

    DURAQ_NOINLINE void save(queue_record& queue) {
        copies_.push_back({queue.shared_from_this(), queue.saved_in, queue.copy_of_contents()});
        queue.saved_in = current_;
    }

    void add(std::function<void()> revert) {
        DURAQ_ASSERT(is_open());
        reverts_.push_back(std::move(revert));
    }

    /// The outer savepoint takes over the copies of those queues that it has none of.
    void keep(const savepoint& start) noexcept {
        current_ = start.outer;
        const auto own = copies_.begin() + static_cast<std::ptrdiff_t>(start.copy_count);
        std::for_each(own, copies_.end(), [this](const copy& one) { one.queue->saved_in = current_; });
        const auto is_needless = [this](const copy& one) { return !is_open() || one.saved_in == current_; };
        copies_.erase(std::remove_if(own, copies_.end(), is_needless), copies_.end());
        if (!is_open()) reverts_.clear();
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
        for (; reverts_.size() > start.revert_count; reverts_.pop_back()) reverts_.back()();
        current_ = start.outer;
    }

private:
    struct copy {
        std::shared_ptr<queue_record> queue;
        /// The savepoint that had saved the queue before.
        std::uint64_t saved_in;
        queue_contents contents;
    };

    std::uint64_t current_ = 0;
    std::uint64_t opened_ = 0;
    std::vector<copy> copies_;
    std::vector<std::function<void()>> reverts_;
};

} // namespace duraq::detail
