#pragma once

#include <duraq/core/detail/fmt.hpp>
#include <duraq/core/detail/platform/compiler.hpp>
#include <duraq/core/error.hpp>
#include <duraq/core/log.hpp>
#include <duraq/core/printable.hpp>

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail {

[[noreturn]] DURAQ_COLD inline void throw_error(errc code, fmt::string_view format, fmt::format_args values) {
    throw error{code, printable(fmt::vformat(format, values))};
}

template <class... Values>
[[noreturn]] void fail(errc code, fmt::format_string<const Values&...> format, const Values&... values) {
    throw_error(code, text_of_format(format), fmt::make_format_args(values...));
}

/// The text of the exception being handled. It lives as long as the handler runs.
[[nodiscard]] inline const char* current_failure() noexcept {
    try {
        throw;
    } catch (const std::exception& failure) {
        return failure.what();
    } catch (...) {
        return "an exception of unknown type";
    }
}

/// Runs `action` where any failure is expected and has nowhere to go: a user's callback, a log line, or the undoing of
/// work that is about to report its own failure. Says whether it succeeded.
template <class Action>
bool attempt(Action&& action) noexcept {
    try {
        std::forward<Action>(action)();
        return true;
    } catch (...) {
        return false;
    }
}

/// As attempt(), but only an error with the code `expected` is swallowed.
template <class Action>
bool tolerate(errc expected, Action&& action) {
    try {
        std::forward<Action>(action)();
        return true;
    } catch (const error& failure) {
        if (failure.code() != expected) throw;
        return false;
    }
}

template <class... Values>
void write_log(const log_sink& sink, log_level level, fmt::format_string<const Values&...> format,
               const Values&... values) noexcept {
    if (!sink) return;
    attempt([&] { sink(level, printable(fmt::vformat(text_of_format(format), fmt::make_format_args(values...)))); });
}

} // namespace duraq::detail
