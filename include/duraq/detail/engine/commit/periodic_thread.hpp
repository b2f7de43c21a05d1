#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace duraq::detail {

/// Runs a task at an interval, or sooner when woken.
class periodic_thread {
public:
    periodic_thread() = default;
    periodic_thread(const periodic_thread&) = delete;
    periodic_thread& operator=(const periodic_thread&) = delete;
    ~periodic_thread() { stop(); }

    void start(std::chrono::milliseconds interval, std::function<void()> task) {
        thread_ = std::thread{[this, interval, work = std::move(task)] {
            // From start to start, so that the task's own time does not stretch the interval.
            for (auto due = clock::now() + interval; wait_until(due);) {
                due = clock::now() + interval;
                work();
            }
        }};
    }

    void wake() noexcept { signal(woken_); }

    void stop() noexcept {
        signal(stopping_);
        if (thread_.joinable()) thread_.join();
    }

private:
    using clock = std::chrono::steady_clock;

    void signal(bool& flag) noexcept {
        {
            const std::lock_guard guard{mutex_};
            flag = true;
        }
        changed_.notify_one();
    }

    bool wait_until(clock::time_point due) {
        std::unique_lock guard{mutex_};
        changed_.wait_until(guard, due, [this] { return woken_ || stopping_; });
        woken_ = false;
        return !stopping_;
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    bool woken_ = false;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace duraq::detail
