#pragma once

#include <duraq/core/detail/fmt.hpp>
#include <duraq/core/detail/platform/files.hpp>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

// What Linux says about this process and machine.
namespace duraq::detail::os {

/// The text after the colon in the first line of `path` that starts with `name`. Empty if there is none.
[[nodiscard]] inline std::string field_of(const char* path, std::string_view name) {
    std::ifstream in{path};
    for (std::string line; std::getline(in, line);) {
        const std::size_t start = line.find_first_not_of(" \t:", name.size());
        if (line.starts_with(name) && start != std::string::npos) return line.substr(start);
    }
    return {};
}

/// Bytes that this process has caused to be sent to a disk, through mappings too. 0 if the kernel does not count them.
[[nodiscard]] inline double bytes_written() {
    return std::strtod(field_of("/proc/self/io", "write_bytes").c_str(), nullptr);
}

/// Bytes that the device under `path` has written, for any process. 0 if it is not one block device.
/// Unlike bytes_written(), this does not count a whole group of cached pages when one of them is dirtied.
[[nodiscard]] inline double bytes_sent_to_device(const std::string& path) {
    struct stat found{};
    if (::stat(path.c_str(), &found) != 0) return 0;
    std::ifstream in{fmt::format("/sys/dev/block/{}:{}/stat", major(found.st_dev), minor(found.st_dev))};
    double sectors = 0;
    for (int column = 1; column <= 7; ++column) in >> sectors;
    return 512 * sectors;
}

[[nodiscard]] inline double rss_anon_mib() {
    return std::strtod(field_of("/proc/self/status", "RssAnon").c_str(), nullptr) / 1024;
}

/// Disk space in use, so holes do not count and preallocated space does.
[[nodiscard]] inline double bytes_on_disk(const std::string& directory) {
    double total = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{directory}) {
        struct stat found{};
        if (::stat(entry.path().c_str(), &found) == 0) total += 512.0 * static_cast<double>(found.st_blocks);
    }
    return total;
}

/// Sends the dirty pages of a file or directory to the disk, if it can.
inline void write_back(const std::string& path) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    ::fsync(descriptor);
    ::close(descriptor);
}

[[nodiscard]] inline bool is_in_memory(const std::string& directory) {
    // RAMFS_MAGIC, without a header of the kernel's.
    constexpr std::uint32_t ramfs = 0x8584'58F6;
    struct statfs found{};
    return ::statfs(directory.c_str(), &found) == 0 &&
           (static_cast<std::uint32_t>(found.f_type) == tmpfs || static_cast<std::uint32_t>(found.f_type) == ramfs);
}

[[nodiscard]] inline std::string describe_machine() {
    const std::string model = field_of("/proc/cpuinfo", "model name");
    return fmt::format("{}, {} cores", model.empty() ? "unknown processor" : model,
                       std::thread::hardware_concurrency());
}

inline void end_with_parent() noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/// Ends the process as a crash would: no destructor runs, and threads stop wherever they are.
[[noreturn]] inline void kill_self() noexcept {
    ::kill(::getpid(), SIGKILL);
    ::_exit(1);
}

} // namespace duraq::detail::os
