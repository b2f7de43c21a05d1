#pragma once

#include <duraq/core/detail/platform/files.hpp>

#include DURAQ_PLATFORM_HEADER(whole_files.hpp)

#include <concepts>
#include <string>
#include <utility>

// Whole files and directories, which only maintenance needs.
namespace duraq::detail::os {

/// A private directory that is removed afterwards.
class temporary_directory {
public:
    explicit temporary_directory(std::string prefix = system_temporary_directory() + "/duraq-")
        : path_{create_unique_directory(std::move(prefix))} {}
    temporary_directory(const temporary_directory&) = delete;
    temporary_directory& operator=(const temporary_directory&) = delete;
    ~temporary_directory() {
        attempt([this] { remove_tree(path_); });
    }

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

private:
    std::string path_;
};

/// Makes a file or directory under another name, and gives it the name `path` only once it is whole.
template <std::invocable<const std::string&> Make>
void create_whole(std::string path, const Make& make) {
    while (path.size() > 1 && path_separators.find(path.back()) != std::string::npos) path.pop_back();
    if (path.empty()) fail(errc::bad_path, "'' is not a path; name a new one");
    if (const std::string parent = path.substr(0, path.find_last_of(path_separators) + 1);
        !parent.empty() && !status_of(parent))
        fail(errc::bad_path, "cannot create '{}': there is no directory '{}'; create that first", path, parent);
    if (status_of(path)) fail(errc::bad_path, "'{}' exists, and is not overwritten; name a new one", path);
    const temporary_directory beside{path + ".partial-"};
    make(beside.path() + "/draft");
    rename(beside.path() + "/draft", path);
    file::directory(beside.path() + "/..").sync_all();
}

} // namespace duraq::detail::os
