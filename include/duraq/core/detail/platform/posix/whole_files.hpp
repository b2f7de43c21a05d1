#pragma once

#include <duraq/core/detail/platform/files.hpp>

#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>

#include <sys/stat.h>

namespace duraq::detail::os {

/// If `from` does not exist, `to` is removed.
inline void copy_file(const std::string& from, const std::string& to) {
    std::error_code failure;
    std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing, failure);
    if (failure == std::errc::no_such_file_or_directory) return remove(to);
    // The copy must be writable, even if the original is not.
    if (!failure) std::filesystem::permissions(to, std::filesystem::perms{private_file}, failure);
    if (failure) fail_call(failure.value(), "copy", from);
}

/// The disk space of the files directly in `directory`. No file is opened, since closing it would end LMDB's locks.
[[nodiscard]] inline std::uint64_t allocated_bytes_in(const std::string& directory) {
    std::uint64_t total = 0;
    std::error_code failure;
    for (std::filesystem::directory_iterator next{directory, failure}, end; next != end; next.increment(failure)) {
        struct stat found{};
        if (::stat(next->path().c_str(), &found) == 0 && S_ISREG(found.st_mode))
            total += static_cast<std::uint64_t>(found.st_blocks) * 512;
    }
    return total;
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
