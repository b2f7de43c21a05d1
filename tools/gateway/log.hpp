#pragma once

#include "ua.hpp"

#include <duraq/core/log.hpp>
#include <duraq/core/printable.hpp>

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace gateway {

using duraq::log_level;

template <class T>
concept printable_value = fmt::is_formattable<T>::value;

/// Writes to standard error, from any thread. Text from peers is made printable, and no kind of line can flood the log.
class event_log {
public:
    /// For a line that is printable and limited already.
    static void write(log_level level, std::string_view text) {
        // A full or closed log must not stop the gateway, so this does not throw as fmt::print does.
        std::fputs(fmt::format("duraq-gateway: {}: {}\n", duraq::to_string(level), text).c_str(), stderr);
    }

    template <printable_value... Values>
    void operator()(log_level level, fmt::format_string<const Values&...> format, const Values&... values) {
        const std::lock_guard held{mutex_};
        allowance& kind = kinds_[fmt::string_view{format}.data()];
        if (const time_point now = steady_clock::now(); now >= kind.until) {
            if (kind.lines > lines_a_minute)
                write(level, fmt::format("{} lines like the next were left out", kind.lines - lines_a_minute));
            kind = {now + std::chrono::minutes{1}, 0};
        }
        if (++kind.lines > lines_a_minute) return;
        write(level, duraq::printable(fmt::format(format, values...).substr(0, max_line_bytes)));
    }

private:
    static constexpr std::uint64_t lines_a_minute = 10;
    static constexpr std::size_t max_line_bytes = 2000;

    struct allowance {
        time_point until;
        std::uint64_t lines = 0;
    };

    std::mutex mutex_;
    /// By the address of the format.
    std::map<const char*, allowance> kinds_;
};

} // namespace gateway
