#pragma once

#include <duraq/engine/block.hpp>
#include <duraq/engine/write_batch.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace duraq::detail {

/// Divides a store's memory budget: 3/8 for tails, 3/8 for blocks being read, and 1/4 for commits.
class budget {
public:
    budget(std::size_t total_bytes, std::size_t ideal_value_bytes) noexcept
        : total_{total_bytes}, ideal_{ideal_value_bytes} {}

    /// A segment is held about four times over while it is committed: itself, its blocks, the batch and the storage's
    /// pages.
    [[nodiscard]] std::size_t segment_bytes() const noexcept { return total_ / 16; }
    [[nodiscard]] std::size_t cache_bytes() const noexcept { return total_ / 8 * 3; }
    [[nodiscard]] std::size_t chunk_bytes() const noexcept { return ideal_ - checksum_bytes; }

    /// Entry bytes in a full block: what fills one ideal value, or a half or a quarter of one if there are many queues.
    [[nodiscard]] std::size_t block_bytes(std::size_t queues) const noexcept {
        constexpr std::size_t overhead = block::header_bytes + checksum_bytes;
        constexpr std::size_t key_allowance = 32;
        const std::size_t share = total_ / 8 * 3 / std::max<std::size_t>(queues, 1);
        if (share >= ideal_) return ideal_ - overhead;
        const std::size_t part = ideal_ / (share >= ideal_ / 2 ? 2 : 4);
        return std::max(part, key_allowance + overhead + 16) - key_allowance - overhead;
    }

    /// Shortens a queue's first block by up to a half, so that queues filled in step do not all seal in one commit.
    /// Neighbours stay together, since they share the storage's index pages.
    [[nodiscard]] static std::size_t staggered(std::size_t block_bytes, std::uint64_t queue_number) noexcept {
        constexpr std::size_t neighbours = 32;
        constexpr std::size_t phases = 128;
        return block_bytes -
               (block_bytes * static_cast<std::size_t>(queue_number / neighbours % phases) / (2 * phases));
    }

    /// About the most that a snapshot of every queue takes.
    [[nodiscard]] std::uint64_t snapshot_bytes(std::size_t queues) const noexcept {
        return std::uint64_t{queues} * (block_bytes(queues) + 128);
    }

    /// Beyond this, idle queues are logged again so that the journal can be trimmed. It bounds the time to reopen.
    [[nodiscard]] std::uint64_t journal_bytes(std::size_t queues) const noexcept {
        return (2 * snapshot_bytes(queues)) + (16 * ideal_);
    }

private:
    std::size_t total_;
    std::size_t ideal_;
};

} // namespace duraq::detail
