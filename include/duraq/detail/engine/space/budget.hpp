#pragma once

#include <duraq/detail/format/block_record.hpp>
#include <duraq/detail/format/write_batch.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace duraq::detail {

/// Divides a store's memory budget: 3/8 for tails, 3/8 for blocks being read, and 1/4 for commits.
class budget {
public:
    budget(std::size_t total_bytes, std::size_t ideal_value_bytes) noexcept
        : total_{total_bytes}, ideal_{ideal_value_bytes} {}

    /// A segment's bytes exist about six times: as its blocks and the next segment's, as the batch and as the storage's
    /// pages. Each block dirties a page however small it is, so smaller blocks mean shorter segments. With few queues,
    /// most of the tails' share is unused, so segments may be longer.
    [[nodiscard]] std::size_t segment_bytes(std::size_t queues) const noexcept {
        constexpr std::size_t always_allowed = std::size_t{256} << 10U;
        if (tail_share(queues) >= 8 * ideal_) return total_ / 16;
        return std::max(total_ / (blocks_per_ideal(queues) == 1 ? 32 : 64), std::min(total_ / 16, always_allowed));
    }

    [[nodiscard]] std::size_t cache_bytes() const noexcept { return total_ / 8 * 3; }
    [[nodiscard]] std::size_t chunk_bytes() const noexcept { return ideal_ - checksum_bytes; }

    /// Entry bytes in a full block: what fills one ideal value, or a half, a quarter or less of one if there are many
    /// queues.
    [[nodiscard]] std::size_t block_bytes(std::size_t queues) const noexcept {
        constexpr std::size_t key_allowance = 32;
        const std::size_t part = ideal_ / blocks_per_ideal(queues);
        if (part == ideal_) return ideal_ - overhead;
        return std::max(part, key_allowance + overhead + 16) - key_allowance - overhead;
    }

    /// For a queue of large entries, which would leave much of one ideal value unused.
    [[nodiscard]] std::size_t wide_block_bytes(std::size_t queues) const noexcept {
        constexpr std::size_t width = 4;
        return tail_share(queues) >= width * ideal_ ? (width * (ideal_ - piece_overhead)) - block_overhead
                                                    : block_bytes(queues);
    }

    /// The largest block size for a queue whose entries pack well.
    [[nodiscard]] std::size_t stretched_block_bytes(std::size_t queues) const noexcept {
        return std::max(block_bytes(queues), std::min(2 * ideal_, tail_share(queues)));
    }

    /// Blocks that packing shrinks a little are made longer. Blocks that it shrinks a lot share an ideal value.
    [[nodiscard]] static bool may_stretch(packed_share share) noexcept {
        return share >= unpacked * 3 / 8 && share < unpacked * 15 / 16;
    }

    /// The block size that nearly fills an ideal value when packed to `share` of its size, if memory allows.
    [[nodiscard]] std::size_t packed_block_bytes(std::size_t queues, packed_share share) const noexcept {
        const std::size_t most = stretched_block_bytes(queues);
        const std::size_t filling = (ideal_ - piece_overhead) * (unpacked * 31 / 32) / share;
        return may_stretch(share) && blocks_per_ideal(queues) == 1 && filling / 4 * 3 <= most ? std::min(most, filling)
                                                                                              : block_bytes(queues);
    }

    [[nodiscard]] bool is_large_entry(std::size_t bytes) const noexcept { return bytes > ideal_ / 8; }

    /// Shortens a queue's first two blocks by up to a half each, so that queues filled in step seal at an even rate.
    /// Neighbours stay together, since they share the storage's index pages.
    [[nodiscard]] static std::size_t staggered(std::size_t block_bytes, std::uint64_t queue_number) noexcept {
        constexpr std::size_t neighbours = 32;
        constexpr std::size_t phases = 128;
        return block_bytes -
               (block_bytes * static_cast<std::size_t>(queue_number / neighbours % phases) / (2 * phases));
    }

    /// About the most that a snapshot of every queue takes, if up to `wide` and `stretched` of them have such blocks.
    [[nodiscard]] std::uint64_t snapshot_bytes(std::size_t queues, std::size_t wide,
                                               std::size_t stretched) const noexcept {
        const std::size_t usual = block_bytes(queues);
        return (std::uint64_t{queues} * (usual + 128)) +
               (std::uint64_t{std::min(wide, queues)} * (wide_block_bytes(queues) - usual)) +
               (std::uint64_t{std::min(stretched, queues)} * (stretched_block_bytes(queues) - usual));
    }

    /// From this many bytes of changes, a commit is quicker than a sync of the log: snapshots replace the segment, so
    /// the values are written once and not twice.
    [[nodiscard]] static std::uint64_t bulk_bytes(std::uint64_t snapshots) noexcept {
        return std::max<std::uint64_t>(2 * snapshots, std::uint64_t{2} << 20U);
    }

    /// Beyond this size, idle queues get new snapshots so that the journal can be trimmed. That bounds reopening.
    [[nodiscard]] std::uint64_t journal_bytes(std::uint64_t snapshots) const noexcept {
        return (2 * snapshots) + (16 * ideal_);
    }

private:
    static constexpr std::size_t piece_overhead = parcel_piece::header_bytes + checksum_bytes;
    /// What a block usually takes in its parcel beside its entries.
    static constexpr std::size_t block_overhead = 32;
    static constexpr std::size_t overhead = piece_overhead + block_overhead;

    [[nodiscard]] std::size_t tail_share(std::size_t queues) const noexcept {
        return total_ / 8 * 3 / std::max<std::size_t>(queues, 1);
    }

    [[nodiscard]] std::size_t blocks_per_ideal(std::size_t queues) const noexcept {
        constexpr std::size_t small_block = 1024;
        std::size_t parts = 1;
        while (tail_share(queues) < ideal_ / parts && (parts < 4 || ideal_ / parts > small_block)) parts *= 2;
        return parts;
    }

    std::size_t total_;
    std::size_t ideal_;
};

} // namespace duraq::detail
