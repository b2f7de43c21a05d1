#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace duraq {

/// Why changes went to the storage, which costs several pages, and not only to the log, which costs one.
/// A later release may add reasons, change when one holds, or stop counting one.
enum class commit_reason : std::uint8_t {
    no_log,       ///< The storage has no directory.
    confirmation, ///< A change counts as synced only once the storage has confirmed it.
    log_in_doubt, ///< The log has failed to take a change, to sync, or to pass its checksum.
    first_change, ///< The storage still says that the store is closed.
    restore,      ///< A committed restore has found no room in the log.
    retry,        ///< The last commit failed.
    tight_space,  ///< Room that was freed counts only after a commit.
    bulk,         ///< One sync has so many changes that writing them once is cheaper.
    remote_copy,  ///< A storage that confirms later gets each interval's changes.
    low_disk,     ///< The log may be unable to grow.
    log_size,     ///< The log is half full.
    consumed,     ///< Values of half the log's size were consumed, so space can be freed.
    hourly,       ///< An hour has passed, or the last run left changes in the log.
    requested,    ///< The host called commit(), or a function that reads the storage.
    closing,      ///< The store closes.
};

inline constexpr std::size_t commit_reason_count = static_cast<std::size_t>(commit_reason::closing) + 1;

[[nodiscard]] constexpr std::string_view to_string(commit_reason reason) noexcept {
    constexpr std::array<std::string_view, commit_reason_count> names{
        "no_log",      "confirmation", "log_in_doubt", "first_change", "restore", "retry",     "tight_space", "bulk",
        "remote_copy", "low_disk",     "log_size",     "consumed",     "hourly",  "requested", "closing"};
    const auto index = static_cast<std::size_t>(reason);
    return index < names.size() ? names[index] : "unknown";
}

} // namespace duraq
