#pragma once

#include "../../examples/support/program.hpp"
#include "../../examples/support/readings.hpp"

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace gateway {

using examples::usage_error;

struct text_line {
    /// Such as "users.txt, line 3". A message gives this and not the text, which may be a secret.
    std::string place;
    std::string text;
};

[[nodiscard]] inline std::string_view trimmed(std::string_view text) {
    return examples::detail::trimmed(text);
}

/// The lines that are not blank, of a UTF-8 file with any line ending.
[[nodiscard]] inline std::vector<text_line> lines_of(const std::string& path) {
    constexpr std::uintmax_t max_bytes = 1U << 20U;
    std::error_code failure;
    if (const std::uintmax_t size = std::filesystem::file_size(path, failure); !failure && size > max_bytes)
        throw usage_error{fmt::format("{} is over the limit of 1 MiB", path)};
    const std::string whole = examples::read_file(path);
    std::string_view rest = examples::utf8_text(whole, path);
    std::vector<text_line> lines;
    for (std::size_t number = 1; !rest.empty(); ++number) {
        const text_line line{fmt::format("{}, line {}", path, number), std::string{examples::take_line(rest)}};
        std::string visible = line.text;
        std::erase(visible, '\t');
        if (duraq::printable(visible) != visible)
            throw usage_error{fmt::format("{}: this is not plain UTF-8 text; save the file as UTF-8", line.place)};
        if (!trimmed(line.text).empty()) lines.push_back(line);
    }
    return lines;
}

} // namespace gateway
