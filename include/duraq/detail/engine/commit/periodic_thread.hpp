#pragma once

#include <duraq/core/detail/start_thread.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace duraq::detail {

/// A thread that runs each of two tasks at its own interval, and sooner on request.
class periodic_thread {
public:
    struct task {
        std::chrono::milliseconds interval{};
        std::function<void()> run;
    };

    periodic_thread() = default;
    periodic_thread(const periodic_thread&) = delete;
    periodic_thread& operator=(const periodic_thread&) = delete;
    ~periodic_thread() { stop(); }

    /// `sync` comes first, since someone may be waiting for it.
    void start(task sync, task upkeep) {
        thread_ = start_thread([this, sync = std::move(sync), upkeep = std::move(upkeep)] {
            auto sync_due = clock::now() + sync.interval;
            auto upkeep_due = clock::now() + upkeep.interval;
            for (std::unique_lock guard{mutex_};; guard.lock()) {
                changed_.wait_until(guard, std::min(sync_due, upkeep_due),
                                    [this] { return wants_sync_ || wants_upkeep_ || stopping_; });
                if (stopping_) return;
                const bool syncs = take_turn(wants_sync_, sync_due, sync.interval);
                const bool keeps_up = take_turn(wants_upkeep_, upkeep_due, upkeep.interval);
                guard.unlock();
                if (syncs) sync.run();
                if (keeps_up) upkeep.run();
            }
        });
    }

    void ask_for_sync() noexcept { signal(wants_sync_); }
    void ask_for_upkeep() noexcept { signal(wants_upkeep_); }

    void stop() noexcept {
        signal(stopping_);
        if (thread_.joinable()) thread_.join();
    }

private:
    using clock = std::chrono::steady_clock;

    /// An interval counts from start to start, so that the task's own time does not stretch it.
    static bool take_turn(bool& wanted, clock::time_point& due, std::chrono::milliseconds interval) noexcept {
        if (!wanted && clock::now() < due) return false;
        wanted = false;
        due = clock::now() + interval;
        return true;
    }

    void signal(bool& flag) noexcept {
        {
            const std::lock_guard guard{mutex_};
            flag = true;
        }
        changed_.notify_one();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    bool wants_sync_ = false;
    bool wants_upkeep_ = false;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace duraq::detail
