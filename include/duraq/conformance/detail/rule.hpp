#pragma once

#include <duraq/conformance/result.hpp>
#include <duraq/core/detail/text.hpp>
#include <duraq/core/printable.hpp>

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include <fmt/format.h>

// How rules are stated, run and reported.
namespace duraq::conformance::detail {

using duraq::detail::attempt;
using duraq::detail::current_failure;

/// Ends a check. It is no std::exception, so that a policy does not take it for a failure of its own.
struct violation {
    std::string evidence;
    /// The broken rule, if it differs from the rule being checked.
    std::string_view rule{};
};

template <class... Values>
void expect(bool holds, fmt::format_string<const Values&...> evidence, const Values&... values) {
    if (!holds)
        throw violation{fmt::vformat(duraq::detail::text_of_format(evidence), fmt::make_format_args(values...))};
}

/// Quotes and shortens bytes for a failure message.
[[nodiscard]] inline std::string shown(std::string_view bytes) {
    constexpr std::size_t longest = 32;
    if (bytes.size() <= longest) return fmt::format("'{}'", printable(bytes));
    return fmt::format("'{}...' ({} bytes)", printable(bytes.substr(0, longest)), bytes.size());
}

template <class Subject>
struct rule {
    std::string_view text;
    std::function<void(Subject&)> check;
};

/// Gives each rule a subject of its own, made from `arguments`.
template <class Subject, class... Arguments>
[[nodiscard]] result first_broken(std::initializer_list<rule<Subject>> rules, const Arguments&... arguments) {
    for (const auto& [text, check] : rules) {
        try {
            Subject subject{arguments...};
            check(subject);
        } catch (const violation& found) {
            return {std::string{found.rule.empty() ? text : found.rule}, found.evidence};
        } catch (...) {
            return {std::string{text}, "it threw: " + printable(current_failure())};
        }
    }
    return {};
}

} // namespace duraq::conformance::detail
