#pragma once

#include <duraq/detail/engine/state/queue_editor.hpp>

#include <algorithm>
#include <exception>
#include <memory>
#include <vector>

namespace duraq::detail {

/// The only code that moves a queue between the states of restore_state. Guarded by the store's lock.
class staged_restores {
public:
    explicit staged_restores(store_state& state) noexcept : state_{&state} {}

    /// How many restores have been released, and are not in the journal yet.
    [[nodiscard]] std::size_t size() const noexcept { return waiting_.size(); }
    /// The bytes that all restores, released or not, will add to the journal.
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

    /// From now on the queue's handle works on a copy. If it already does, nothing changes.
    void begin(queue_record& queue) {
        DURAQ_ASSERT(!state_->is_mid_change());
        if (queue.restore.is_waiting()) apply(queue);
        if (!queue.visible().journalled) return;
        // Reserve now, so that wait() cannot fail.
        if (waiting_.capacity() <= waiting_.size() + count_) waiting_.reserve(2 * (waiting_.size() + count_ + 1));
        auto copy = std::make_shared<queue_record>();
        copy->original = &queue;
        copy->number = queue.number;
        copy->about = queue.about;
        copy->stored = queue.stored;
        copy->watched = true;
        copy->contents = queue.contents;
        copy->contents.changed = false;
        copy->state().cut_at = no_index;
        queue.restore = {std::move(copy), 0, restore_state::open};
        ++count_;
    }

    /// The copy is about to take `bytes` more.
    void count(queue_record& queue, std::size_t bytes) noexcept {
        staged_restore& restore = queue.restore;
        if (restore.state == restore_state::none) return;
        bytes_ -= restore.bytes;
        // Count only what the copy still holds, except in a group, where a rollback may bring values back.
        if (!state_->can_roll_back()) restore.bytes = std::min(restore.bytes, restore.copy->state().bytes_in_memory());
        restore.bytes += bytes;
        bytes_ += restore.bytes;
    }

    /// For commit_restore(). Says whether the restore is settled. If not, the restore waits for room.
    [[nodiscard]] bool release(queue_record& queue) noexcept {
        if (queue.restore.state == restore_state::none) return true;
        // A failure is not thrown here: the next commit tries again, and reports it.
        if (!state_->can_roll_back()) return attempt([&] { apply(queue); });
        if (!queue.restore.is_waiting()) wait(queue, restore_state::released);
        return true;
    }

    /// The queue's handle has gone. A restore that the handle has released stays.
    void abandon(queue_record& queue) noexcept {
        if (queue.restore.state == restore_state::open) end(queue);
    }

    /// Makes the queue what its copy has become. If that throws, the queue gets a gap mark, in case a kill comes before
    /// the next try.
    void apply(queue_record& queue) {
        DURAQ_ASSERT(queue.restore.state != restore_state::none && !state_->can_roll_back());
        try {
            if (!queue.state().erased) queue_editor{*state_, queue}.become(queue.restore.copy->contents);
        } catch (...) {
            wait(queue, restore_state::short_of_room);
            queue_editor{*state_, queue}.mark_loss();
            throw;
        }
        end(queue);
    }

    /// Applies as many waiting restores as it can, and returns the failure if there was one.
    std::exception_ptr apply_all() noexcept {
        std::exception_ptr failure;
        std::erase_if(waiting_, [&](const std::shared_ptr<queue_record>& queue) {
            const bool is_hopeless = failure && queue->restore.state == restore_state::short_of_room;
            try {
                if (queue->restore.is_waiting() && !is_hopeless) apply(*queue);
            } catch (...) {
                failure = std::current_exception();
            }
            return !queue->restore.is_waiting();
        });
        return failure;
    }

private:
    void wait(queue_record& queue, restore_state reason) noexcept {
        if (!queue.restore.is_waiting()) {
            DURAQ_ASSERT(waiting_.size() < waiting_.capacity());
            waiting_.push_back(queue.shared_from_this());
        }
        queue.restore.state = reason;
    }

    void end(queue_record& queue) noexcept {
        DURAQ_ASSERT(count_ != 0 && bytes_ >= queue.restore.bytes);
        --count_;
        bytes_ -= queue.restore.bytes;
        // An open group may still hold the copy.
        queue.restore.copy->original = nullptr;
        queue.restore = {};
    }

    store_state* state_;
    /// How many queues have a restore, in any state.
    std::size_t count_ = 0;
    std::size_t bytes_ = 0;
    std::vector<std::shared_ptr<queue_record>> waiting_;
};

} // namespace duraq::detail
