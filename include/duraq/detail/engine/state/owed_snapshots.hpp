#pragma once

#include <duraq/detail/engine/state/queue_record.hpp>
#include <duraq/detail/format/operations.hpp>

namespace duraq::detail {

/// The snapshots that the commit under way adds to the journal. Taking thousands at once would hold the store's lock
/// for milliseconds. So the commit takes a few at a time, and a change to a queue first takes that queue's snapshot.
class owed_snapshots {
public:
    /// `writer` continues the commit's segment.
    void demand(std::vector<queue_record*> queues, operation_writer writer) noexcept {
        DURAQ_ASSERT(next_ == queues_.size() && taken_.empty());
        queues_ = std::move(queues);
        next_ = 0;
        writer_ = writer;
        for (queue_record* queue : queues_) queue->owes_snapshot = true;
    }

    DURAQ_NOINLINE void take(queue_record& queue) {
        body_.clear();
        queue.state().save_snapshot(body_);
        taken_.reserve(taken_.size() + max_operation_header_bytes + body_.size());
        writer_.append(taken_, opcode::snapshot, queue.number, body_);
        queue.owes_snapshot = false;
    }

    /// Fills the empty `piece` with the next operations. It stays empty once there are no more.
    void next_piece(std::string& piece) {
        constexpr std::size_t piece_bytes = std::size_t{32} << 10U;
        for (; next_ < queues_.size() && taken_.size() < piece_bytes; ++next_) {
            if (queues_[next_]->owes_snapshot) take(*queues_[next_]);
        }
        piece.swap(taken_);
    }

private:
    std::vector<queue_record*> queues_;
    std::size_t next_ = 0;
    operation_writer writer_;
    std::string body_;
    std::string taken_;
};

} // namespace duraq::detail
