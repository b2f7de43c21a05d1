#pragma once

#include <duraq/core/detail/platform/windows/file.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace duraq::detail::os {

/// Memory: the start of a file, or anonymous if the file is not open.
class mapping {
public:
    /// With `write_own_copy`, changes do not reach the file.
    enum class access : std::uint8_t { read, write, write_own_copy };

    mapping() = default;
    mapping(const file& source, std::size_t bytes, access how = access::write) : mapping{} {
        const DWORD protection = how == access::read    ? PAGE_READONLY
                                 : how == access::write ? PAGE_READWRITE
                                                        : PAGE_WRITECOPY;
        const DWORD use = how == access::read ? FILE_MAP_READ : how == access::write ? FILE_MAP_WRITE : FILE_MAP_COPY;
        const HANDLE section =
            ::CreateFileMappingW(source.descriptor(), nullptr, protection,
                                 static_cast<DWORD>(std::uint64_t{bytes} >> 32U), static_cast<DWORD>(bytes), nullptr);
        if (section != nullptr) data_ = static_cast<char*>(::MapViewOfFile(section, use, 0, 0, bytes));
        const DWORD failure = ::GetLastError();
        if (section != nullptr) ::CloseHandle(section);
        if (data_ == nullptr) fail_to_map(failure, source.is_open() ? source.path() : "memory", bytes);
        size_ = bytes;
        if (!source.is_open() || how != access::write) return;
        views_ = source.views();
        const std::lock_guard guard{views_->lock};
        views_->sizes.emplace(data_, size_);
    }
    mapping(mapping&& other) noexcept { *this = std::move(other); }
    mapping& operator=(mapping&& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        std::swap(views_, other.views_);
        return *this;
    }
    ~mapping() {
        if (data_ == nullptr) return;
        // Unmapping hands the changed pages to the file, so a sync must see the view or come after this.
        const auto guard = views_ ? std::unique_lock{views_->lock} : std::unique_lock<std::mutex>{};
        if (views_) views_->sizes.erase(data_);
        ::UnmapViewOfFile(data_);
    }

    /// Windows writes back single pages anyway.
    void forbid_read_ahead() const noexcept {}

    [[nodiscard]] char* data() const noexcept { return data_; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
    [[noreturn]] static void fail_to_map(DWORD number, const std::string& path, std::uint64_t bytes) {
        if (number == ERROR_NOT_ENOUGH_MEMORY || number == ERROR_COMMITMENT_LIMIT)
            fail(errc::no_space, "cannot map {} bytes of '{}': the process has no more address space", bytes, path);
        fail_call(static_cast<int>(number), "map", path);
    }

    char* data_ = nullptr;
    std::size_t size_ = 0;
    std::shared_ptr<written_views> views_;
};

} // namespace duraq::detail::os
