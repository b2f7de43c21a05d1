#pragma once

#include <duraq/core/status.hpp>

#include <algorithm>
#include <cstdint>

namespace duraq::detail {

/// Where a queue's unconsumed values have SemanticsChanged or StructureChanged set. If overflow drops such a value, the
/// next one must carry its bits, and a push cannot read the value that it drops.
/// One span covers them all, so a loss between two such values also sets the bits.
struct change_bits {
    static constexpr status_code mask = status::semantics_changed | status::structure_changed;

    /// 0 if no unconsumed value has these bits.
    status_code bits = 0;
    std::uint64_t first = 0;
    std::uint64_t last = 0;

    void note(std::uint64_t index, status_code code) noexcept {
        first = bits == 0 ? index : std::min(first, index);
        last = index;
        bits |= code & mask;
    }

    /// The consumer has had everything before `head`.
    void consume_before(std::uint64_t head) noexcept {
        first = std::max(first, head);
        if (first > last) *this = {};
    }

    /// What the oldest value inherits from dropped ones.
    [[nodiscard]] status_code inherited_at(std::uint64_t head) const noexcept { return first < head ? bits : 0; }

    /// The bits that the next value inherits if the values from `from` up to `to` are dropped.
    [[nodiscard]] status_code within(std::uint64_t from, std::uint64_t to) const noexcept {
        return first < to && last >= from ? bits : 0;
    }
};

} // namespace duraq::detail
