#pragma once

#include <duraq/detail/os.hpp>
#include <duraq/detail/text.hpp>
#include <duraq/storage/detail/lmdb_handles.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace duraq::detail::lmdb {

/// Tells our databases from other people's. It sorts before every key of a store.
inline constexpr std::string_view marker_key{"\0duraq", 6};

/// Whether every page from `first_missing` on is free. LMDB need not write free pages, so such a file is healthy.
[[nodiscard]] inline bool only_free_pages_from(const environment& database, std::uint64_t first_missing) {
    std::uint64_t free_and_missing = 0;
    transaction lists{database, MDB_RDONLY, transaction::database::free_pages};
    while (lists.next()) {
        // A count, then that many page numbers.
        for (std::size_t at = sizeof at; at + sizeof at <= lists.value().size(); at += sizeof at) {
            std::size_t page = 0;
            std::memcpy(&page, lists.value().data() + at, sizeof page);
            if (page >= first_missing) ++free_and_missing;
        }
    }
    return free_and_missing == database.page_count() - first_missing;
}

/// Exclusive ownership of a directory whose data file is ours and whole. Until that is known, it writes nothing.
class directory {
public:
    explicit directory(const std::string& path) {
        if (path.empty() || path.find('\0') != std::string::npos) {
            fail(errc::bad_path, "'{}' is not a path; name the store's directory", path);
        }
        if (const auto found = os::status_of(path); found && !found->is_directory) {
            fail(errc::bad_path, "'{}' is a file, but a store is a directory; choose another path", path);
        }
        os::create_directories(path);
        os::require_writable(path);
        // Absolute, since the host may change its working directory.
        handle_ = os::file::directory(os::absolute_path(path));
        if (!handle_.try_lock()) {
            fail(errc::in_use, "store '{}' is already open, in this process or another; close it there first", path);
        }
        if (const auto data = os::status_of(data_path())) {
            inspect(data->size);
        } else {
            create();
        }
    }
    directory(const directory&) = delete;
    directory& operator=(const directory&) = delete;
    ~directory() { handle_.unlock(); }

    [[nodiscard]] const std::string& path() const noexcept { return handle_.path(); }
    [[nodiscard]] os::disk_space space() const { return os::space_of(handle_); }

private:
    static constexpr std::size_t small_map_bytes = std::size_t{1} << 20U;

    [[nodiscard]] std::string data_path() const { return path() + "/data.mdb"; }

    // Under another name first, so that an empty data file always means damage.
    void create() const {
        for (const char* companion : {"/lock.mdb", "/side.0"}) {
            if (!os::status_of(path() + companion)) continue;
            fail(errc::damaged,
                 "'{}' is missing from an existing store; restore it from a backup, or empty the directory to start "
                 "anew",
                 data_path());
        }
        const std::string draft = path() + "/creating.mdb";
        os::remove(draft);
        {
            const environment database{draft, MDB_NOSUBDIR | MDB_NOLOCK, small_map_bytes};
            transaction first{database, 0};
            first.put(marker_key, "duraq");
            first.commit();
        }
        os::rename(draft, data_path());
        handle_.sync_all();
    }

    void inspect(std::uint64_t file_bytes) const {
        if (file_bytes == 0) fail(errc::damaged, "'{}' is empty; restore it from a backup", data_path());
        os::require_writable(data_path());
        const environment database{data_path(), MDB_NOSUBDIR | MDB_NOLOCK | MDB_RDONLY, small_map_bytes};
        const std::uint64_t pages = file_bytes / database.page_bytes();
        // Reading a page that was cut off raises SIGBUS.
        if (pages < database.page_count() &&
            !os::holds_in_child([&] { return only_free_pages_from(database, pages); })) {
            fail(errc::damaged, "'{}' is truncated to {} bytes; restore it from a backup", data_path(), file_bytes);
        }
        if (!transaction{database, MDB_RDONLY}.find(marker_key)) {
            fail(errc::not_a_store, "'{}' holds another program's LMDB database; choose another directory", path());
        }
    }

    os::file handle_;
};

} // namespace duraq::detail::lmdb
