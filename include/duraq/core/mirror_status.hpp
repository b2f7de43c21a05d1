#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace duraq {

enum class mirror_state : std::uint8_t {
    following,    ///< It ships each commit.
    catching_up,  ///< It compares the two storages. The copy stays as it was until that is done.
    disconnected, ///< The shared storage fails, and is tried again. See last_error.
    promoting,    ///< A standby that has not yet written to the shared storage.
    fenced,       ///< Another server has been promoted. This one commits nothing more.
};

[[nodiscard]] constexpr std::string_view to_string(mirror_state state) noexcept {
    switch (state) {
    case mirror_state::following: return "following";
    case mirror_state::catching_up: return "catching_up";
    case mirror_state::disconnected: return "disconnected";
    case mirror_state::promoting: return "promoting";
    case mirror_state::fenced: return "fenced";
    }
    return "unknown";
}

struct mirror_status {
    mirror_state state = mirror_state::catching_up;
    std::uint64_t epoch = 0;
    /// Rises with each local commit. It starts at 1 in each run.
    std::uint64_t position = 0;
    /// A standby would get every commit up to this one. 0 while that is not known.
    std::uint64_t confirmed_position = 0;
    /// The age of the oldest commit that is not confirmed.
    std::chrono::nanoseconds lag{};
    /// Held in memory for shipping.
    std::uint64_t backlog_bytes = 0;
    /// Keys and values written to the shared storage.
    std::uint64_t shipped_bytes = 0;
    std::string last_error{};
};

} // namespace duraq
