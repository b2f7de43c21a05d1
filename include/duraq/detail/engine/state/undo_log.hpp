#pragma once

#include <duraq/detail/engine/state/queue_record.hpp>

#include <functional>

namespace duraq::detail {

/// How to take back the open savepoints' changes to queues, and to state outside the engine. Savepoints nest.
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
        copies_.emplace_back(queue.shared_from_this(), queue.contents);
        queue.saved_in = current_;
    }

    void add(std::function<void()> revert) {
        DURAQ_ASSERT(is_open());
        reverts_.push_back(std::move(revert));
    }

    void keep(const savepoint& start) noexcept {
        current_ = start.outer;
        if (is_open()) return;
        copies_.clear();
        reverts_.clear();
    }

    void roll_back(const savepoint& start) noexcept {
        for (; copies_.size() > start.copy_count; copies_.pop_back()) {
            auto& [queue, contents] = copies_.back();
            queue->contents = std::move(contents);
            queue->cached.reset();
        }
        for (; reverts_.size() > start.revert_count; reverts_.pop_back()) reverts_.back()();
        current_ = start.outer;
    }

private:
    std::uint64_t current_ = 0;
    std::uint64_t opened_ = 0;
    std::vector<std::pair<std::shared_ptr<queue_record>, queue_contents>> copies_;
    std::vector<std::function<void()>> reverts_;
};

} // namespace duraq::detail
