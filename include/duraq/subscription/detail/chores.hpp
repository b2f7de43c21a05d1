#pragma once

#include <duraq/core/time.hpp>

#include <cstddef>
#include <functional>
#include <list>
#include <utility>

namespace duraq::detail {

/// Work on many items. It is done in short slices, so that it does not hold up the server's loop.
class chores {
public:
    /// Deals with one item, and says whether more are left. It must not throw.
    using step = std::function<bool()>;

    /// Up to this many items are quick enough to be dealt with at once.
    static constexpr std::size_t few_items = 500;

    void add(step work) { steps_.push_back(std::move(work)); }

    /// Takes over steps that were prepared earlier. Unlike add(), this cannot fail.
    void take(chores& prepared) noexcept { steps_.splice(steps_.end(), prepared.steps_); }

    [[nodiscard]] bool empty() const noexcept { return steps_.empty(); }

    /// Runs steps for one slice of time.
    void work(const std::function<ticks()>& steady_clock) {
        if (empty()) return;
        const ticks end = steady_clock() + (5 * ticks_per_millisecond);
        while (!empty() && steady_clock() < end) next_step();
    }

    void finish() {
        while (!empty()) next_step();
    }

private:
    void next_step() {
        if (!steps_.front()()) steps_.pop_front();
    }

    std::list<step> steps_;
};

} // namespace duraq::detail
