#pragma once

#include <duraq/detail/platform/files.hpp>

#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

// Whole files and directories, which only maintenance needs.
namespace duraq::detail::os {

/// If there is no `from`, there is no `to` afterwards.
inline void copy_file(const std::string& from, const std::string& to) {
    std::error_code failure;
    std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing, failure);
    if (failure == std::errc::no_such_file_or_directory) return remove(to);
    // The copy is opened for writing, even if the original cannot be.
    if (!failure) std::filesystem::permissions(to, std::filesystem::perms{private_file}, failure);
    if (failure) fail_call(failure.value(), "copy", from);
}

/// A private directory that is removed afterwards.
class temporary_directory {
public:
    explicit temporary_directory(std::string prefix = system_prefix())
        : path_{create_unique_directory(std::move(prefix))} {}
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
    if (path.empty()) fail(errc::bad_path, "'' is not a path; name a new one");
    if (const std::string parent = path.substr(0, path.rfind('/') + 1); !parent.empty() && !status_of(parent))
        fail(errc::bad_path, "cannot create '{}': there is no directory '{}'; create that first", path, parent);
    if (status_of(path)) fail(errc::bad_path, "'{}' exists, and is not overwritten; name a new one", path);
    const temporary_directory beside{path + ".partial-"};
    make(beside.path() + "/draft");
    rename(beside.path() + "/draft", path);
    file::directory(beside.path() + "/..").sync_all();
}

} // namespace duraq::detail::os
