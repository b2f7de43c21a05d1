#pragma once

// The cheapest header that has fmt::format(), which left <fmt/core.h> in version 11.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

namespace duraq::detail {

/// The text of a fmt::format_string. Version 9 has only the conversion, which version 12 deprecates.
[[nodiscard]] fmt::string_view text_of_format(const auto& format) noexcept {
    if constexpr (requires { format.get(); }) {
        return format.get();
    } else {
        return format;
    }
}

} // namespace duraq::detail
