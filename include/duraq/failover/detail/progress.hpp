#pragma once

#include <duraq/failover/detail/backlog.hpp>
#include <duraq/failover/mirror_options.hpp>
#include <duraq/storage/confirmations.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace duraq::detail::mirror {

/// Shared by the store's threads and the mirror's thread: the batches to ship, and who waits for their confirmation.
class progress final : public storage_confirmations {
public:
    progress(std::string shared_name, mirror_options chosen)
        : options{std::move(chosen)}, name_{std::move(shared_name)}, backlog_{options.backlog_budget_bytes} {}

    const mirror_options options;

    // The store's side.

    void start(const role& own) noexcept {
        status_.epoch = own.claim.epoch;
        promoting_ = own.promoting;
    }

    void add(std::shared_ptr<const batch> committed) noexcept {
        const change guard{*this};
        if (is_level()) behind_since_ = clock::now();
        backlog_.add(std::move(committed));
    }

    void require_unfenced() const {
        if (fenced_) fail(errc::fenced, "{}", status().last_error);
    }

    [[nodiscard]] mirror_status status() const {
        const std::lock_guard guard{mutex_};
        mirror_status result = status_;
        if (promoting_ && result.state == mirror_state::catching_up) result.state = mirror_state::promoting;
        result.position = backlog_.position();
        result.backlog_bytes = backlog_.bytes();
        if (!is_level()) result.lag = clock::now() - behind_since_;
        return result;
    }

    [[nodiscard]] std::optional<mirror_status> mirror() const override { return status(); }
    [[nodiscard]] bool delays_sync() const noexcept override { return options.sync_waits || promoting_ || fenced_; }

    void when_confirmed(std::function<void()> done) override {
        constexpr std::size_t most_waiters = 64;
        std::unique_lock guard{mutex_};
        if (fenced_) return;
        if (is_level()) return guard.unlock(), done();
        if (waiters_.size() == most_waiters) waiters_.pop_back();
        waiters_.push_back({backlog_.position(), std::move(done)});
    }

    void await_confirmation() override {
        std::unique_lock guard{mutex_};
        if (is_held()) fail(errc::invalid_state, "nothing can be synced to '{}' until a restore succeeds", name_);
        const std::uint64_t wanted = backlog_.position();
        changed_.wait_for(guard, options.timeout, [&] { return fenced_ || status_.confirmed_position >= wanted; });
        if (fenced_) fail(errc::fenced, "{}", status_.last_error);
        if (status_.confirmed_position >= wanted) return;
        fail(errc::not_synced, "the changes are on the local disk, but '{}' has not confirmed them in {} ms: {}", name_,
             options.timeout.count(), failing_ ? status_.last_error : "the mirror is behind");
    }

    void expect_opening_step() noexcept override {
        const change guard{*this};
        ++open_steps_;
    }

    void end_opening_step() noexcept override {
        const change guard{*this};
        if (--open_steps_ == 0) promoted_at_ = backlog_.position();
    }

    /// Gives the mirror one more try, and some time, to ship what is left.
    void stop() noexcept {
        std::unique_lock guard{mutex_};
        const auto is_done = [&] { return is_held() || fenced_ || is_level(); };
        closing_ = true;
        changed_.notify_all();
        changed_.wait_for(guard, options.timeout, [&] { return is_done() || stopping_; });
        const bool is_behind = !is_done();
        stopping_ = true;
        guard.unlock();
        changed_.notify_all();
        if (is_behind)
            write_log(options.log, log_level::warning, "'{}' lacks the latest commits until the next start", name_);
    }

    // The mirror's side.

    [[nodiscard]] bool stopping() const noexcept { return stopping_; }

    [[nodiscard]] std::uint64_t position() const {
        const std::lock_guard guard{mutex_};
        return backlog_.position();
    }

    /// False if the mirror is to stop instead.
    [[nodiscard]] bool await_turn() {
        std::unique_lock guard{mutex_};
        changed_.wait(guard, [this] { return stopping_ || !is_held(); });
        return !stopping_;
    }

    /// The batches after `position`, or nothing if some have been dropped. Frees the batches up to `position`.
    [[nodiscard]] std::optional<shipment> after(std::uint64_t position, std::chrono::milliseconds patience = {}) {
        constexpr std::size_t shipment_bytes = std::size_t{1} << 20U;
        std::unique_lock guard{mutex_};
        backlog_.drop_through(position);
        if (patience.count() != 0)
            changed_.wait_for(guard, patience, [&] { return stopping_ || backlog_.position() != position; });
        return backlog_.after(position, shipment_bytes);
    }

    /// Whether confirming `position` ends a promotion, which the local storage must record first.
    [[nodiscard]] bool ends_promotion(std::uint64_t position) const {
        const std::lock_guard guard{mutex_};
        return promoting_ && position >= promoted_at_;
    }

    /// The copy is whole at `position`.
    void confirm(std::uint64_t position) {
        std::unique_lock guard{mutex_};
        if (promoting_ && position < promoted_at_) return;
        const bool was_level = is_level();
        promoting_ = false;
        status_.confirmed_position = position;
        status_.state = mirror_state::following;
        behind_since_ = backlog_.time_after(position).value_or(was_level ? clock::now() : behind_since_);
        backlog_.drop_through(position);
        const bool works_again = is_level() && std::exchange(failing_, false);
        std::function<void()> latest;
        for (; !waiters_.empty() && waiters_.front().position <= position; waiters_.pop_front())
            latest = std::move(waiters_.front().done);
        guard.unlock();
        changed_.notify_all();
        if (latest) latest();
        if (works_again) write_log(options.log, log_level::warning, "the mirror on '{}' has caught up", name_);
    }

    void begin_catch_up(std::uint64_t still_confirmed) noexcept {
        const change guard{*this};
        if (is_level()) behind_since_ = clock::now();
        status_.confirmed_position = std::min(status_.confirmed_position, still_confirmed);
        status_.state = mirror_state::catching_up;
    }

    void count_shipped(std::size_t bytes) noexcept {
        const std::lock_guard guard{mutex_};
        status_.shipped_bytes += bytes;
    }

    /// A series of equal failures is logged once.
    void note_failure(const char* cause) noexcept {
        bool is_new_failure = false;
        {
            const change guard{*this};
            is_new_failure = !std::exchange(failing_, true) || status_.last_error != cause;
            attempt([&] { status_.last_error = printable(cause); });
            status_.state = mirror_state::disconnected;
        }
        if (is_new_failure)
            write_log(options.log, log_level::error, "the mirror failed, and will try again: {}", cause);
    }

    /// Waits between two tries. Closing cuts the wait short, and allows one last try.
    void pause(std::chrono::milliseconds duration) {
        std::unique_lock guard{mutex_};
        if (had_last_try_) stopping_ = true;
        changed_.notify_all();
        had_last_try_ = changed_.wait_for(guard, duration, [this] { return closing_; });
    }

    void note_fenced(const char* cause) noexcept {
        {
            const change guard{*this};
            attempt([&] { status_.last_error = cause; });
            status_.state = mirror_state::fenced;
            fenced_ = true;
        }
        write_log(options.log, log_level::error, "{}", cause);
        if (options.on_fenced) attempt(options.on_fenced);
    }

private:
    struct waiter {
        std::uint64_t position;
        std::function<void()> done;
    };

    /// Holds the lock, and then wakes whoever waits.
    struct change { // NOLINT(*-special-member-functions): a local guard
        explicit change(progress& of) : owner{&of} { owner->mutex_.lock(); }
        ~change() {
            owner->mutex_.unlock();
            owner->changed_.notify_all();
        }

        progress* owner;
    };

    [[nodiscard]] bool is_held() const noexcept { return promoting_ && open_steps_ > 0; }
    [[nodiscard]] bool is_level() const noexcept { return status_.confirmed_position == backlog_.position(); }

    std::string name_;
    mutable std::mutex mutex_;
    std::condition_variable changed_;
    backlog backlog_;
    mirror_status status_;
    clock::time_point behind_since_ = clock::now();
    std::deque<waiter> waiters_;
    int open_steps_ = 1;
    std::uint64_t promoted_at_ = 0;
    bool failing_ = false;
    bool closing_ = false;
    bool had_last_try_ = false;
    // Written under the lock.
    std::atomic<bool> promoting_ = false;
    std::atomic<bool> fenced_ = false;
    std::atomic<bool> stopping_ = false;
};

} // namespace duraq::detail::mirror
