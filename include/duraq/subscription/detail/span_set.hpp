#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The numbers from `from` up to `to`.
struct span {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
};

/// A set of numbers, as ordered spans that do not touch. A set usually has at most one span.
class span_set {
public:
    [[nodiscard]] bool empty() const noexcept { return spans_.empty(); }
    [[nodiscard]] span front() const noexcept { return spans_.front(); }
    [[nodiscard]] auto begin() const noexcept { return spans_.begin(); }
    [[nodiscard]] auto end() const noexcept { return spans_.end(); }

    void add(span added) {
        if (added.from >= added.to) return;
        const auto first = std::ranges::lower_bound(spans_, added.from, {}, &span::to);
        const auto last = std::ranges::upper_bound(spans_, added.to, {}, &span::from);
        if (first != last) added = {std::min(added.from, first->from), std::max(added.to, last[-1].to)};
        spans_.insert(spans_.erase(first, last), added);
    }

    /// If this throws, the set is unchanged.
    void remove(span removed) {
        if (removed.from >= removed.to || empty()) return;
        spans_.reserve(spans_.size() + 1);
        const auto first = std::ranges::upper_bound(spans_, removed.from, {}, &span::to);
        const auto last = std::ranges::lower_bound(spans_, removed.to, {}, &span::from);
        if (first == last) return;
        const span before{first->from, removed.from};
        const span after{removed.to, last[-1].to};
        spans_.erase(first, last);
        add(before);
        add(after);
    }

    /// The part that lies in `bounds`.
    [[nodiscard]] span_set within(span bounds) const {
        span_set part;
        for (const span one : spans_) part.add({std::max(one.from, bounds.from), std::min(one.to, bounds.to)});
        return part;
    }

private:
    std::vector<span> spans_;
};

} // namespace duraq::detail
