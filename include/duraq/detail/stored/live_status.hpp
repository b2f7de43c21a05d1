#pragma once

#include <duraq/detail/stored/side_files.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <ratio>
#include <string>

namespace duraq::detail {

/// Counters that only the running store knows. They lie in the active side file's header, which is written anyway.
struct live_status {
    /// Coarse, so that a mirror which keeps up does not change the header.
    using tenths = std::chrono::duration<std::uint64_t, std::deci>;
    /// The failures take the low half of their word. The high half has the lag plus 1, or 0 without a mirror.
    static constexpr std::uint64_t half = 0xFFFF'FFFF;

    std::uint64_t quota_bytes = 0;
    std::uint64_t values_refused = 0;
    std::uint64_t commits = 0;
    std::uint64_t commit_failures = 0;
    std::optional<tenths> confirmation_lag{};

    void save(const side_file& file) const noexcept {
        const auto update = [&](side_file::field which, std::uint64_t value) {
            if (file.get(which) != value) file.set(which, value);
        };
        update(side_file::field::quota, quota_bytes);
        update(side_file::field::refused, values_refused);
        update(side_file::field::commits, commits);
        const std::uint64_t lag = confirmation_lag ? std::min(confirmation_lag->count() + 1, half) : 0;
        update(side_file::field::commit_failures, (lag << 32U) | std::min(commit_failures, half));
    }
};

/// While the store runs, the result is at most one commit_interval old. After a close only the quota is left.
[[nodiscard]] inline std::optional<live_status> read_live_status(const std::string& directory) {
    std::optional<live_status> found;
    std::uint64_t newest = 0;
    for (const char* name : side_file_names) {
        std::array<char, side_file::header_bytes> header{};
        if (os::status_of(directory + name).value_or(os::path_status{}).size < header.size()) continue;
        os::file::for_reading(directory + name).read_at(0, header);
        const auto get = [&](side_file::field which) {
            return load_little<std::uint64_t>(&header.at(static_cast<std::size_t>(which) * sizeof(std::uint64_t)));
        };
        using enum side_file::field;
        if (get(commit) <= newest) continue;
        newest = get(commit);
        found = {get(quota), get(refused), get(commits), get(commit_failures) & live_status::half};
        if (const std::uint64_t lag = get(commit_failures) >> 32U; lag != 0) found->confirmation_lag.emplace(lag - 1);
    }
    return found;
}

} // namespace duraq::detail
