#pragma once

#include <duraq/core/detail/platform/compiler.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace duraq::detail {

/// A mutex for holds of some nanoseconds. It unlocks with a plain store, where std::mutex has an atomic exchange that
/// waits for every store of the hold to reach the cache. A waiter spins briefly before it sleeps.
class brief_mutex {
public:
    DURAQ_ALWAYS_INLINE void lock() noexcept {
        if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
            wait();
        }
    }

    DURAQ_ALWAYS_INLINE void unlock() noexcept {
        held_.store(false, std::memory_order_release);
        if (wake_wanted_.load(std::memory_order_relaxed)) [[unlikely]] {
            wake();
        }
    }

    [[nodiscard]] DURAQ_ALWAYS_INLINE bool try_lock() noexcept {
        return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
    }

private:
    /// Whether threads are passing the lock back and forth, which moves all that it guards between their caches.
    bool is_fought_over() noexcept {
        constexpr std::chrono::microseconds soon{3};
        constexpr unsigned long_streak = 16;
        const auto now = std::chrono::steady_clock::now();
        const bool goes_on = now - latest_wait_.exchange(now, std::memory_order_relaxed) < soon;
        const unsigned streak = goes_on ? streak_.load(std::memory_order_relaxed) + 1 : 0;
        streak_.store(streak % long_streak, std::memory_order_relaxed);
        return streak == long_streak;
    }

    DURAQ_NOINLINE void wait() noexcept {
        // A sleep gives each thread a long turn with the lock, so all of them get more done.
        if (is_fought_over()) std::this_thread::sleep_for(std::chrono::microseconds{200});
        for (int spins = 0; spins < 100; ++spins) {
            if (try_lock()) return;
            pause_processor();
        }
        std::unique_lock guard{sleeping_};
        ++sleepers_;
        // Ask to be woken before each try. An unlock at that moment may miss the request, so the wait is limited.
        for (wake_wanted_.store(true); !try_lock(); wake_wanted_.store(true))
            woken_.wait_for(guard, std::chrono::milliseconds{1});
        wake_wanted_.store(--sleepers_ != 0);
    }

    /// Clears the request, so later unlocks cost nothing until the woken thread has run and asked again.
    DURAQ_NOINLINE void wake() noexcept {
        {
            const std::lock_guard guard{sleeping_};
            wake_wanted_.store(false);
        }
        woken_.notify_one();
    }

    std::atomic<bool> held_ = false;
    std::atomic<bool> wake_wanted_ = false;
    std::atomic<std::chrono::steady_clock::time_point> latest_wait_;
    std::atomic<unsigned> streak_ = 0;
    std::mutex sleeping_;
    std::condition_variable woken_;
    unsigned sleepers_ = 0;
};

} // namespace duraq::detail
