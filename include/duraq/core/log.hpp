#pragma once

#include <duraq/core/detail/fmt.hpp>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string_view>

namespace duraq {

enum class log_level : std::uint8_t { info, warning, error };

[[nodiscard]] constexpr std::string_view to_string(log_level level) noexcept {
    switch (level) {
    case log_level::info: return "info";
    case log_level::warning: return "warning";
    case log_level::error: return "error";
    }
    return "unknown";
}

/// Receives one line of printable text. Any thread may call it, and it must not call the store.
using log_sink = std::function<void(log_level, std::string_view)>;

/// The default sink: warnings and errors go to standard error.
inline void log_to_stderr(log_level level, std::string_view text) {
    if (level != log_level::info) fmt::print(stderr, "duraq: {}: {}\n", to_string(level), text);
}

} // namespace duraq
