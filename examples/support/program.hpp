#pragma once

#include <duraq/core/printable.hpp>

#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace examples {

/// A mistake on the command line.
struct usage_error : std::runtime_error {
    using runtime_error::runtime_error;
};

inline std::uint64_t whole_number(std::string_view flag, std::string_view word, std::uint64_t least,
                                  std::uint64_t most) {
    std::uint64_t value = 0;
    const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (failure != std::errc{} || end != word.data() + word.size() || value < least || value > most)
        throw usage_error{fmt::format("{} needs a whole number from {} to {}, not '{}'", flag, least, most, word)};
    return value;
}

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
