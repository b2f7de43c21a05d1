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
#include <tuple>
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

    /// Turns compression off, since each change to a compressed file needs new disk space.
    void forbid_copy_on_write() const noexcept { control(FSCTL_SET_COMPRESSION, USHORT{COMPRESSION_FORMAT_NONE}); }

    /// From now on, only written bytes take disk space. FAT has no sparse files.
    void make_sparse() const noexcept { control(FSCTL_SET_SPARSE, FILE_SET_SPARSE_BUFFER{TRUE}); }

    [[nodiscard]] bool is_on_network() const noexcept {
        FILE_REMOTE_PROTOCOL_INFO protocol{};
        return ::GetFileInformationByHandleEx(handle_, FileRemoteProtocolInfo, &protocol, sizeof protocol) != 0;
    }

    [[nodiscard]] bool can_be_written_through_mapping() const noexcept { return true; }

    /// Gives the first `bytes` disk space of their own: a file that is not sparse gets space for its whole length. The
    /// file grows through a section, since Windows forbids setting the length of a mapped file.
    void allocate(std::uint64_t bytes) const {
        const std::uint64_t before = size();
        if (before == 0) forbid_copy_on_write();
        if (before < bytes) std::ignore = section_of(bytes, PAGE_READWRITE, "extend");
    }

    /// Fills all of `bytes`.
    void read_at(std::uint64_t offset, std::span<char> bytes) const {
        if (read_some_at(offset, bytes) < bytes.size()) fail_call(ERROR_HANDLE_EOF, "read", path_);
    }

    /// Fills as much of `bytes` as the file has, and says how much that is. It reads through a view, since ReadFile()
    /// need not see what was written through another view.
    [[nodiscard]] std::size_t read_some_at(std::uint64_t offset, std::span<char> bytes) const {
        constexpr std::uint64_t view_alignment = 64U << 10U;
        const std::uint64_t before = size();
        if (offset >= before) return 0;
        const section whole = section_of(0, PAGE_READONLY, "read");
        // The section stops the file from shrinking, but it may have shrunk just before.
        const std::uint64_t end = std::min({before, size(), offset + bytes.size()});
        if (offset >= end) return 0;
        const std::uint64_t start = offset - (offset % view_alignment);
        const void* view = ::MapViewOfFile(whole.get(), FILE_MAP_READ, static_cast<DWORD>(start >> 32U),
                                           static_cast<DWORD>(start), end - start);
        if (view == nullptr) fail_last_call("read", path_);
        std::copy_n(static_cast<const char*>(view) + (offset - start), end - offset, bytes.data());
        ::UnmapViewOfFile(view);
        return end - offset;
    }

    /// Not for bytes that are mapped, since a view need not see them.
    void write_at(std::uint64_t offset, std::span<const char> bytes) const {
        constexpr std::size_t most = std::size_t{1} << 30U;
        for (DWORD count = 0; !bytes.empty(); offset += count, bytes = bytes.subspan(count)) {
            OVERLAPPED place{};
            place.Offset = static_cast<DWORD>(offset);
            place.OffsetHigh = static_cast<DWORD>(offset >> 32U);
            const auto wanted = static_cast<DWORD>(std::min(bytes.size(), most));
            if (::WriteFile(handle_, bytes.data(), wanted, &count, &place) == 0) fail_last_call("write", path_);
            if (count == 0) fail_call(ERROR_DISK_FULL, "write", path_);
        }
    }

    /// A sparse file cannot be given disk space without writing it, so this gets none.
    void set_aside(std::uint64_t /*start*/, std::uint64_t /*end*/) const noexcept {}

    /// Does nothing while any process has the file mapped.
    void truncate(std::uint64_t bytes) const noexcept {
        FILE_END_OF_FILE_INFO end{};
        end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
        ::SetFileInformationByHandle(handle_, FileEndOfFileInfo, &end, sizeof end);
    }

    [[nodiscard]] std::uint32_t permissions() const noexcept { return private_file; }
    void reset_copied_lock_file() const noexcept {}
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

    /// When the contents or attributes last changed. 0 if the file system does not say.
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

    /// Flushing a directory needs the right to add to it, and a file system that can. Otherwise this does nothing.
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

    /// Locks a directory. Windows cannot do that, so the lock is on a file in the directory. The lock also excludes the
    /// rest of this process, and ends with the process.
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
    struct closer {
        void operator()(HANDLE handle) const noexcept { ::CloseHandle(handle); }
    };
    using section = std::unique_ptr<void, closer>;

    /// Far beyond the file's end, since a lock also stops readers, such as a backup, from reading the locked bytes.
    static constexpr DWORD locked_byte = DWORD{1} << 30U;

    file(std::string path, DWORD access, DWORD creation, DWORD flags = FILE_ATTRIBUTE_NORMAL)
        : path_{std::move(path)}, views_{std::make_shared<written_views>()} {
        handle_ = open(path_, access, creation, flags);
        if (!is_open()) fail_last_call("open", path_);
    }

    /// Others may read, write and remove the open file. Child processes do not get the handle.
    static HANDLE open(const std::string& path, DWORD access, DWORD creation, DWORD flags) {
        return ::CreateFileW(to_utf16(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                             nullptr, creation, flags, nullptr);
    }

    template <class Setting>
    void control(DWORD code, Setting setting) const noexcept {
        DWORD returned = 0;
        ::DeviceIoControl(handle_, code, &setting, sizeof setting, nullptr, 0, &returned, nullptr);
    }

    /// With a length of 0 it covers the whole file.
    [[nodiscard]] section section_of(std::uint64_t bytes, DWORD protection, const char* action) const {
        section made{::CreateFileMappingW(handle_, nullptr, protection, static_cast<DWORD>(bytes >> 32U),
                                          static_cast<DWORD>(bytes), nullptr)};
        if (!made) fail_last_call(action, path_);
        return made;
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

    std::string path_;
    HANDLE handle_ = INVALID_HANDLE_VALUE;
    bool is_directory_ = false;
    std::shared_ptr<written_views> views_;
    mutable HANDLE lock_ = INVALID_HANDLE_VALUE;
};

} // namespace duraq::detail::os
