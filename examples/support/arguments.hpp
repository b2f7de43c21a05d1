#pragma once

#include "program.hpp"

#include <span>

namespace examples {

/// For the demonstrations, which must build without CLI11. Other programs use command_line.hpp.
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

    std::uint64_t number(std::uint64_t least, std::uint64_t most) { return whole_number(current_, text(), least, most); }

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

} // namespace examples
