#pragma once

#include <duraq/core/printable.hpp>

#include <charconv>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace examples {

/// A mistake on the command line.
struct usage_error : std::runtime_error {
    using runtime_error::runtime_error;
};

/// Walks a command line: `while (args.next()) { if (args.is("--count")) count = args.number(1, 10); ... }`.
class arguments {
public:
    arguments(int count, char** words) : rest_{std::span{words, static_cast<std::size_t>(count)}.subspan(1)} {}

    bool next() {
        if (rest_.empty()) return false;
        current_ = take();
        return true;
    }

    [[nodiscard]] std::string_view current() const { return current_; }
    [[nodiscard]] bool is(std::string_view flag) const { return current_ == flag; }

    /// The word after the current flag.
    std::string text() {
        if (rest_.empty()) throw usage_error{fmt::format("{} needs a value", current_)};
        return std::string{take()};
    }

    std::uint64_t number(std::uint64_t least, std::uint64_t most) {
        const std::string word = text();
        std::uint64_t value = 0;
        const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), value);
        if (failure != std::errc{} || end != word.data() + word.size() || value < least || value > most) {
            throw usage_error{
                fmt::format("{} needs a whole number from {} to {}, not '{}'", current_, least, most, word)};
        }
        return value;
    }

    [[noreturn]] void reject() const { throw usage_error{fmt::format("'{}' is not an option here", current_)}; }

private:
    std::string_view take() {
        const std::string_view word = rest_.front();
        rest_ = rest_.subspan(1);
        return word;
    }

    std::span<char*> rest_;
    std::string_view current_;
};

/// Runs a program's body. A usage error exits with 2, and any other failure with 1.
template <std::invocable Body>
int run_main(std::string_view program, const Body& body) {
    try {
        return body();
    } catch (const usage_error& failure) {
        fmt::print(stderr, "{}: {}; see --help\n", program, duraq::printable(failure.what()));
        return 2;
    } catch (const std::exception& failure) {
        fmt::print(stderr, "{}: {}\n", program, duraq::printable(failure.what()));
        return 1;
    }
}

} // namespace examples
