#pragma once

#include <duraq/core/detail/text.hpp>
#include <duraq/core/time.hpp>
#include <duraq/subscription/identity.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail {

enum class log_topic : std::uint8_t {
    durable,
    restored,
    recording,
    returning,
    expired,
    refused,
    advice,
    loss,
    failure,
    erased
};

/// Passes on a few lines of each topic in a minute, and then says how many it left out.
class bounded_log {
public:
    static constexpr std::uint32_t lines_per_minute = 10;

    bounded_log(const log_sink& sink, const std::function<ticks()>& steady_clock) noexcept
        : sink_{&sink}, clock_{&steady_clock} {}
    bounded_log(const bounded_log&) = delete;
    bounded_log& operator=(const bounded_log&) = delete;

    ~bounded_log() {
        for (std::size_t index = 0; index < topics.size(); ++index) end_minute(index);
    }

    template <class... Values>
    void write(log_topic topic, fmt::format_string<const Values&...> format, const Values&... values) noexcept {
        ticks time = 0;
        attempt([&] { time = (*clock_)(); });
        end_minutes(time);
        const auto index = static_cast<std::size_t>(topic);
        minute& present = minutes_[index];
        if (present.lines++ == 0) present.end = time + (60 * ticks_per_second);
        if (present.lines <= lines_per_minute) write_log(*sink_, topics[index].level, format, values...);
    }

    /// For work whose failure the caller can bear. Says whether `action` succeeded, and otherwise logs the cause.
    template <std::invocable Action>
    bool logging_failure(std::string_view work, const Action& action) noexcept {
        try {
            action();
            return true;
        } catch (...) {
            write(log_topic::failure, "could not {}: {}", work, current_failure());
            return false;
        }
    }

    void end_minutes(ticks time) noexcept {
        for (std::size_t index = 0; index < topics.size(); ++index) {
            if (minutes_[index].lines != 0 && time >= minutes_[index].end) end_minute(index);
        }
    }

private:
    struct description {
        log_level level;
        std::string_view subject;
    };

    struct minute {
        ticks end = 0;
        std::uint64_t lines = 0;
    };

    /// In the order of log_topic.
    static constexpr std::array<description, 10> topics{{{log_level::info, "subscriptions that became durable"},
                                                         {log_level::info, "restored subscriptions"},
                                                         {log_level::info, "recordings that began or ended"},
                                                         {log_level::info, "clients that returned to a backlog"},
                                                         {log_level::info, "expired subscriptions"},
                                                         {log_level::warning, "refused requests"},
                                                         {log_level::warning, "settings that risk a loss"},
                                                         {log_level::warning, "lost values"},
                                                         {log_level::error, "failures"},
                                                         {log_level::info, "what the host erased"}}};

    void end_minute(std::size_t index) noexcept {
        const std::uint64_t lines = std::exchange(minutes_[index].lines, 0);
        if (lines <= lines_per_minute) return;
        write_log(*sink_, topics[index].level, "{} more lines about {} were left out", lines - lines_per_minute,
                  topics[index].subject);
    }

    const log_sink* sink_;
    const std::function<ticks()>* clock_;
    std::array<minute, topics.size()> minutes_{};
};

/// For a log line. Clients choose these names, so their length is limited.
struct logged_identity {
    const identity* who;
};

} // namespace duraq::detail

template <>
struct fmt::formatter<duraq::detail::logged_identity> : fmt::formatter<fmt::string_view> {
    static auto format(duraq::detail::logged_identity named, fmt::format_context& context) {
        const auto start = [](std::string_view name) { return name.substr(0, 200); };
        const duraq::identity& who = *named.who;
        const std::string text = who.token == duraq::token_type::anonymous
                                     ? fmt::format("an anonymous client of '{}'", start(who.application_uri))
                                     : fmt::format("user '{}' of '{}'", start(who.user_id), start(who.application_uri));
        // Not format_to(), which Clang 19 cannot link with an fmt 9 that GCC built.
        return std::copy(text.begin(), text.end(), context.out());
    }
};
