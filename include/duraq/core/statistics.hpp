#pragma once

#include <duraq/core/commit_reason.hpp>
#include <duraq/core/mirror_status.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace duraq {

/// What a store holds, and what it has done since it was opened.
struct store_statistics {
    std::uint64_t queues = 0;
    std::uint64_t values_pushed = 0;
    std::uint64_t values_consumed = 0;
    /// Lost to full or shrunken queues, or skipped.
    std::uint64_t values_dropped = 0;
    /// Values that were not queued for lack of space.
    std::uint64_t values_refused = 0;
    /// The times that changes were put on disk: syncs of the log and commits to the storage together.
    std::uint64_t commits = 0;
    std::uint64_t commit_failures = 0;
    /// Keys and values handed to the storage policy.
    std::uint64_t committed_bytes = 0;
    /// The size of the changes that are not synced yet.
    std::uint64_t uncommitted_bytes = 0;
    /// At the last commit, if the storage policy says.
    std::uint64_t stored_bytes = 0;
    /// What reopening the store would replay.
    std::uint64_t journal_bytes = 0;
    std::chrono::nanoseconds last_commit_duration{};
    /// The text of the latest commit failure.
    std::string last_error{};
    /// The previous run may have lost accepted values, so every queue got a gap mark.
    bool opened_after_possible_loss = false;
    /// Only on a mirror_storage.
    std::optional<mirror_status> mirror{};
    /// As in store_options.
    std::uint64_t quota_bytes = 0;
    /// The commits to the storage alone. The index is a commit_reason.
    std::array<std::uint64_t, commit_reason_count> storage_commits{};
};

/// Names a change to one open store; a later change compares greater. See basic_store::last_change().
enum class change_id : std::uint64_t {};

} // namespace duraq
