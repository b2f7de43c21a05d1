#pragma once

#include <duraq/core/statistics.hpp>
#include <duraq/detail/engine/journal/journal.hpp>
#include <duraq/detail/engine/space/refusals.hpp>
#include <duraq/detail/stored/live_status.hpp>

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <utility>

namespace duraq::detail {

/// Counts syncs, commits and failures, for the host and for commands in other processes. Guarded by the store's lock.
class write_history {
public:
    write_history(const journal& log, const refusals& refused, std::uint64_t quota_bytes) noexcept
        : log_{&log}, refused_{&refused}, totals_{.quota_bytes = quota_bytes} {}

    [[nodiscard]] const store_statistics& totals() const noexcept { return totals_; }
    [[nodiscard]] bool is_failing() const noexcept { return failing_; }

    void note_log_sync() noexcept {
        ++totals_.commits;
        show();
    }

    /// Says whether the commit before this one had failed.
    bool note_commit(commit_reason reason, std::size_t bytes, std::chrono::nanoseconds duration) noexcept {
        ++totals_.storage_commits[static_cast<std::size_t>(reason)];
        ++totals_.commits;
        totals_.committed_bytes += bytes;
        totals_.last_commit_duration = duration;
        show();
        return std::exchange(failing_, false);
    }

    /// Says whether the failure is new: the previous commit succeeded, or failed with another text.
    bool note_failure(const char* text) noexcept {
        ++totals_.commit_failures;
        show();
        const bool is_new = !std::exchange(failing_, true) || totals_.last_error != text;
        attempt([&] { totals_.last_error = text; });
        return is_new;
    }

    /// The next show() writes the lag to the side file.
    void note_confirmation_lag(std::chrono::nanoseconds lag) noexcept {
        confirmation_lag_ = std::chrono::duration_cast<live_status::tenths>(lag);
    }

    /// For a failure that no caller has seen.
    void hold_unreported(std::exception_ptr failure) noexcept { unreported_ = std::move(failure); }
    [[nodiscard]] std::exception_ptr take_unreported() noexcept { return std::exchange(unreported_, nullptr); }

    /// Throws an earlier failure, whose changes a later commit or sync has since put on disk.
    [[noreturn]] static void report(const std::exception_ptr& earlier) {
        try {
            std::rethrow_exception(earlier);
        } catch (const error& failure) {
            fail(failure.code(), "a commit failed, though its changes are on disk now: {}", failure.what());
        }
    }

    /// Writes the counters to the active side file's header. Call it also when the journal moves to the other file.
    void show() const noexcept {
        save({totals_.quota_bytes, refused_->total(), totals_.commits, totals_.commit_failures, confirmation_lag_});
    }
    /// As show(), without this run's counters, so that opening and closing a store leaves its files as they were.
    void show_closed() const noexcept { save({totals_.quota_bytes}); }

private:
    void save(const live_status& status) const noexcept {
        if (log_->on_disk()) status.save(log_->files().of(log_->segment().commit));
    }

    const journal* log_;
    const refusals* refused_;
    store_statistics totals_;
    std::optional<live_status::tenths> confirmation_lag_;
    bool failing_ = false;
    std::exception_ptr unreported_;
};

} // namespace duraq::detail
