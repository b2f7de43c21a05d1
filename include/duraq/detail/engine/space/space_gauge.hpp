#pragma once

#include <duraq/storage/concept.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace duraq::detail {

enum class space_level : std::uint8_t {
    roomy,
    tight, ///< The last quarter is kept for queues that hold little.
    full,  ///< What is left is kept for draining.
};

/// How much more a store may take, by its quota and its disk. Changes are accepted only as far as the storage has set
/// room aside for their commit, so a disk that fills up refuses pushes, and does not fail commits.
class space_gauge {
public:
    /// Each uncommitted byte is written to the journal and to a block, and dirties index pages.
    static constexpr std::uint64_t growth = 3;
    static constexpr std::uint64_t least_margin = std::uint64_t{256} << 10U;

    explicit space_gauge(std::uint64_t quota_bytes = 0) noexcept : quota_{quota_bytes == 0 ? unlimited : quota_bytes} {}

    /// What to ask the storage for, so that twice `uncommitted` is covered. `tail_bytes` may all become blocks at once.
    [[nodiscard]] std::uint64_t wanted(std::uint64_t uncommitted, std::uint64_t tail_bytes) const noexcept {
        return margin(used_, tail_bytes) + (2 * growth * std::max<std::uint64_t>(uncommitted, 16U << 10U));
    }

    void update(const storage_space& space, std::uint64_t tail_bytes) noexcept {
        used_ = space.used_bytes;
        disk_free_ = space.free_bytes;
        const auto spare = [&](std::uint64_t room) {
            return less(std::min(less(quota_, used_), room), margin(used_, tail_bytes));
        };
        covered_ = spare(space.reserved_bytes) / growth;
        spare_ = spare(space.reserved_bytes + space.free_bytes);
    }

    [[nodiscard]] space_level level() const noexcept {
        if (covered_ < 4096) return space_level::full;
        return spare_ < used_ / 3 ? space_level::tight : space_level::roomy;
    }

    /// The uncommitted bytes that are sure to fit.
    [[nodiscard]] std::uint64_t covered() const noexcept { return covered_; }
    [[nodiscard]] std::uint64_t used() const noexcept { return used_; }
    /// Whether the disk could give this much more, as a side file may need.
    [[nodiscard]] bool disk_has(std::uint64_t bytes) const noexcept { return disk_free_ >= bytes; }
    /// What each queue may hold while space is tight: all together, half of that last quarter.
    [[nodiscard]] std::uint64_t share(std::size_t queues) const noexcept {
        return (used_ + spare_) / 8 / std::max<std::size_t>(queues, 1);
    }

private:
    static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max() / 4;

    static std::uint64_t less(std::uint64_t whole, std::uint64_t part) noexcept {
        return whole - std::min(whole, part);
    }

    /// Erasing needs room too, for copies of the index pages.
    static std::uint64_t margin(std::uint64_t used, std::uint64_t tail_bytes) noexcept {
        return least_margin + tail_bytes + (used / 64);
    }

    std::uint64_t quota_;
    std::uint64_t used_ = 0;
    std::uint64_t disk_free_ = unlimited;
    std::uint64_t covered_ = unlimited;
    std::uint64_t spare_ = unlimited;
};

} // namespace duraq::detail
