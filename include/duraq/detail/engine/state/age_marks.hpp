#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/time.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace duraq::detail {

/// How long a queue's values have been in it, to a sixteenth of its age limit. It knows only spans of time, and no
/// clock or timestamp, so a jump of the wall clock means nothing here.
class age_marks {
public:
    [[nodiscard]] static std::uint64_t slice_of(ticks limit) noexcept {
        return (static_cast<std::uint64_t>(limit) + slices - 1) / slices;
    }

    /// Makes pass() unable to fail.
    void prepare() { ends_.resize(slices + 1); }

    /// Lets time pass for the values before `end`. Returns the index before which all are over the limit.
    [[nodiscard]] std::uint64_t pass(std::uint64_t elapsed, ticks limit, std::uint64_t end) noexcept {
        progress_ += elapsed;
        const auto passed =
            static_cast<std::size_t>(std::min<std::uint64_t>(progress_ / slice_of(limit), ends_.size()));
        progress_ %= slice_of(limit);
        if (passed == 0) return 0;
        const std::uint64_t expired = ends_[ends_.size() - passed];
        for (std::size_t age = ends_.size(); --age > 0;) ends_[age] = ends_[age - std::min(age, passed)];
        ends_.front() = end;
        return expired;
    }

    /// The values from `index` on are being replaced by new ones.
    void forget_from(std::uint64_t index) noexcept {
        for (std::uint64_t& end : ends_) end = std::min(end, index);
    }

    /// The values from `first_lost` up to `newest` are dropped. The newest moves to `first_lost`, and keeps its age.
    void close_up(std::uint64_t first_lost, std::uint64_t newest) noexcept {
        for (std::uint64_t& end : ends_) end = end > newest ? first_lost + 1 : std::min(end, first_lost);
    }

    void save(std::string& out) const {
        put_varint(out, progress_);
        for (std::size_t age = 0; age <= slices; ++age) put_varint(out, ends_.empty() ? 0 : ends_[age]);
    }

    void load(byte_reader& in) {
        prepare();
        progress_ = in.varint();
        for (std::uint64_t& end : ends_) end = in.varint();
    }

private:
    static constexpr std::size_t slices = 16;

    /// The queue's end index in this slice of time, in the slice before, and so on. There is one extra element, since
    /// an end may be noted late in its slice.
    std::vector<std::uint64_t> ends_;
    /// The ticks that have passed in the present slice.
    std::uint64_t progress_ = 0;
};

namespace ageing {

using clock = std::chrono::steady_clock;
using tick_span = std::chrono::duration<ticks, std::ratio<1, ticks_per_second>>;

[[nodiscard]] inline tick_span slice_of(ticks limit) noexcept {
    return tick_span{static_cast<ticks>(age_marks::slice_of(limit))};
}

/// How often a queue is told the time. A kill forgets the time since then.
[[nodiscard]] inline tick_span step_of(ticks limit) noexcept {
    return std::clamp<tick_span>(slice_of(limit), std::chrono::milliseconds{1}, std::chrono::minutes{10});
}

} // namespace ageing

} // namespace duraq::detail
