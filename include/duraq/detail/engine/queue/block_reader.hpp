#pragma once

#include <duraq/detail/engine/state/store_state.hpp>
#include <duraq/detail/queue_view.hpp>
#include <duraq/detail/stored/stored_blocks.hpp>

#include <deque>

namespace duraq::detail {

/// The stored blocks that one call has read, in order.
struct loaded_blocks {
    std::vector<shared_block> blocks;
    /// Blocks that the call reads whole, and that therefore stay packed as columns.
    std::vector<shared_block> packed;
    /// store_state::cuts() before the blocks were read. After another cut they may be obsolete.
    std::uint64_t cuts = 0;
};

/// Says when a read has enough blocks for its limit in bytes. It never counts too much, so it stops no read early.
class block_allowance {
public:
    explicit block_allowance(std::size_t bytes = SIZE_MAX) noexcept : left_{bytes} {}

    /// Counts a block that is read from the index `from` on, and says whether more are needed.
    bool take(const block& taken, std::uint64_t from) noexcept {
        constexpr std::uint64_t most_header_bytes = 48;
        if (left_ == SIZE_MAX || taken.first < from) return true;
        const std::uint64_t count = taken.end - taken.first;
        const std::uint64_t plain = taken.unpacked_bytes != 0 ? taken.unpacked_bytes : taken.bytes.size();
        const std::uint64_t bytes =
            std::max(count * least_value_bytes, plain - std::min(plain, count * most_header_bytes));
        left_ -= static_cast<std::size_t>(std::min<std::uint64_t>(bytes, left_));
        return left_ != 0;
    }

private:
    std::size_t left_;
};

/// Finds the block that holds a value. Caches the stored blocks that are being read, within the memory budget.
class block_reader {
public:
    block_reader(store_state& state, const checked_storage& storage) : state_{&state}, storage_{&storage} {}

    /// Adds the stored blocks of the values from `from` up to `to` to `loaded`. It lets go of the store's lock, so the
    /// queue may change and the store may close. Failures are ignored: find() meets them again and reports them.
    void preload(const queue_record& queue, std::uint64_t from, std::uint64_t to, loaded_blocks& loaded,
                 bool for_view = false, std::size_t most_bytes = SIZE_MAX) const {
        to = std::min(to, queue.state().first_in_memory());
        if (queue.cached && queue.cached->holds(from)) from = queue.cached->end;
        drop_obsolete(loaded);
        if (from >= to || find_block(loaded.blocks, from) != nullptr) return;
        state_->unlocked(
            [&, number = queue.number] { attempt([&] { load(number, from, to, loaded, for_view, most_bytes); }); });
    }

    /// For a value before the tail. Looks in memory, then in `loaded`, and only then reads storage under the lock.
    [[nodiscard]] shared_block find(const queue_record& queue, std::uint64_t index, loaded_blocks& loaded) const {
        DURAQ_ASSERT(index < queue.state().tail.first);
        drop_obsolete(loaded);
        const shared_block* found = find_in_memory(queue, index);
        if (found == nullptr && index < queue.state().first_in_memory()) {
            if (find_block(loaded.blocks, index) == nullptr) {
                loaded.blocks.clear();
                load(queue.number, index, index + 1, loaded);
            }
            found = find_block(loaded.blocks, index);
        }
        if (found == nullptr)
            storage_->fail_damaged(fmt::format("value number {} of {} is missing", index, to_string(queue.about.key)));
        return *found;
    }

    /// As find(), but the block may be packed if the view reads all of it, up to `to`.
    [[nodiscard]] shared_block find_for_view(const queue_record& queue, std::uint64_t index, std::uint64_t to,
                                             loaded_blocks& loaded) const {
        drop_obsolete(loaded);
        const shared_block* packed = find_block(loaded.packed, index);
        const bool fits = packed != nullptr && (*packed)->first == index &&
                          (*packed)->end <= std::min(to, queue.state().first_in_memory());
        return fits ? *packed : find(queue, index, loaded);
    }

    [[nodiscard]] static const shared_block* find_in_memory(const queue_record& queue, std::uint64_t index) noexcept {
        if (index >= queue.state().first_in_memory()) return find_block(queue.state().sealed.view(), index);
        return queue.cached && queue.cached->holds(index) ? &queue.cached : nullptr;
    }

    /// The first index after `index` that an intact stored block holds, or else `end`.
    [[nodiscard]] std::uint64_t next_intact(std::uint64_t queue_number, std::uint64_t index, std::uint64_t end) const {
        stored_blocks{*storage_, queue_number, stored_blocks::on_damage::skip}.scan(index, [&](const block& found) {
            if (found.first > index) end = std::min(end, found.first);
            return found.first <= index;
        });
        return end;
    }

    /// The index that lies about `bytes` after the queue's head. Lets go of the store's lock, as preload() does.
    [[nodiscard]] std::uint64_t index_after_bytes(const queue_record& queue, std::uint64_t bytes) const {
        std::uint64_t index = queue.state().head;
        // The values of one block or parcel are taken to be alike.
        const auto pass = [&](std::uint64_t end, std::uint64_t size) {
            if (end > index && size != 0) index += (end - index) * std::min(bytes, size) / size;
            bytes -= std::min(bytes, size);
            return bytes != 0;
        };
        if (index < queue.state().first_in_memory()) {
            state_->unlocked([&, counter = block_counter{*storage_, queue.number}] {
                counter.scan_after(
                    index, [&](std::uint64_t end, std::string_view parcel) { return pass(end, parcel.size()); });
            });
            return index;
        }
        for (const shared_block& sealed : queue.state().sealed.view()) pass(sealed->end, sealed->bytes.size());
        pass(queue.state().end(), queue.state().tail.bytes.size());
        return index;
    }

    /// Caches the block in `loaded` that holds `index`, and evicts the blocks that have been cached longest.
    void cache_block_of(std::uint64_t index, queue_record& queue, loaded_blocks& loaded) noexcept {
        drop_obsolete(loaded);
        const shared_block* found = find_block(loaded.blocks, index);
        // A stored block that overlaps the values in memory may be obsolete.
        if (found == nullptr || (*found)->end > queue.state().first_in_memory()) return;
        const std::size_t bytes = (*found)->bytes.size() + sizeof(block);
        try {
            cache_.push_back({queue.weak_from_this(), found->get(), bytes});
        } catch (const std::bad_alloc&) {
            return;
        }
        queue.cached = *found;
        for (cached_bytes_ += bytes; cached_bytes_ > state_->limits().cache_bytes() && cache_.size() > 1;
             cache_.pop_front()) {
            const auto owner = cache_.front().queue.lock();
            if (owner && owner->cached.get() == cache_.front().identity) owner->cached.reset();
            cached_bytes_ -= cache_.front().bytes;
        }
    }

private:
    struct cached_block {
        std::weak_ptr<queue_record> queue;
        const block* identity;
        std::size_t bytes;
    };

    void drop_obsolete(loaded_blocks& loaded) const noexcept {
        if (loaded.cuts != state_->cuts()) loaded = {{}, {}, state_->cuts()};
    }

    void load(std::uint64_t queue_number, std::uint64_t from, std::uint64_t to, loaded_blocks& into,
              bool for_view = false, std::size_t most_bytes = SIZE_MAX) const {
        block_allowance room{most_bytes};
        stored_blocks{*storage_, queue_number, stored_blocks::on_damage::fail, for_view ? to : 0}.scan(
            from, [&](block& found) {
                auto& list = found.unpacked_bytes != 0 ? into.packed : into.blocks;
                const block& added = *list.emplace_back(std::make_shared<block>(std::move(found)));
                return added.end < to && room.take(added, from);
            });
    }

    store_state* state_;
    const checked_storage* storage_;
    std::size_t cached_bytes_ = 0;
    std::deque<cached_block> cache_;
};

} // namespace duraq::detail
