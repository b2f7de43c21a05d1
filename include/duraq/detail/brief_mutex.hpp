#pragma once

#include <duraq/detail/platform/compiler.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace duraq::detail {

/// A mutex for holds of some nanoseconds. It unlocks with a plain store, where std::mutex has an atomic exchange that
/// waits for every store of the hold to reach the cache. A waiter spins briefly before it sleeps.
class brief_mutex {
public:
    void lock() noexcept {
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

private:
    bool try_lock() noexcept {
        return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
    }

    DURAQ_NOINLINE void wait() noexcept {
        for (int spins = 0; spins < 100; ++spins) {
            if (try_lock()) return;
            pause_processor();
        }
        std::unique_lock guard{sleeping_};
        ++sleepers_;
        // The request comes before the try. An unlock at that very moment may still miss it, hence the time limit.
        for (wake_wanted_.store(true); !try_lock(); wake_wanted_.store(true))
            woken_.wait_for(guard, std::chrono::milliseconds{1});
        wake_wanted_.store(--sleepers_ != 0);
    }

    /// The woken thread renews the request, so that unlocks cost nothing until it has run.
    DURAQ_NOINLINE void wake() noexcept {
        {
            const std::lock_guard guard{sleeping_};
            wake_wanted_.store(false);
        }
        woken_.notify_one();
    }

    std::atomic<bool> held_ = false;
    std::atomic<bool> wake_wanted_ = false;
    std::mutex sleeping_;
    std::condition_variable woken_;
    unsigned sleepers_ = 0;
};

} // namespace duraq::detail
