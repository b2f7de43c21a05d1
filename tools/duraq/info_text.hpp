#pragma once

#include "escaping.hpp"

#include <duraq/maintenance/detail/overview.hpp>
#include <duraq/subscription/format.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// The cells and headings of `duraq info`.
namespace tool {

using duraq::detail::overview;
using duraq::detail::queue_overview;
using duraq::detail::subscription_overview;

inline std::string span_text(duraq::ticks span) {
    const duraq::ticks seconds = std::max<duraq::ticks>(span, 0) / duraq::ticks_per_second;
    return fmt::format("{}d {:02}:{:02}:{:02}", seconds / 86'400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

inline std::string size_text(std::uint64_t bytes) {
    constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
    double amount = static_cast<double>(bytes) / 1024;
    std::size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
    return fmt::format("{:.1f} {}", amount, units.at(unit));
}

/// Clients choose names, and a long one must not fill the screen.
inline std::string shortened(std::string_view text) {
    constexpr std::size_t most_bytes = 200;
    return escaped(text.substr(0, most_bytes)) + (text.size() > most_bytes ? "..." : "");
}

inline std::string age_text(const duraq::detail::backlog_total& backlog, duraq::ticks time) {
    return backlog.oldest_time > 0 ? span_text(backlog.age(time)) : "-";
}

inline std::string seen_text(bool is_connected, duraq::ticks last_seen) {
    if (is_connected) return "now";
    return last_seen > 0 ? duraq::to_iso_string(last_seen).substr(0, 19) + 'Z' : "-";
}

inline std::string share_text(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

inline std::string owner_text(const duraq::identity& owner) {
    return fmt::format(R"({} "{}" from "{}")", to_string(owner.token), shortened(owner.user_id),
                       shortened(owner.application_uri));
}

/// `first` describes the rows that are shown, such as "fullest".
inline void print_count(std::string_view what, std::size_t count, std::size_t most, std::string_view first) {
    fmt::print("\n{}: {}{}\n", what, count,
               count > most ? fmt::format("; the {} {} follow, and --all lists all", most, first) : "");
}

} // namespace tool
