#pragma once

#include <duraq/core/detail/platform/files.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace duraq::detail::os {

/// If `from` does not exist, `to` is removed. Unlike CopyFile(), this lets others write `from` meanwhile.
inline void copy_file(const std::string& from, const std::string& to) {
    remove(to);
    file source;
    try {
        source = file::for_reading(from);
    } catch (const error&) {
        if (status_of(from)) throw;
        return;
    }
    const file copy = file::created(to);
    std::string piece(std::size_t{256} << 10U, '\0');
    for (std::uint64_t done = 0;;) {
        const std::size_t count = source.read_some_at(done, piece);
        if (count == 0) return;
        copy.write_at(done, std::string_view{piece}.substr(0, count));
        done += count;
    }
}

/// The disk space of the files directly in `directory`.
[[nodiscard]] inline std::uint64_t allocated_bytes_in(const std::string& directory) {
    std::uint64_t total = 0;
    std::error_code failure;
    for (std::filesystem::directory_iterator next{to_utf16(directory), failure}, end; next != end;
         next.increment(failure)) {
        // A file may have been removed since it was listed.
        attempt([&] { total += file::for_reading(to_utf8(next->path().native())).allocated_bytes(); });
    }
    return total;
}

inline void remove_tree(const std::string& path) {
    std::filesystem::remove_all(to_utf16(path));
}

[[nodiscard]] inline std::string system_temporary_directory() {
    std::error_code failure;
    const std::filesystem::path found = std::filesystem::temp_directory_path(failure);
    if (failure) fail(errc::bad_path, "there is no directory for temporary files; set TEMP to one");
    return to_utf8((found / "").parent_path().native());
}

} // namespace duraq::detail::os
