#pragma once

#include "program.hpp"

#include <optional>

#include <CLI/CLI.hpp>

namespace examples {

/// CLI11, with the conventions that all programs here share: the last of a repeated flag counts, and numbers are
/// decimal.
class command_line : public CLI::App {
public:
    explicit command_line(const std::string& program, const std::string& purpose = "") : App{purpose, program} {
        option_defaults()->take_last();
    }

    /// Calls `take` with each use's text as it was typed, where CLI11 would read "[a,b]" as a list.
    CLI::Option* add_repeatable(const std::string& flag, const std::function<void(const std::string&)>& take,
                                const std::string& purpose = "") {
        return add_option_function<std::string>(flag, take, purpose)->trigger_on_parse();
    }

    template <class Number>
    CLI::Option* add_number(const std::string& flag, Number& target, std::uint64_t least, std::uint64_t most,
                            const std::string& purpose = "") {
        const auto take = [=, &target](const std::string& word) {
            using plain = std::remove_reference_t<decltype(*std::optional{target})>;
            target = static_cast<plain>(whole_number(flag, word, least, most));
        };
        return add_option_function<std::string>(flag, take, purpose)->type_name("N");
    }

    /// False if it has printed the help, and the program is to end. A mistake throws usage_error.
    [[nodiscard]] bool read(int count, char** words) {
        try {
            parse(count, words);
            return true;
        } catch (const CLI::CallForHelp&) {
            fmt::print("{}", help());
            return false;
        } catch (const CLI::ExtrasError&) {
            throw usage_error{fmt::format("'{}' is not an option here", remaining(true).front())};
        } catch (const CLI::ParseError& failure) {
            throw usage_error{failure.what()};
        }
    }
};

} // namespace examples
