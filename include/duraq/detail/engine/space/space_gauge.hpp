#pragma once

#include <duraq/storage/concept.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace duraq::detail {

enum class space_level : std::uint8_t {
    roomy,
    tight, ///< The last quarter is reserved for queues that hold little.
    full,  ///< What is left is reserved for draining.
};

/// How much more a store may take: the least of what its quota and its storage allow, less a margin for draining.
/// It does not matter here whether the storage has reserved that room, or only sees it free.
class space_gauge {
public:
    /// Each uncommitted byte is written to a side file, to the journal and to a block.
    static constexpr std::uint64_t growth = 3;
    static constexpr std::uint64_t least_margin = std::uint64_t{256} << 10U;

    /// What the store needs beside its values.
    struct overhead {
        /// Tails, which may all become blocks at once.
        std::uint64_t tail_bytes = 0;
        /// The side files, which count against the quota.
        std::uint64_t side_file_bytes = 0;
        /// The extra bytes for one page per queue, if pages are larger than the usual 4 KiB.
        std::uint64_t large_page_bytes = 0;
    };

    explicit space_gauge(std::uint64_t quota_bytes = 0) noexcept : quota_{quota_bytes == 0 ? unlimited : quota_bytes} {}

    /// What the storage should reserve for `bytes` of changes, so that a disk which fills up does not fail their
    /// commit.
    [[nodiscard]] std::uint64_t to_reserve(std::uint64_t bytes, overhead needs) const noexcept {
        const std::uint64_t allowed = std::max(less(quota_, used_ + needs.side_file_bytes), least_margin);
        return std::min(margin(needs) + (growth * bytes), allowed);
    }

    void update(const storage_space& space, overhead needs) noexcept {
        used_ = space.used_bytes;
        disk_free_ = space.free_bytes;
        const std::uint64_t room = space.reserved_bytes + space.free_bytes;
        is_within_quota_ = used_ + needs.side_file_bytes < quota_;
        whole_ = std::min(quota_, used_ + room);
        spare_ = less(whole_, used_ + margin(needs));
        covered_ = less(std::min(less(quota_, used_ + needs.side_file_bytes), room), margin(needs)) / growth;
    }

    [[nodiscard]] space_level level() const noexcept {
        if (covered_ < 4096) return space_level::full;
        return spare_ < used_ / 3 ? space_level::tight : space_level::roomy;
    }

    /// The uncommitted bytes that fit.
    [[nodiscard]] std::uint64_t covered() const noexcept { return covered_; }
    [[nodiscard]] std::uint64_t used() const noexcept { return used_; }
    /// All the space that the store can have.
    [[nodiscard]] std::uint64_t whole() const noexcept { return whole_; }
    [[nodiscard]] bool is_within_quota() const noexcept { return is_within_quota_; }
    /// Whether the disk could give this much more, as a side file may need.
    [[nodiscard]] bool disk_has(std::uint64_t bytes) const noexcept { return disk_free_ >= bytes; }

    /// What each queue may hold while space is tight: for all queues together, half of the last quarter. While much of
    /// that quarter is still free, a queue may take more, so that idle queues do not make the share small.
    [[nodiscard]] std::uint64_t share(std::size_t queues) const noexcept {
        const std::uint64_t usable = used_ + spare_;
        return std::max(usable / 8 / std::max<std::size_t>(queues, 1), less(spare_, usable / 5) / 2);
    }

private:
    static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max() / 4;

    static std::uint64_t less(std::uint64_t whole, std::uint64_t part) noexcept {
        return whole - std::min(whole, part);
    }

    /// Erasing needs room too, for copies of the index pages. The copies of two commits are in use at a time.
    [[nodiscard]] std::uint64_t margin(overhead needs) const noexcept {
        return least_margin + needs.tail_bytes + (used_ / 64) + (2 * std::min(used_, needs.large_page_bytes));
    }

    std::uint64_t quota_;
    bool is_within_quota_ = true;
    std::uint64_t used_ = 0;
    std::uint64_t whole_ = unlimited;
    std::uint64_t disk_free_ = unlimited;
    std::uint64_t covered_ = unlimited;
    std::uint64_t spare_ = unlimited;
};

} // namespace duraq::detail
