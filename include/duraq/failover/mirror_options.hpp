#pragma once

#include <duraq/core/log.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace duraq {

struct mirror_options {
    /// Take over the store that the shared storage holds, into an empty local storage. For one start only.
    bool promote = false;
    /// sync(), is_synced() and so publishing wait for the shared storage too. Pushes and commits never do.
    bool sync_waits = false;
    /// How long sync() and closing wait for it. From 1 ms to 1 hour.
    std::chrono::milliseconds timeout{5000};
    /// For commits that are not yet shipped. Beyond it they are forgotten, and found again by comparing the storages.
    std::size_t backlog_budget_bytes = std::size_t{64} << 20U;
    /// By how much a promotion advances sequence numbers. At most 2^28; 0 only if the active always had sync_waits.
    std::uint32_t numbers_skipped = 1'000'000;
    /// May be empty.
    log_sink log = log_to_stderr;
    /// Called once, by the mirror's thread, when another server has been promoted. It must not call the store.
    std::function<void()> on_fenced{};
};

} // namespace duraq
