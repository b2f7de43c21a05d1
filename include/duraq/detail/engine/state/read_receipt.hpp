#pragma once

#include <duraq/detail/format/block.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace duraq::detail {

/// What the latest read() returned, so that consume() removes just that, whatever happened in between.
struct read_receipt {
    std::uint64_t start = 0;
    std::size_t count = 0;
    std::size_t consumed = 0;
    /// Values from here on were replaced after the read, so the reader has not seen them.
    std::uint64_t intact_end = 0;
    /// Where in the result the overflow events were.
    std::vector<std::size_t> markers;
    /// As intact_end, for a read that is still decoding.
    std::uint64_t next_intact_end = 0;
    /// Where the read ended, so that the next one need not decode its values again.
    cursor end{};
    /// The queue's count of dropped values at the read, plus the dropped values that consume() has since passed over.
    std::uint64_t dropped = 0;

    void note_rewrite_from(std::uint64_t index) noexcept {
        intact_end = std::min(intact_end, index);
        next_intact_end = std::min(next_intact_end, index);
    }
};

} // namespace duraq::detail
