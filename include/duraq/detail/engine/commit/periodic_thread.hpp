#pragma once

#include <duraq/detail/start_thread.hpp>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace duraq::detail {

/// Runs a task at an interval, or sooner when woken, and an extra task on request.
class periodic_thread {
public:
    periodic_thread() = default;
    periodic_thread(const periodic_thread&) = delete;
    periodic_thread& operator=(const periodic_thread&) = delete;
    ~periodic_thread() { stop(); }

    void start(std::chrono::milliseconds interval, std::function<void()> task, std::function<void()> extra) {
        thread_ = start_thread([this, interval, work = std::move(task), extra_work = std::move(extra)] {
            std::unique_lock guard{mutex_};
            for (auto due = clock::now() + interval;; guard.lock()) {
                changed_.wait_until(guard, due, [this] { return woken_ || wants_extra_ || stopping_; });
                if (stopping_) return;
                // The extra task comes first, since someone is waiting for it.
                const bool does_extra = std::exchange(wants_extra_, false);
                const bool is_due = std::exchange(woken_, false) || clock::now() >= due;
                // From start to start, so that the task's own time does not stretch the interval.
                if (is_due) due = clock::now() + interval;
                guard.unlock();
                if (does_extra) extra_work();
                if (is_due) work();
            }
        });
    }

    void wake() noexcept { signal(woken_); }
    void ask_for_extra() noexcept { signal(wants_extra_); }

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

    std::mutex mutex_;
    std::condition_variable changed_;
    bool woken_ = false;
    bool wants_extra_ = false;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace duraq::detail
