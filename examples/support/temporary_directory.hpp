#pragma once

#include <duraq/core/detail/platform/whole_files.hpp>

#include <filesystem>
#include <string>
#include <string_view>

namespace examples {

/// A new directory that is removed afterwards. It borrows the library's private class, which is no part of the API.
class temporary_directory : public duraq::detail::os::temporary_directory {
public:
    temporary_directory() = default;
    explicit temporary_directory(const std::filesystem::path& parent)
        : duraq::detail::os::temporary_directory{(parent / "duraq-").string()} {}

    [[nodiscard]] std::string operator/(std::string_view name) const { return path() + "/" + std::string{name}; }
};

} // namespace examples
