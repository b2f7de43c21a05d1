#pragma once

#include <duraq/detail/start_thread.hpp>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace duraq::detail {

/// A thread that runs a task at an interval, and others on request.
class periodic_thread {
public:
    periodic_thread() = default;
    periodic_thread(const periodic_thread&) = delete;
    periodic_thread& operator=(const periodic_thread&) = delete;
    ~periodic_thread() { stop(); }

    struct tasks {
        std::function<void()> each_interval;
        std::function<void()> when_woken;
        /// It comes before the others, since someone is waiting for it.
        std::function<void()> urgent;
    };

    void start(std::chrono::milliseconds interval, tasks given) {
        thread_ = start_thread([this, interval, work = std::move(given)] {
            std::unique_lock guard{mutex_};
            for (auto due = clock::now() + interval;; guard.lock()) {
                changed_.wait_until(guard, due, [this] { return woken_ || wants_urgent_ || stopping_; });
                if (stopping_) return;
                const bool is_urgent = std::exchange(wants_urgent_, false);
                const bool is_woken = std::exchange(woken_, false);
                const bool is_due = clock::now() >= due;
                // From start to start, so that the task's own time does not stretch the interval.
                if (is_due) due = clock::now() + interval;
                guard.unlock();
                if (is_urgent) work.urgent();
                if (is_woken) work.when_woken();
                if (is_due) work.each_interval();
            }
        });
    }

    void wake() noexcept { signal(woken_); }
    void ask_for_urgent() noexcept { signal(wants_urgent_); }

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
    bool wants_urgent_ = false;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace duraq::detail
