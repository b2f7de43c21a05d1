#pragma once

#include <duraq/core/detail/platform/windows/file.hpp>
#include <duraq/core/detail/platform/windows/mapping.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>

namespace duraq::detail::os {

inline constexpr std::string_view path_separators = "/\\";

/// A file never becomes a standard stream here, and LMDB's handles do not reach child processes.
inline void occupy_standard_descriptors() noexcept {}
inline void close_on_exec(native_handle /*descriptor*/) noexcept {}

struct path_status {
    bool is_directory = false;
    std::uint64_t size = 0;
};

/// Nothing if the path does not exist.
[[nodiscard]] inline std::optional<path_status> status_of(const std::string& path) {
    if (path.empty()) return std::nullopt;
    const std::wstring name = to_utf16(path);
    WIN32_FILE_ATTRIBUTE_DATA found{};
    if (::GetFileAttributesExW(name.c_str(), GetFileExInfoStandard, &found) != 0) {
        return path_status{(found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0,
                           (std::uint64_t{found.nFileSizeHigh} << 32U) | found.nFileSizeLow};
    }
    if (!last_call_found_nothing()) fail_last_call("look at", path);
    return std::nullopt;
}

/// Small, since a copy of the data file is as long as the map, and so is the file itself on FAT.
inline constexpr std::uint64_t first_map_bytes = 4U << 20U;

/// Call this before LMDB opens a data file for writing. Returns the size for LMDB's map, and LMDB sets the file's
/// length to that. So the file must be sparse, and must not shrink, which fails while another process reads it.
[[nodiscard]] inline std::size_t prepare_data_file(const std::string& path, std::size_t map_bytes) {
    const file data = file::existing(path);
    data.make_sparse();
    return static_cast<std::size_t>(std::clamp<std::uint64_t>(data.size(), map_bytes, SIZE_MAX));
}

inline void require_writable(const std::string& path) {
    if (!status_of(path).value_or(path_status{}).is_directory) file::existing(path);
}

[[nodiscard]] inline bool is_on_read_only_disk(const std::string& path) {
    DWORD flags = 0;
    return ::GetVolumeInformationByHandleW(file::directory(path).descriptor(), nullptr, 0, nullptr, nullptr, &flags,
                                           nullptr, 0) != 0 &&
           (flags & FILE_READ_ONLY_VOLUME) != 0;
}

[[nodiscard]] inline std::string absolute_path(const std::string& path) {
    constexpr DWORD longest = 32768;
    const std::wstring name = to_utf16(path);
    std::wstring resolved(longest, L'\0');
    const DWORD length = ::GetFullPathNameW(name.c_str(), longest, resolved.data(), nullptr);
    if (length == 0 || length >= longest) fail_last_call("resolve", path);
    return to_utf8({resolved.data(), length});
}

/// Creates the directory and its missing parents, durably.
inline void create_directories(const std::string& path) {
    if (status_of(path)) return;
    const std::string whole = absolute_path(path);
    const std::string parent = absolute_path(whole + "/..");
    if (parent.size() < whole.size()) create_directories(parent);
    const std::wstring name = to_utf16(whole);
    if (::CreateDirectoryW(name.c_str(), nullptr) == 0 && ::GetLastError() != ERROR_ALREADY_EXISTS)
        fail_last_call("create", whole);
    file::directory(parent).sync_all();
}

/// Creates a directory whose name is `prefix` and six random letters.
[[nodiscard]] inline std::string create_unique_directory(const std::string& prefix) {
    for (std::random_device random;;) {
        std::string path = prefix;
        for (int letters = 0; letters < 6; ++letters) path += static_cast<char>('a' + (random() % 26));
        const std::wstring name = to_utf16(path);
        if (::CreateDirectoryW(name.c_str(), nullptr) != 0) return path;
        if (::GetLastError() != ERROR_ALREADY_EXISTS) fail_last_call("create", path);
    }
}

/// Nothing may have `to` open, or a file in `from` if that is a directory.
inline void rename(const std::string& from, const std::string& to) {
    const std::wstring old_name = to_utf16(from);
    const std::wstring new_name = to_utf16(to);
    if (::MoveFileExW(old_name.c_str(), new_name.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) == 0)
        fail_last_call("rename", from);
}

inline void remove(const std::string& path) {
    const std::wstring name = to_utf16(path);
    if (::DeleteFileW(name.c_str()) == 0 && !last_call_found_nothing()) fail_last_call("remove", path);
}

inline void set_permissions(const std::string& /*path*/, std::uint32_t /*permissions*/) noexcept {}

struct disk_space {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
};

/// Nothing if the file system does not say.
[[nodiscard]] inline std::optional<disk_space> space_of(const file& place) noexcept {
    std::optional<disk_space> found;
    attempt([&] {
        const std::string& path = place.path();
        const bool is_directory = status_of(path).value_or(path_status{}).is_directory;
        const std::wstring directory = to_utf16(absolute_path(is_directory ? path : path + "/..") + '\\');
        ULARGE_INTEGER free{};
        ULARGE_INTEGER total{};
        if (::GetDiskFreeSpaceExW(directory.c_str(), &free, &total, nullptr) != 0 && total.QuadPart != 0)
            found = disk_space{total.QuadPart, free.QuadPart};
    });
    return found;
}

} // namespace duraq::detail::os
