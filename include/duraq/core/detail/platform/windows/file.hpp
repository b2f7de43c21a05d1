#pragma once

#include <duraq/core/detail/platform/windows/system.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include <winioctl.h>

namespace duraq::detail::os {

using native_handle = HANDLE;

/// Windows has no such modes: a new file gets the access rules of its directory.
inline constexpr int private_file = 0600;

/// The views through which a file is written, with their sizes. Flushing a file leaves out what was changed through a
/// view that is still mapped, unless that very view is flushed first.
struct written_views {
    std::mutex lock;
    std::map<char*, std::size_t> sizes;
};

/// An open file or directory.
class file {
public:
    file() = default;
    file(file&& other) noexcept { *this = std::move(other); }
    file& operator=(file&& other) noexcept {
        std::swap(path_, other.path_);
        std::swap(handle_, other.handle_);
        std::swap(is_directory_, other.is_directory_);
        std::swap(views_, other.views_);
        std::swap(lock_, other.lock_);
        return *this;
    }
    ~file() {
        unlock();
        if (is_open()) ::CloseHandle(handle_);
    }

    static file existing(std::string path) { return {std::move(path), GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING}; }
    static file for_reading(std::string path) { return {std::move(path), GENERIC_READ, OPEN_EXISTING}; }
    static file created(std::string path) { return {std::move(path), GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS}; }
    static file directory(std::string path) {
        file opened{std::move(path), FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS};
        opened.is_directory_ = (opened.information().dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
        if (!opened.is_directory_) fail_call(ERROR_DIRECTORY, "open", opened.path_);
        return opened;
    }

    [[nodiscard]] bool is_open() const noexcept { return handle_ != INVALID_HANDLE_VALUE; }
    [[nodiscard]] native_handle descriptor() const noexcept { return handle_; }
    [[nodiscard]] const std::shared_ptr<written_views>& views() const noexcept { return views_; }

    /// In a compressed folder, a change would need new disk space.
    void forbid_copy_on_write() const noexcept { control(FSCTL_SET_COMPRESSION, USHORT{COMPRESSION_FORMAT_NONE}); }

    /// From here, only what is written takes disk space. FAT does not know that.
    void make_sparse() const noexcept { control(FSCTL_SET_SPARSE, FILE_SET_SPARSE_BUFFER{TRUE}); }

    [[nodiscard]] bool can_be_written_through_mapping() const noexcept { return true; }

    /// Gives the first `bytes` disk space of their own, as a length does in a file that is not sparse.
    void allocate(std::uint64_t bytes) const {
        const std::uint64_t before = size();
        if (before == 0) forbid_copy_on_write();
        if (before < bytes && !set_length(bytes)) fail_last_call("extend", path_);
    }

    /// Fills all of `bytes`.
    void read_at(std::uint64_t offset, std::span<char> bytes) const {
        if (transfer(::ReadFile, "read", offset, bytes) < bytes.size()) fail_call(ERROR_HANDLE_EOF, "read", path_);
    }

    /// Fills as much of `bytes` as the file has, and says how much that is.
    [[nodiscard]] std::size_t read_some_at(std::uint64_t offset, std::span<char> bytes) const {
        return transfer(::ReadFile, "read", offset, bytes);
    }

    void write_at(std::uint64_t offset, std::span<const char> bytes) const {
        if (transfer(::WriteFile, "write", offset, bytes) < bytes.size()) fail_call(ERROR_DISK_FULL, "write", path_);
    }

    /// A sparse file cannot be given disk space without writing it, so this gets none.
    void set_aside(std::uint64_t /*start*/, std::uint64_t /*end*/) const noexcept {}

    /// While any process has the file mapped, it stays as long as it was.
    void truncate(std::uint64_t bytes) const noexcept { set_length(bytes); }

    [[nodiscard]] std::uint32_t permissions() const noexcept { return private_file; }
    void copy_owner_and_mode(const file& /*from*/) const noexcept {}

    [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(sizes().EndOfFile.QuadPart); }
    [[nodiscard]] std::uint64_t allocated_bytes() const {
        return static_cast<std::uint64_t>(sizes().AllocationSize.QuadPart);
    }

    /// Equal for two paths to one file.
    [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> identity() const {
        const BY_HANDLE_FILE_INFORMATION found = information();
        return {found.dwVolumeSerialNumber, (std::uint64_t{found.nFileIndexHigh} << 32U) | found.nFileIndexLow};
    }

    /// Of its contents or attributes. 0 if the file system does not say.
    [[nodiscard]] std::int64_t change_time() const noexcept {
        FILE_BASIC_INFO found{};
        ::GetFileInformationByHandleEx(handle_, FileBasicInfo, &found, sizeof found);
        return found.ChangeTime.QuadPart;
    }

    void sync_data() const { sync_range(0, SIZE_MAX); }

    /// As sync_data(), but it leaves the other pages of a mapped file alone.
    void sync_range(std::size_t start, std::size_t end) const {
        {
            const std::lock_guard guard{views_->lock};
            for (const auto& [view, bytes] : views_->sizes) {
                const std::size_t last = std::min(end, bytes);
                if (start < last && ::FlushViewOfFile(view + start, last - start) == 0) fail_last_call("sync", path_);
            }
        }
        if (::FlushFileBuffers(handle_) == 0) fail_last_call("sync", path_);
    }

    /// Only a user who may add to a directory can flush it, and not on every file system. Others have no way to.
    void sync_all() const {
        if (!is_directory_) return sync_data();
        const HANDLE writable = open(path_, FILE_ADD_SUBDIRECTORY, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
        const bool flushed = writable != INVALID_HANDLE_VALUE && ::FlushFileBuffers(writable) != 0;
        const DWORD failure = flushed ? ERROR_SUCCESS : ::GetLastError();
        if (writable != INVALID_HANDLE_VALUE) ::CloseHandle(writable);
        if (!flushed && failure != ERROR_ACCESS_DENIED && failure != ERROR_INVALID_FUNCTION &&
            failure != ERROR_NOT_SUPPORTED)
            fail_call(static_cast<int>(failure), "sync", path_);
    }

    /// Of a directory, which Windows cannot lock: the lock is on a file in it. It also excludes the rest of this
    /// process, and ends with the process.
    [[nodiscard]] bool try_lock() const {
        file token{path_ + "/owner.lock", GENERIC_READ, OPEN_ALWAYS};
        OVERLAPPED place{};
        place.Offset = locked_byte;
        if (::LockFileEx(token.handle_, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) == 0) {
            if (::GetLastError() != ERROR_LOCK_VIOLATION) fail_last_call("lock", path_);
            return false;
        }
        lock_ = std::exchange(token.handle_, INVALID_HANDLE_VALUE);
        return true;
    }

    /// Closing alone would release the lock only some time later.
    void unlock() const noexcept {
        if (lock_ == INVALID_HANDLE_VALUE) return;
        ::UnlockFile(lock_, locked_byte, 0, 1, 0);
        ::CloseHandle(std::exchange(lock_, INVALID_HANDLE_VALUE));
    }

    [[nodiscard]] const std::string& path() const noexcept { return path_; }

private:
    /// Far beyond the end, since a lock also keeps readers, such as a backup, off its bytes.
    static constexpr DWORD locked_byte = DWORD{1} << 30U;

    file(std::string path, DWORD access, DWORD creation, DWORD flags = FILE_ATTRIBUTE_NORMAL)
        : path_{std::move(path)}, views_{std::make_shared<written_views>()} {
        handle_ = open(path_, access, creation, flags);
        if (!is_open()) fail_last_call("open", path_);
    }

    /// Others may read, write and remove it meanwhile. Child processes do not get the handle.
    static HANDLE open(const std::string& path, DWORD access, DWORD creation, DWORD flags) {
        return ::CreateFileW(to_utf16(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                             nullptr, creation, flags, nullptr);
    }

    template <class Setting>
    void control(DWORD code, Setting setting) const noexcept {
        DWORD returned = 0;
        ::DeviceIoControl(handle_, code, &setting, sizeof setting, nullptr, 0, &returned, nullptr);
    }

    bool set_length(std::uint64_t bytes) const noexcept {
        FILE_END_OF_FILE_INFO end{};
        end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
        return ::SetFileInformationByHandle(handle_, FileEndOfFileInfo, &end, sizeof end) != 0;
    }

    [[nodiscard]] FILE_STANDARD_INFO sizes() const {
        FILE_STANDARD_INFO found{};
        if (::GetFileInformationByHandleEx(handle_, FileStandardInfo, &found, sizeof found) == 0)
            fail_last_call("measure", path_);
        return found;
    }

    [[nodiscard]] BY_HANDLE_FILE_INFORMATION information() const {
        BY_HANDLE_FILE_INFORMATION found{};
        if (::GetFileInformationByHandle(handle_, &found) == 0) fail_last_call("look at", path_);
        return found;
    }

    /// Returns how many bytes it has moved before the file ended.
    template <class Call, class Byte>
    std::size_t transfer(Call call, const char* action, std::uint64_t offset, std::span<Byte> bytes) const {
        constexpr std::size_t most = std::size_t{1} << 30U;
        std::size_t done = 0;
        for (DWORD count = 1; count != 0 && done < bytes.size(); done += count) {
            OVERLAPPED place{};
            place.Offset = static_cast<DWORD>(offset + done);
            place.OffsetHigh = static_cast<DWORD>((offset + done) >> 32U);
            const auto wanted = static_cast<DWORD>(std::min(bytes.size() - done, most));
            if (call(handle_, bytes.data() + done, wanted, &count, &place) != 0) continue;
            if (::GetLastError() != ERROR_HANDLE_EOF) fail_last_call(action, path_);
            break;
        }
        return done;
    }

    std::string path_;
    HANDLE handle_ = INVALID_HANDLE_VALUE;
    bool is_directory_ = false;
    std::shared_ptr<written_views> views_;
    mutable HANDLE lock_ = INVALID_HANDLE_VALUE;
};

} // namespace duraq::detail::os
