#pragma once

#include <duraq/core/progress.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace duraq::detail {

/// Adds up work, and tells the sink about a thousand times at most.
class progress_meter {
public:
    progress_meter() = default;
    progress_meter(progress_sink sink, std::uint64_t total)
        : sink_{std::move(sink)}, total_{std::max<std::uint64_t>(total, 1)} {}

    void add(std::uint64_t work) {
        done_ += std::min(work, total_ - done_);
        if (sink_ && done_ - told_ > total_ / 1000) sink_(told_ = done_, total_);
    }

    /// The total may have been an estimate.
    void finish() {
        if (sink_ && told_ != total_) sink_(told_ = done_ = total_, total_);
    }

private:
    progress_sink sink_;
    std::uint64_t total_ = 1;
    std::uint64_t done_ = 0;
    std::uint64_t told_ = 0;
};

/// A sink that reports the first (0) or the second (1) of a task's two passes as half of `whole`.
[[nodiscard]] inline progress_sink half_of(const progress_sink& whole, std::uint64_t pass) {
    if (!whole) return {};
    return [whole, pass](std::uint64_t done, std::uint64_t total) { whole((pass * total) + done, 2 * total); };
}

} // namespace duraq::detail
