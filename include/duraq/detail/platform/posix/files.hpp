#pragma once

#include <duraq/detail/text.hpp>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace duraq::detail::os {

inline constexpr mode_t private_file = 0600;
inline constexpr mode_t private_directory = 0700;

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

/// An open file or directory.
class file {
public:
    file() = default;
    file(std::string path, int flags)
        : path_{std::move(path)}, descriptor_{::open(path_.c_str(), flags | O_CLOEXEC, private_file)} {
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

    /// Takes real disk space, so that a write through a mapping cannot meet a full disk.
    void allocate(std::size_t bytes) const {
        int result = EINTR;
        while (result == EINTR) result = ::posix_fallocate(descriptor_, 0, static_cast<off_t>(bytes));
        if (result != 0) fail_call(result, "extend", path_);
    }

    /// Fills all of `bytes`.
    void read_at(std::size_t offset, std::span<char> bytes) const { transfer(::pread, "read", offset, bytes); }
    void write_at(std::size_t offset, std::span<const char> bytes) const { transfer(::pwrite, "write", offset, bytes); }

    /// Takes disk space up to `end` without changing the length. False if the file system cannot do that at all.
    [[nodiscard]] bool set_aside(std::uint64_t start, std::uint64_t end) const noexcept {
        return ::fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
                           static_cast<off_t>(end - start)) == 0 ||
               errno != EOPNOTSUPP;
    }

    /// Gives back what was set aside.
    void trim() const { std::ignore = ::ftruncate(descriptor_, status().st_size); }

    [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(status().st_size); }
    /// The disk space that it takes, with what was set aside.
    [[nodiscard]] std::uint64_t allocated_bytes() const { return static_cast<std::uint64_t>(status().st_blocks) * 512; }
    /// Equal for two paths to one file.
    [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> identity() const {
        return {status().st_dev, status().st_ino};
    }

    /// So that work done as root leaves a store that its server can open. Others may not give files away, and need not.
    void copy_owner_and_mode(const file& from) const {
        const auto model = from.status();
        std::ignore = ::fchown(descriptor_, model.st_uid, model.st_gid);
        std::ignore = ::fchmod(descriptor_, model.st_mode & 0777U);
    }

    void sync_data() const {
        if (::fdatasync(descriptor_) != 0) fail_call(errno, "sync", path_);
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

private:
    [[nodiscard]] struct stat status() const {
        struct stat found{};
        if (::fstat(descriptor_, &found) != 0) fail_call(errno, "measure", path_);
        return found;
    }

    template <class Call, class Byte>
    void transfer(Call call, const char* action, std::size_t offset, std::span<Byte> bytes) const {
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

/// Memory: the start of a file, or anonymous if the file is not open.
class mapping {
public:
    mapping() = default;
    mapping(const file& source, std::size_t bytes, bool writable = true) : size_{bytes} {
        const int flags = source.is_open() ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
        void* address =
            ::mmap(nullptr, bytes, writable ? PROT_READ | PROT_WRITE : PROT_READ, flags, source.descriptor(), 0);
        if (address == MAP_FAILED) fail_call(errno, "map", source.is_open() ? source.path() : "memory");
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

    /// Read-ahead brings in runs of pages that the kernel then writes back whole, however little of one has changed.
    void forbid_read_ahead() const noexcept { ::madvise(data_, size_, MADV_RANDOM); }

    [[nodiscard]] char* data() const noexcept { return data_; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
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

/// All of a file, to be read.
class mapped_file {
public:
    explicit mapped_file(const std::string& path) {
        const auto size = static_cast<std::size_t>(status_of(path).value_or(path_status{}).size);
        if (size != 0) memory_ = mapping{file::for_reading(path), size, false};
    }

    [[nodiscard]] std::string_view bytes() const noexcept { return {memory_.data(), memory_.size()}; }

private:
    mapping memory_;
};

inline void require_writable(const std::string& path) {
    if (::faccessat(AT_FDCWD, path.c_str(), R_OK | W_OK, AT_EACCESS) != 0) fail_call(errno, "write to", path);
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

inline void close_on_exec(int descriptor) noexcept {
    ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

struct disk_space {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
};

[[nodiscard]] inline disk_space space_of(const file& place) {
    struct statvfs found{};
    if (::fstatvfs(place.descriptor(), &found) != 0) fail_call(errno, "measure", place.path());
    return {std::uint64_t{found.f_blocks} * found.f_frsize, std::uint64_t{found.f_bavail} * found.f_frsize};
}

[[nodiscard]] inline int process_id() noexcept {
    return ::getpid();
}

[[nodiscard]] inline std::uint64_t random_word() {
    std::uint64_t word = 0;
    if (::getentropy(&word, sizeof word) != 0) fail_call(errno, "read", "random bytes");
    return word;
}

/// Text that changes when the machine restarts. Empty if the system does not say.
[[nodiscard]] inline std::string boot_id() {
    std::array<char, 64> text{};
    const int descriptor = ::open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return {};
    const ssize_t length = ::read(descriptor, text.data(), text.size());
    ::close(descriptor);
    return {text.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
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
