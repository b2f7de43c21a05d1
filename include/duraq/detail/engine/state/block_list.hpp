#pragma once

#include <duraq/detail/format/block.hpp>

#include <span>
#include <vector>

namespace duraq::detail {

/// Sealed blocks in order. A copy costs O(1), so the cost of a savepoint does not grow with the backlog.
class block_list {
public:
    [[nodiscard]] bool empty() const noexcept { return begin_ == end_; }
    /// The bytes of the blocks' entries.
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

    [[nodiscard]] std::span<const shared_block> view() const noexcept {
        return empty() ? std::span<const shared_block>{} : std::span{*shared_}.subspan(begin_, end_ - begin_);
    }

    void push_back(shared_block added) {
        // Copies share the vector and see only their own range of it, so appending is safe at its very end.
        if (!shared_ || end_ != shared_->size() || begin_ > end_ / 2) {
            shared_ = std::make_shared<std::vector<shared_block>>(view().begin(), view().end());
            end_ -= begin_;
            begin_ = 0;
        }
        shared_->push_back(std::move(added));
        bytes_ += (*shared_)[end_++]->bytes.size();
    }

    /// Drops the blocks that end at or before `index`.
    void drop_through(std::uint64_t index) noexcept {
        for (; !empty() && (*shared_)[begin_]->end <= index; ++begin_) release(begin_);
        if (empty()) *this = {};
    }

    /// Drops the blocks that end after `index`.
    void drop_after(std::uint64_t index) noexcept {
        while (!empty() && (*shared_)[end_ - 1]->end > index) release(--end_);
        if (empty()) *this = {};
    }

private:
    void release(std::size_t position) noexcept {
        bytes_ -= (*shared_)[position]->bytes.size();
        if (shared_.use_count() == 1) (*shared_)[position].reset();
    }

    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    std::size_t bytes_ = 0;
    std::shared_ptr<std::vector<shared_block>> shared_;
};

} // namespace duraq::detail
