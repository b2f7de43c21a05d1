#pragma once

#include <duraq/detail/format/entry.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace duraq::detail {

struct extra_bytes {
    std::string_view payload;
    std::string_view diagnostics;
};

/// The entries of an unpacked block, by columns that a block_packer owns.
struct entry_columns {
    std::size_t count = 0;
    /// The times count from here.
    std::uint64_t start = 0;
    const std::uint64_t* times = nullptr;
    const std::uint64_t* lags = nullptr;
    /// Each is twice the status, plus the gap bit.
    const std::uint64_t* marks = nullptr;
    const std::uint64_t* words = nullptr;
    /// Null if no entry has a payload or diagnostics.
    const extra_bytes* bytes = nullptr;

    [[nodiscard]] DURAQ_ALWAYS_INLINE entry without_bytes(std::size_t index) const noexcept {
        const std::uint64_t time = start + times[index];
        return {words[index], static_cast<std::int64_t>(time), static_cast<std::int64_t>(time + lags[index]),
                static_cast<std::uint32_t>(marks[index] >> 1U), (marks[index] & 1U) != 0};
    }

    [[nodiscard]] DURAQ_ALWAYS_INLINE entry operator[](std::size_t index) const noexcept {
        entry value = without_bytes(index);
        if (bytes != nullptr) value.payload = bytes[index].payload, value.diagnostics = bytes[index].diagnostics;
        return value;
    }
};

} // namespace duraq::detail
