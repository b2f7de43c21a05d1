#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/core/detail/text.hpp>
#include <duraq/storage/detail/lmdb_inspection.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

namespace duraq::detail::lmdb {

inline void write_marker(const environment& database) {
    transaction only{database, 0};
    only.put(marker_key, "duraq");
    only.commit();
}

/// Makes an empty file an empty database with pages of 4 KiB. LMDB would take the system's size, but follows a file's.
/// Each commit copies a page for each queue, so large pages fill a small disk, and before 0.9.30 they can fail to
/// split.
inline void start_with_small_pages(const std::string& path) {
    constexpr std::uint32_t small_page = 4096;
    const std::size_t system_page = environment{path, MDB_NOSUBDIR | MDB_NOLOCK, small_map_bytes}.page_bytes();
    if (system_page <= small_page) return;
    const os::file data = os::file::existing(path);
    std::string page(small_page, '\0');
    for (const std::uint64_t number : {0U, 1U}) {
        data.read_at(number * system_page, page);
        std::memcpy(page.data() + page_file::page_size_offset, &small_page, sizeof small_page);
        data.write_at(number * small_page, page);
    }
    data.truncate(2 * std::uint64_t{small_page});
}

inline void refuse_missing_data_file(const std::string& path) {
    if (os::status_of(path + "/data.mdb") || !(os::status_of(path + "/lock.mdb") || os::status_of(path + "/side.0")))
        return;
    fail(errc::damaged,
         "'{}/data.mdb' is missing from an existing store; restore it from a backup, or empty the directory to start "
         "anew",
         path);
}

/// Throws if `path` holds no store, so that a mistyped path does not become a new store.
[[nodiscard]] inline std::string existing_store(const std::string& path) {
    if (const auto found = os::status_of(path); found && !found->is_directory)
        fail(errc::bad_path, "'{}' is a file; name a store's directory", path);
    refuse_missing_data_file(path);
    // A store with a lock file may be in use, and can then be inspected only inside a transaction.
    if (!os::status_of(path + "/lock.mdb")) inspect(path);
    return path;
}

/// Tries once a millisecond, since is_open_elsewhere() holds the lock for a moment.
[[nodiscard]] inline bool lock_within(const os::file& place, int milliseconds) {
    for (; !place.try_lock(); std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
        if (milliseconds-- == 0) return false;
    }
    return true;
}

/// Whether a process has the store open for writing. A file cannot tell that, since a kill leaves it as it was.
[[nodiscard]] inline bool is_open_elsewhere(const std::string& path) {
    const os::file place = os::file::directory(path);
    if (!lock_within(place, 2)) return true;
    place.unlock();
    return false;
}

/// A process's one use of a directory, to write or to read. Opening an environment twice would break LMDB's locks.
class claim {
public:
    explicit claim(const os::file& place) : key_{os::process_id(), place.identity()} {
        const std::lock_guard guard{lock()};
        if (!claimed().insert(key_).second)
            fail(errc::in_use, "store '{}' is already open in this process; close it first", place.path());
    }
    claim(const claim&) = delete;
    claim& operator=(const claim&) = delete;
    ~claim() {
        const std::lock_guard guard{lock()};
        claimed().erase(key_);
    }

private:
    using key = std::pair<int, std::pair<std::uint64_t, std::uint64_t>>;

    static std::mutex& lock() noexcept {
        static std::mutex shared;
        return shared;
    }

    static std::set<key>& claimed() noexcept {
        static std::set<key> shared;
        return shared;
    }

    key key_;
};

/// Exclusive ownership of a directory that has a data file, which must be inspected next.
class directory {
public:
    explicit directory(const std::string& path) : handle_{prepared(path)}, claim_{handle_} {
        if (!lock_within(handle_, 500))
            fail(errc::in_use, "store '{}' is already open in another process; close it there first", path);
        refuse_missing_data_file(this->path());
        if (!os::status_of(data_path())) create();
        os::require_writable(data_path());
    }
    directory(const directory&) = delete;
    directory& operator=(const directory&) = delete;
    ~directory() { handle_.unlock(); }

    [[nodiscard]] const std::string& path() const noexcept { return handle_.path(); }
    [[nodiscard]] std::string data_path() const { return path() + "/data.mdb"; }
    [[nodiscard]] std::optional<os::disk_space> space() const { return os::space_of(handle_); }

    /// Makes the data file under another name first, so that an interrupted attempt leaves the old file or none.
    template <std::invocable<const std::string&> Fill>
    void replace_data_file(const Fill& fill) const {
        const std::string draft = path() + "/creating.mdb";
        os::remove(draft);
        try {
            os::file::created(draft).forbid_copy_on_write();
            start_with_small_pages(draft);
            fill(draft);
        } catch (...) {
            attempt([&] { os::remove(draft); });
            throw;
        }
        // A reader of the old file would keep that file's transaction number alive in the lock file.
        os::remove(path() + "/lock.mdb");
        os::rename(draft, data_path());
        handle_.sync_all();
    }

private:
    static os::file prepared(const std::string& path) {
        if (path.empty() || path.find('\0') != std::string::npos)
            fail(errc::bad_path, "'{}' is not a path; name the store's directory", path);
        if (const auto found = os::status_of(path); found && !found->is_directory) {
            fail(errc::bad_path, "'{}' is a file, but a store is a directory; choose another path", path);
        }
        os::create_directories(path);
        os::require_writable(path);
        // Absolute, since the host may change its working directory.
        os::file place = os::file::directory(os::absolute_path(path));
        if (place.is_on_network()) {
            fail(errc::not_supported,
                 "'{}' is on a network file system, whose locks and mappings cannot protect a store; use a local disk",
                 path);
        }
        return place;
    }

    void create() const {
        replace_data_file([](const std::string& draft) {
            write_marker(environment{draft, MDB_NOSUBDIR | MDB_NOLOCK, small_map_bytes});
        });
    }

    os::file handle_;
    claim claim_;
};

} // namespace duraq::detail::lmdb
