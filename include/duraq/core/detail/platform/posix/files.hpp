#pragma once

#include <duraq/core/detail/text.hpp>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace duraq::detail::os {

static_assert(sizeof(off_t) == 8, "on a 32-bit machine, compile with -D_FILE_OFFSET_BITS=64");

using native_handle = int;

inline constexpr std::string_view path_separators = "/";
inline constexpr mode_t private_file = 0600;
inline constexpr mode_t private_directory = 0700;

// Values of file::file_system().
inline constexpr std::uint32_t btrfs = 0x9123'683E;
inline constexpr std::uint32_t overlayfs = 0x794C'7630;
inline constexpr std::uint32_t tmpfs = 0x0102'1994;
inline constexpr std::uint32_t nfs = 0x6969;
inline constexpr std::uint32_t smb_1 = 0xFF53'4D42;
inline constexpr std::uint32_t smb_2 = 0xFE53'4D42;

[[noreturn]] inline void fail_call(int number, const char* action, const std::string& path) {
    const std::string cause = std::generic_category().message(number);
    if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
        fail(errc::no_space, "cannot {} '{}': {}; free some disk space", action, path, cause);
    }
    for (const int path_fault : {EACCES, EPERM, EROFS, ENOENT, ENOTDIR, EISDIR, ENAMETOOLONG, ELOOP}) {
        if (number != path_fault) continue;
        fail(errc::bad_path, "cannot {} '{}': {}; check the path, and that this user may write there", action, path,
             cause);
    }
    fail(errc::storage_failure, "cannot {} '{}': {}", action, path, cause);
}

/// The host's next log line would overwrite a file that got descriptor 1 or 2. So each closed standard descriptor gets
/// a stand-in, on which reads and writes still fail. Call this before anything that makes a descriptor.
inline void occupy_standard_descriptors() noexcept {
    for (int descriptor = 0; descriptor <= 2; ++descriptor) {
        if (::fcntl(descriptor, F_GETFD) >= 0) continue;
        // Another thread may have taken that number meanwhile.
        if (const int taken = ::open("/", O_PATH | O_CLOEXEC); taken > 2) ::close(taken);
    }
}

/// An open file or directory.
class file {
public:
    file() = default;
    file(std::string path, int flags) : path_{std::move(path)} {
        occupy_standard_descriptors();
        descriptor_ = ::open(path_.c_str(), flags | O_CLOEXEC, private_file);
        if (descriptor_ < 0) fail_call(errno, "open", path_);
    }
    file(file&& other) noexcept { *this = std::move(other); }
    file& operator=(file&& other) noexcept {
        std::swap(path_, other.path_);
        std::swap(descriptor_, other.descriptor_);
        return *this;
    }
    ~file() {
        if (is_open()) ::close(descriptor_);
    }

    static file existing(std::string path) { return {std::move(path), O_RDWR}; }
    static file for_reading(std::string path) { return {std::move(path), O_RDONLY}; }
    static file created(std::string path) { return {std::move(path), O_RDWR | O_CREAT}; }
    static file directory(std::string path) { return {std::move(path), O_RDONLY | O_DIRECTORY}; }

    [[nodiscard]] bool is_open() const noexcept { return descriptor_ >= 0; }
    [[nodiscard]] int descriptor() const noexcept { return descriptor_; }

    /// Asks btrfs to write this file in place, so that a change needs no new disk space. The file must be empty.
    void forbid_copy_on_write() const noexcept {
        int flags = attributes() | no_copy_on_write;
        // FS_IOC_SETFLAGS. The request of ioctl() has another type in musl than in glibc.
        ::syscall(SYS_ioctl, descriptor_, _IOW('f', 2, long), &flags);
    }

    /// btrfs does not write a copied LMDB lock file in place. If no process uses the file, this empties it, so that
    /// allocate() can forbid copy on write.
    void reset_copied_lock_file() const noexcept {
        if (file_system() != btrfs || (attributes() & no_copy_on_write) != 0) return;
        struct flock first_byte{};
        first_byte.l_type = F_WRLCK;
        first_byte.l_len = 1;
        if (::fcntl(descriptor_, F_SETLK, &first_byte) == 0) truncate(0);
    }

    /// The type of the file system, or 0 if the system does not say.
    [[nodiscard]] std::uint32_t file_system() const noexcept {
        struct statfs found{};
        return ::fstatfs(descriptor_, &found) == 0 ? static_cast<std::uint32_t>(found.f_type) : 0;
    }

    [[nodiscard]] bool is_on_network() const noexcept {
        const std::uint32_t type = file_system();
        return type == nfs || type == smb_1 || type == smb_2;
    }

    /// False on btrfs. On a full btrfs, a write across two mapped pages never ends: each fault cleans the other page.
    [[nodiscard]] bool can_be_written_through_mapping() const noexcept { return file_system() != btrfs; }

    /// Gives the first `bytes` disk space of their own, so that a write through a mapping cannot meet a full disk.
    /// If it throws, it has taken none. Only one thread may call it at a time.
    void allocate(std::uint64_t bytes) const {
        const std::uint64_t before = size();
        if (before == 0) forbid_copy_on_write();
        try {
            if (before != 0) unshare(std::min(before, bytes));
            if (before >= bytes) return;
            // The length grows last, so that a kill leaves no hole. If the file system cannot reserve, write zeros.
            reserve_range(FALLOC_FL_KEEP_SIZE, before, bytes);
            if (allocated_bytes() < bytes || !reserve_range(0, before, bytes)) write_zeros(before, bytes);
        } catch (...) {
            if (before < bytes) truncate(before);
            throw;
        }
    }

    /// Fills all of `bytes`.
    void read_at(std::uint64_t offset, std::span<char> bytes) const { transfer(::pread, "read", offset, bytes); }
    void write_at(std::uint64_t offset, std::span<const char> bytes) const {
        transfer(::pwrite, "write", offset, bytes);
    }

    /// Asks for disk space up to `end`, without changing the length. allocated_bytes() says what was given.
    void set_aside(std::uint64_t start, std::uint64_t end) const noexcept {
        std::ignore =
            ::fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start), static_cast<off_t>(end - start));
    }

    /// Also frees the disk space that set_aside() took.
    void truncate(std::uint64_t bytes) const noexcept {
        std::ignore = ::ftruncate(descriptor_, static_cast<off_t>(bytes));
    }

    /// As in chmod().
    [[nodiscard]] std::uint32_t permissions() const { return status().st_mode & 0777U; }

    [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(status().st_size); }
    /// The file's disk space, including what set_aside() took.
    [[nodiscard]] std::uint64_t allocated_bytes() const { return static_cast<std::uint64_t>(status().st_blocks) * 512; }
    /// Equal for two paths to one file.
    [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> identity() const {
        return {status().st_dev, status().st_ino};
    }

    /// Lets the server open a store that root has worked on. For other users fchown() may fail, which does no harm.
    void copy_owner_and_mode(const file& from) const {
        const auto model = from.status();
        std::ignore = ::fchown(descriptor_, model.st_uid, model.st_gid);
        std::ignore = ::fchmod(descriptor_, model.st_mode & 0777U);
    }

    void sync_data() const {
        if (::fdatasync(descriptor_) != 0) fail_call(errno, "sync", path_);
    }

    /// As sync_data(), but it leaves the other pages of a mapped file alone.
    void sync_range(std::size_t start, std::size_t end) const {
        start -= start % static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
        void* view = ::mmap(nullptr, end - start, PROT_READ, MAP_SHARED, descriptor_, static_cast<off_t>(start));
        if (view == MAP_FAILED) return sync_data();
        const int failure = ::msync(view, end - start, MS_SYNC) == 0 ? 0 : errno;
        ::munmap(view, end - start);
        if (failure != 0) fail_call(failure, "sync", path_);
    }

    void sync_all() const {
        if (::fsync(descriptor_) != 0) fail_call(errno, "sync", path_);
    }

    /// The lock belongs to this open file, so it also excludes the rest of this process, by any path.
    [[nodiscard]] bool try_lock() const {
        if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
        if (errno != EWOULDBLOCK) fail_call(errno, "lock", path_);
        return false;
    }

    /// Closing is not enough while a forked child holds a copy of the descriptor.
    void unlock() const noexcept { ::flock(descriptor_, LOCK_UN); }

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

    [[nodiscard]] struct stat status() const {
        struct stat found{};
        if (::fstat(descriptor_, &found) != 0) fail_call(errno, "measure", path_);
        return found;
    }

private:
    /// FS_NOCOW_FL, whose header clashes with <sys/mount.h>.
    static constexpr int no_copy_on_write = 0x80'0000;

    /// FS_IOC_GETFLAGS, or 0.
    [[nodiscard]] int attributes() const noexcept {
        int flags = 0;
        ::syscall(SYS_ioctl, descriptor_, _IOR('f', 1, long), &flags);
        return flags;
    }

    /// False if the file system does not know `mode`.
    bool reserve_range(int mode, std::uint64_t start, std::uint64_t end) const { // NOLINT(*-use-nodiscard)
        while (::fallocate(descriptor_, mode, static_cast<off_t>(start), static_cast<off_t>(end - start)) != 0) {
            if (errno == EOPNOTSUPP || errno == EINVAL || errno == ENOSYS) return false;
            if (errno != EINTR) fail_call(errno, "extend", path_);
        }
        return true;
    }

    /// Fills holes, and gives the file its own disk blocks where a copy on XFS shares them with the original.
    void unshare(std::uint64_t bytes) const {
        constexpr int unshare_range = 0x40; // FALLOC_FL_UNSHARE_RANGE
        constexpr int populate_write = 23;  // MADV_POPULATE_WRITE
        try {
            if (!reserve_range(unshare_range, 0, bytes)) reserve_range(0, 0, bytes);
        } catch (const error& failure) {
            if (failure.code() != errc::no_space) throw;
            // Some file systems want room for the whole range, even if nothing is shared. So test the pages instead:
            // madvise() fails where a write would raise a signal.
            const auto length = static_cast<std::size_t>(bytes);
            void* trial = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
            if (trial == MAP_FAILED) throw;
            const bool writable =
                ::madvise(trial, length, populate_write) == 0 || (errno == EINVAL && allocated_bytes() >= bytes);
            ::munmap(trial, length);
            if (!writable) throw;
        }
    }

    void write_zeros(std::uint64_t start, std::uint64_t end) const {
        const std::string zeros(std::size_t{64} << 10U, '\0');
        for (; start < end; start += zeros.size())
            write_at(start, std::string_view{zeros}.substr(0, static_cast<std::size_t>(end - start)));
    }

    template <class Call, class Byte>
    void transfer(Call call, const char* action, std::uint64_t offset, std::span<Byte> bytes) const {
        for (std::size_t done = 0; done < bytes.size();) {
            const ssize_t count =
                call(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
            if (count == 0 || (count < 0 && errno != EINTR)) fail_call(count == 0 ? EIO : errno, action, path_);
            if (count > 0) done += static_cast<std::size_t>(count);
        }
    }

    std::string path_;
    int descriptor_ = -1;
};

[[noreturn]] inline void fail_to_map(int number, const std::string& path, std::uint64_t bytes) {
    if (number == ENOMEM) {
        fail(errc::no_space, "cannot map {} bytes of '{}': the process has no more address space; raise its limit",
             bytes, path);
    }
    if (number == ENODEV || number == EINVAL)
        fail(errc::not_supported, "cannot map '{}': its file system has no shared, writable mappings; use another",
             path);
    fail_call(number, "map", path);
}

/// Memory: the start of a file, or anonymous if the file is not open.
class mapping {
public:
    /// With `write_own_copy`, changes do not reach the file.
    enum class access : std::uint8_t { read, write, write_own_copy };

    mapping() = default;
    mapping(const file& source, std::size_t bytes, access how = access::write) : size_{bytes} {
        const int flags = !source.is_open()               ? MAP_PRIVATE | MAP_ANONYMOUS
                          : how == access::write_own_copy ? MAP_PRIVATE
                                                          : MAP_SHARED;
        void* address = ::mmap(nullptr, bytes, how == access::read ? PROT_READ : PROT_READ | PROT_WRITE, flags,
                               source.descriptor(), 0);
        if (address == MAP_FAILED) fail_to_map(errno, source.is_open() ? source.path() : "memory", bytes);
        if (source.is_open() && !fill_holes(source, address, bytes)) {
            ::munmap(address, bytes);
            fail_call(ENOSPC, "fill the holes of", source.path());
        }
        data_ = static_cast<char*>(address);
    }
    mapping(mapping&& other) noexcept { *this = std::move(other); }
    mapping& operator=(mapping&& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~mapping() {
        if (data_ != nullptr) ::munmap(data_, size_);
    }

    /// Read-ahead loads groups of pages, and the kernel writes a whole group back even for a small change.
    void forbid_read_ahead() const noexcept { ::madvise(data_, size_, MADV_RANDOM); }

    [[nodiscard]] char* data() const noexcept { return data_; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
    /// On tmpfs even reading a hole takes room, and raises SIGBUS if there is none. A sparse copy has such holes.
    static bool fill_holes(const file& source, void* address, std::size_t bytes) noexcept {
        constexpr int populate_read = 22; // MADV_POPULATE_READ
        struct stat found{};
        if (::fstat(source.descriptor(), &found) != 0 || found.st_blocks * 512 >= found.st_size) return true;
        if (source.file_system() != tmpfs && source.file_system() != overlayfs) return true;
        const auto length = std::min<std::uint64_t>(bytes, static_cast<std::uint64_t>(found.st_size));
        if (::madvise(address, static_cast<std::size_t>(length), populate_read) == 0) return true;
        // Linux before 5.14 lacks MADV_POPULATE_READ, so check that the disk has room for the holes.
        struct statvfs disk{};
        return errno == EINVAL && ::fstatvfs(source.descriptor(), &disk) == 0 &&
               std::uint64_t{disk.f_bavail} * disk.f_frsize >=
                   static_cast<std::uint64_t>(found.st_size - (found.st_blocks * 512));
    }

    char* data_ = nullptr;
    std::size_t size_ = 0;
};

struct path_status {
    bool is_directory = false;
    std::uint64_t size = 0;
};

/// Nothing if the path does not exist.
[[nodiscard]] inline std::optional<path_status> status_of(const std::string& path) {
    struct stat found{};
    if (::stat(path.c_str(), &found) == 0)
        return path_status{S_ISDIR(found.st_mode), static_cast<std::uint64_t>(found.st_size)};
    if (errno != ENOENT) fail_call(errno, "look at", path);
    return std::nullopt;
}

inline constexpr std::uint64_t first_map_bytes = 64U << 20U;

/// Call this before LMDB opens a data file for writing. Returns the size for LMDB's map.
[[nodiscard]] inline std::size_t prepare_data_file(const std::string& /*path*/, std::size_t map_bytes) noexcept {
    return map_bytes;
}

inline void require_writable(const std::string& path) {
    if (::faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) != 0) fail_call(errno, "write to", path);
}

[[nodiscard]] inline bool is_on_read_only_disk(const std::string& path) noexcept {
    return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EROFS;
}

/// Creates the directory and its missing parents, durably.
inline void create_directories(const std::string& path) {
    for (std::size_t end = 0; end != std::string::npos;) {
        end = path.find('/', end + 1);
        const std::string step = path.substr(0, end);
        if (status_of(step)) continue;
        if (::mkdir(step.c_str(), private_directory) != 0 && errno != EEXIST) fail_call(errno, "create", step);
        file::directory(step + "/..").sync_all();
    }
}

/// Creates a private directory whose name is `prefix` and six random letters.
[[nodiscard]] inline std::string create_unique_directory(std::string prefix) {
    if (::mkdtemp(prefix.append("XXXXXX").data()) == nullptr) fail_call(errno, "create", prefix);
    return prefix;
}

[[nodiscard]] inline std::string absolute_path(const std::string& path) {
    std::array<char, 4096> resolved{};
    if (::realpath(path.c_str(), resolved.data()) == nullptr) fail_call(errno, "resolve", path);
    return resolved.data();
}

inline void rename(const std::string& from, const std::string& to) {
    if (std::rename(from.c_str(), to.c_str()) != 0) fail_call(errno, "rename", from);
}

inline void remove(const std::string& path) {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) fail_call(errno, "remove", path);
}

/// Nothing happens if the path does not exist. A directory keeps its set-group-id bit.
inline void set_permissions(const std::string& path, std::uint32_t permissions) {
    struct stat found{};
    if (::stat(path.c_str(), &found) != 0 || (found.st_mode & 0777U) == permissions) return;
    if (::chmod(path.c_str(), (found.st_mode & 07000U) | permissions) != 0)
        fail_call(errno, "set the permissions of", path);
}

inline void close_on_exec(int descriptor) noexcept {
    ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

struct disk_space {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
};

/// Nothing if the file system does not say.
[[nodiscard]] inline std::optional<disk_space> space_of(const file& place) noexcept {
    struct statvfs found{};
    if (::fstatvfs(place.descriptor(), &found) != 0 || found.f_blocks == 0) return std::nullopt;
    return disk_space{std::uint64_t{found.f_blocks} * found.f_frsize, std::uint64_t{found.f_bavail} * found.f_frsize};
}

} // namespace duraq::detail::os
