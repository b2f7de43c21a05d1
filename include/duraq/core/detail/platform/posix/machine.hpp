#pragma once

#include <duraq/core/detail/platform/files.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <string>

#include <dirent.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

// What the machine says of itself and of this process.
namespace duraq::detail::os {

[[nodiscard]] inline int process_id() noexcept {
    return ::getpid();
}

[[nodiscard]] inline std::uint64_t random_word() {
    std::uint64_t word = 0;
    if (::getentropy(&word, sizeof word) != 0) fail_call(errno, "read", "random bytes");
    return word;
}

/// The start of a file in /proc or /sys. Empty if there is none.
[[nodiscard]] inline std::string kernel_text(const std::string& path) {
    std::array<char, 64> text{};
    occupy_standard_descriptors();
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return {};
    const ssize_t length = ::read(descriptor, text.data(), text.size());
    ::close(descriptor);
    return {text.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
}

/// Text that changes when the machine restarts. Empty if the system does not say.
[[nodiscard]] inline std::string boot_id() {
    return kernel_text("/proc/sys/kernel/random/boot_id");
}

/// What statx() adds to stat(), or 0. Not every C library declares it.
struct extra_status {
    std::uint64_t birth_seconds = 0;
    std::uint32_t birth_nanoseconds = 0;
    /// The mount's id, which is not reused until the machine restarts. Needs Linux 6.8.
    std::uint64_t mount = 0;
};

[[nodiscard]] inline extra_status extra_status_of(const file& which) noexcept {
    constexpr std::uint32_t birth_time = 0x800;    // STATX_BTIME
    constexpr std::uint32_t unique_mount = 0x4000; // STATX_MNT_ID_UNIQUE
    struct alignas(8) {
        std::uint32_t mask;
        std::array<char, 76> before_birth;
        std::uint64_t birth_seconds;
        std::uint32_t birth_nanoseconds;
        std::array<char, 52> before_mount;
        std::uint64_t mount;
        std::array<char, 104> rest;
    } found{};
    static_assert(sizeof found == 256);
    if (::syscall(SYS_statx, which.descriptor(), "", AT_EMPTY_PATH, birth_time | unique_mount, &found) != 0) return {};
    extra_status result{.mount = (found.mask & unique_mount) != 0 ? found.mount : 0};
    if ((found.mask & birth_time) == 0) return result;
    result.birth_seconds = found.birth_seconds;
    result.birth_nanoseconds = found.birth_nanoseconds;
    return result;
}

/// Text that a file keeps when it is renamed, and that no copy has.
[[nodiscard]] inline std::string file_id(const file& which) {
    const auto [device, inode] = which.identity();
    const extra_status extra = extra_status_of(which);
    // An overlay gets another device number when its container restarts.
    return fmt::format("{} {} {}.{};", which.file_system() == overlayfs ? 0 : device, inode, extra.birth_seconds,
                       extra.birth_nanoseconds);
}

/// For an empty file with room set aside: text that changes when a copy overwrites the file and so frees that room. If
/// the file got no room, the text is its change time, which a new owner or mode also changes.
[[nodiscard]] inline std::string overwrite_stamp(const file& which) {
    const struct stat found = which.status();
    if (found.st_blocks != 0) return std::to_string(found.st_blocks);
    return fmt::format("{}.{}", found.st_ctim.tv_sec, found.st_ctim.tv_nsec);
}

/// Such a file's modification time, if that can be set without changing its overwrite_stamp().
[[nodiscard]] inline std::optional<std::chrono::nanoseconds> spare_time_stamp(const file& which) {
    const struct stat found = which.status();
    if (found.st_blocks == 0) return std::nullopt;
    const std::int64_t seconds = std::clamp<std::int64_t>(found.st_mtim.tv_sec, 0, INT32_MAX);
    return std::chrono::seconds{seconds} + std::chrono::nanoseconds{found.st_mtim.tv_nsec};
}

/// `time` lies before 2038. A failure leaves the old time.
inline void set_spare_time_stamp(const file& which, std::chrono::nanoseconds time) noexcept {
    std::array<timespec, 2> read_and_modified{};
    read_and_modified[0].tv_nsec = UTIME_OMIT;
    read_and_modified[1].tv_sec = static_cast<std::int32_t>(time / std::chrono::seconds{1});
    read_and_modified[1].tv_nsec = static_cast<std::int32_t>((time % std::chrono::seconds{1}).count());
    ::futimens(which.descriptor(), read_and_modified.data());
}

/// Text that changes when the disk under a file is mounted anew, but not when a container gets another view of it.
[[nodiscard]] inline std::string disk_mount_id(const file& place) {
    // tmpfs has no disk from which an older state of the file could come back.
    if (place.file_system() == tmpfs) return "memory";
    const auto device = static_cast<dev_t>(place.identity().first);
    const std::string path = fmt::format("/sys/dev/block/{}:{}/", major(device), minor(device));
    std::array<char, PATH_MAX> target{};
    const bool is_disk = ::realpath(path.c_str(), target.data()) != nullptr;
    // These file systems get a directory there at each mount, with a higher inode number than any before. Overlayfs and
    // btrfs do not name their disks, so for them every newer mount counts.
    std::uint64_t newest = 0;
    for (const char* type : {"/sys/fs/ext4", "/sys/fs/xfs", "/sys/fs/f2fs", "/sys/fs/btrfs"}) {
        const std::unique_ptr<DIR, int (*)(DIR*)> mounts{::opendir(type), ::closedir};
        while (const dirent* next = mounts ? ::readdir(mounts.get()) : nullptr) {
            const std::string_view name{static_cast<const char*>(next->d_name)};
            if (!is_disk || name == std::strrchr(target.data(), '/') + 1)
                newest = std::max<std::uint64_t>(newest, next->d_ino);
        }
    }
    // A partition's sequence number is in its disk's directory.
    return kernel_text(path + "diskseq") + kernel_text(path + "../diskseq") +
           (newest != 0 ? std::to_string(newest) : "");
}

/// While either id stays the same, the kernel still has what was written to this file. An unknown id is empty.
[[nodiscard]] inline std::array<std::string, 2> mount_ids(const file& place) {
    const std::uint64_t mount = extra_status_of(place).mount;
    return {disk_mount_id(place), mount != 0 ? std::to_string(mount) : ""};
}

/// While this object lives, the thread takes only the signals of its own faults. Threads that it starts inherit that.
class signal_block {
public:
    signal_block() noexcept {
        sigset_t blocked{};
        sigfillset(&blocked);
        for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
        ::pthread_sigmask(SIG_BLOCK, &blocked, &before_);
    }
    signal_block(const signal_block&) = delete;
    signal_block& operator=(const signal_block&) = delete;
    ~signal_block() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

/// About how many more bytes this process can map.
[[nodiscard]] inline std::uint64_t free_address_space() {
    constexpr std::uint64_t usual = sizeof(void*) >= 8 ? std::uint64_t{1} << 46U : std::uint64_t{3} << 30U;
    rlimit limit{};
    const std::uint64_t total =
        ::getrlimit(RLIMIT_AS, &limit) == 0 ? std::min<std::uint64_t>(limit.rlim_cur, usual) : usual;
    if (total >> 46U != 0) return total;
    const std::uint64_t pages = std::strtoull(kernel_text("/proc/self/statm").c_str(), nullptr, 10);
    const std::uint64_t used = pages * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
    // Under an emulator, /proc shows the emulator's size, which must be ignored.
    return used > SIZE_MAX ? total : total - std::min(total, used);
}

[[nodiscard]] inline bool has_crc32c_instructions() noexcept {
#if defined(__x86_64__)
    __builtin_cpu_init();
    return __builtin_cpu_supports("sse4.2");
#elif defined(__aarch64__)
    return (::getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#else
    return false;
#endif
}

} // namespace duraq::detail::os
