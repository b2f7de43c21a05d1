#pragma once

#include <duraq/detail/os.hpp>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

// Whole files and directories, which only maintenance needs.
namespace duraq::detail::os {

inline void copy_file(const std::string& from, const std::string& to) {
    std::error_code failure;
    std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing, failure);
    if (failure && failure != std::errc::no_such_file_or_directory) fail_call(failure.value(), "copy", from);
}

/// A private directory that is removed afterwards.
class temporary_directory {
public:
    /// Its name is `prefix` and six random letters.
    explicit temporary_directory(std::string prefix = system_prefix()) : path_{std::move(prefix) + "XXXXXX"} {
        if (::mkdtemp(path_.data()) == nullptr) fail_call(errno, "create", path_);
    }
    temporary_directory(const temporary_directory&) = delete;
    temporary_directory& operator=(const temporary_directory&) = delete;
    ~temporary_directory() {
        attempt([this] { std::filesystem::remove_all(path_); });
    }

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

private:
    static std::string system_prefix() {
        std::error_code failure;
        const std::filesystem::path parent = std::filesystem::temp_directory_path(failure);
        return (failure ? "/tmp" : parent.string()) + "/duraq-";
    }

    std::string path_;
};

/// Makes a file or directory under another name, and gives it the name `path` only once it is whole.
template <std::invocable<const std::string&> Make>
void create_whole(std::string path, const Make& make) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (status_of(path)) fail(errc::bad_path, "'{}' exists, and is not overwritten; name a new one", path);
    const temporary_directory beside{path + ".partial-"};
    make(beside.path() + "/draft");
    rename(beside.path() + "/draft", path);
    file::directory(beside.path() + "/..").sync_all();
}

} // namespace duraq::detail::os
