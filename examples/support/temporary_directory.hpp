#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace examples {

/// A new directory that is removed afterwards.
class temporary_directory {
public:
    explicit temporary_directory(const std::string& parent = std::filesystem::temp_directory_path())
        : path_{parent + "/duraq-XXXXXX"} {
        if (mkdtemp(path_.data()) == nullptr)
            throw std::system_error{errno, std::generic_category(), "cannot create a directory in " + parent};
    }
    temporary_directory(const temporary_directory&) = delete;
    temporary_directory& operator=(const temporary_directory&) = delete;
    ~temporary_directory() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    [[nodiscard]] const std::string& path() const noexcept { return path_; }
    [[nodiscard]] std::string operator/(std::string_view name) const { return path_ + "/" + std::string{name}; }

private:
    std::string path_;
};

} // namespace examples
