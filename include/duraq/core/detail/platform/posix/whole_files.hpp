#pragma once

#include <duraq/core/detail/platform/files.hpp>

#include <filesystem>
#include <string>
#include <system_error>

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

inline void remove_tree(const std::string& path) {
    std::filesystem::remove_all(path);
}

[[nodiscard]] inline std::string system_temporary_directory() {
    std::error_code failure;
    const std::filesystem::path found = std::filesystem::temp_directory_path(failure);
    return failure ? "/tmp" : found.string();
}

} // namespace duraq::detail::os
