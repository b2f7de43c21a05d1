#pragma once

#include <duraq/engine/block.hpp>
#include <duraq/engine/checked_storage.hpp>
#include <duraq/engine/slot.hpp>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace duraq::detail {

/// A stored block, or nothing if it is damaged.
[[nodiscard]] inline std::optional<block> intact_block(const checked_storage& storage, std::string_view key,
                                                       std::string_view value) {
    try {
        byte_reader in{storage.verified(key, value)};
        return block::load(in);
    } catch (const error&) {
        return std::nullopt;
    }
}

/// Finds the block that holds a value, and keeps the stored blocks at queues' heads within their budget.
class block_reader {
public:
    block_reader(const checked_storage& storage, std::size_t cache_bytes)
        : storage_{&storage}, cache_limit_{cache_bytes} {}

    /// Appends the stored blocks that hold the values from `from` up to `to`. Needs no lock.
    void load(std::uint64_t queue_number, std::uint64_t from, std::uint64_t to, std::vector<shared_block>& out) const {
        storage_->scan(keys::block(queue_number, from + 1), keys::block(queue_number, no_index),
                       [&](std::string_view, std::string_view value) {
                           byte_reader in{value};
                           return out.emplace_back(std::make_shared<block>(block::load(in)))->end < to;
                       });
    }

    /// The first index after `index` that an intact stored block holds, or else `end`.
    [[nodiscard]] std::uint64_t next_intact(std::uint64_t queue_number, std::uint64_t index, std::uint64_t end) const {
        storage_->scan_unchecked(keys::block(queue_number, index + 1), keys::block(queue_number, end + 1),
                                 [&](std::string_view key, std::string_view value) {
                                     const auto found = intact_block(*storage_, key, value);
                                     if (!found || found->first <= index) return true;
                                     end = std::min(end, found->first);
                                     return false;
                                 });
        return end;
    }

    /// Looks in memory, then in `loaded`, then in storage. The block lives until the queue or `loaded` changes.
    const block& find(slot& queue, std::uint64_t index, std::vector<shared_block>& loaded) {
        queue_state& state = queue.state();
        if (index < state.tail.first) return find_before_tail(queue, index, loaded);
        state.settle();
        return state.tail;
    }

    /// Keeps the one of `loaded` that holds `index`, at the cost of the blocks kept longest.
    void keep(slot& queue, std::uint64_t index, std::span<const shared_block> loaded) noexcept {
        const shared_block* found = find_block(loaded, index);
        // Blocks from the first in memory on may be obsolete.
        if (found == nullptr || (*found)->end > queue.state().first_in_memory()) return;
        const std::size_t bytes = (*found)->bytes.size() + sizeof(block);
        if (!attempt([&] { kept_.push_back({queue.weak_from_this(), found->get(), bytes}); })) return;
        queue.cached = *found;
        for (kept_bytes_ += bytes; kept_bytes_ > cache_limit_ && kept_.size() > 1; kept_.pop_front()) {
            const auto owner = kept_.front().queue.lock();
            if (owner && owner->cached.get() == kept_.front().identity) owner->cached.reset();
            kept_bytes_ -= kept_.front().bytes;
        }
    }

private:
    struct kept_block {
        std::weak_ptr<slot> queue;
        const block* identity;
        std::size_t bytes;
    };

    const block& find_before_tail(const slot& queue, std::uint64_t index, std::vector<shared_block>& loaded) const {
        const queue_state& state = queue.state();
        if (index >= state.first_in_memory()) return *required(find_block(state.sealed.view(), index), queue, index);
        if (queue.cached && queue.cached->holds(index)) return *queue.cached;
        if (find_block(loaded, index) == nullptr) {
            loaded.clear();
            load(queue.number, index, index + 1, loaded);
        }
        return *required(find_block(loaded, index), queue, index);
    }

    const shared_block& required(const shared_block* found, const slot& queue, std::uint64_t index) const {
        if (found == nullptr)
            storage_->fail_damaged(fmt::format("value number {} of {} is missing", index, to_string(queue.about.key)));
        return *found;
    }

    const checked_storage* storage_;
    std::size_t cache_limit_;
    std::size_t kept_bytes_ = 0;
    std::deque<kept_block> kept_;
};

} // namespace duraq::detail
