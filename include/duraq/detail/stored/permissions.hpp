#pragma once

#include <duraq/detail/stored/side_files.hpp>

#include <cstdint>
#include <string>

namespace duraq::detail {

/// A reader of an LMDB store writes to the lock file, so whoever may read the store may write that file.
[[nodiscard]] inline std::uint32_t lock_file_permissions(std::uint32_t permissions) noexcept {
    return permissions | ((permissions & 0444U) >> 1U);
}

/// Applies store_options::file_permissions to a storage's directory. A host's own files there stay as they are.
inline void set_permissions(const std::string& directory, std::uint32_t permissions) {
    for (const char* name : side_file_names) os::set_permissions(directory + name, permissions);
    os::set_permissions(directory + seal_name, permissions);
    os::set_permissions(directory + "/data.mdb", permissions);
    os::set_permissions(directory + "/lock.mdb", lock_file_permissions(permissions));
    os::set_permissions(directory, permissions | ((permissions & 0444U) >> 2U));
}

} // namespace duraq::detail
