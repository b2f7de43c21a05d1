#pragma once

#include <duraq/core/detail/fmt.hpp>

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>

namespace duraq::detail {

template <class T, class... Listed>
concept one_of = (std::same_as<T, Listed> || ...);

/// Writes text by a string's format specification, without nested fields. It leaves the padding to the compiled fmt
/// library, since inheriting from fmt's own formatter would cost every program <fmt/format.h>.
class text_formatter {
public:
    constexpr auto parse(fmt::format_parse_context& context) {
        specification_ = {context.begin(), std::find(context.begin(), context.end(), '}')};
        fmt::formatter<fmt::string_view>{}.parse(context);
        return specification_.data() + specification_.size();
    }

protected:
    auto write(std::string_view text, auto& context) const {
        const std::string padded = fmt::vformat("{:" + std::string{specification_} + "}", fmt::make_format_args(text));
        return std::copy(padded.begin(), padded.end(), context.out());
    }

private:
    std::string_view specification_;
};

} // namespace duraq::detail
