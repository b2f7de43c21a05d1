#pragma once

#include <duraq/core/log.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace duraq {

/// Who syncs the store, and when.
enum class commit_mode : std::uint8_t {
    background,   ///< One thread of the store's, at every commit_interval.
    every_change, ///< Each call, before it returns. No thread.
    manual,       ///< The host, by calling sync() or commit(). No thread.
};

/// What a push does when the storage is so far behind that the waiting changes have used their share of the memory.
enum class when_busy : std::uint8_t {
    wait,   ///< Wait for a commit.
    refuse, ///< Throw errc::busy.
};

/// What push does to a queue that holds more than its share, once three quarters of the store's space are used.
enum class when_full : std::uint8_t {
    discard, ///< Treat the queue as full: its discard rule makes room, and marks the gap.
    refuse,  ///< Mark a gap, and throw errc::no_space.
};

struct store_options {
    commit_mode commits = commit_mode::background;
    /// The time between two background syncs: from 1 ms to 24 hours.
    std::chrono::milliseconds commit_interval{100};
    /// For the newest values of all queues, blocks being read and changes on their way to the storage. At least 4 KiB.
    /// Each queue's bookkeeping comes on top, and with very many queues so does a least size of its newest values.
    std::size_t memory_budget_bytes = std::size_t{128} << 20U;
    duraq::when_busy when_busy = duraq::when_busy::wait;
    /// The most that the store may take: at least 4 MiB, or 0 for as much as the disk has room for.
    std::uint64_t quota_bytes = 0;
    duraq::when_full when_full = duraq::when_full::discard;
    /// A reader that meets a damaged block logs that, drops its values and marks the gap, in place of throwing.
    bool skip_damaged_blocks = false;
    /// May be empty.
    log_sink log = log_to_stderr;
    /// Called when more changes are on disk, by the thread that put them there. It must not call the store.
    std::function<void()> on_synced{};
    /// For the store's files, as in chmod: 0640 lets the group read. With 0, new files are private and old ones stay.
    std::uint32_t file_permissions = 0;
    /// Wakes an event loop. After each wait_for_data() it is called for the first change that leaves data, and at
    /// close. It runs under the store's lock, so it must be brief and must not call the store.
    std::function<void()> on_data{};
};

} // namespace duraq
