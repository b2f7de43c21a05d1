#pragma once

#include <duraq/core/detail/platform/files.hpp>
#include <duraq/core/detail/text.hpp>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <lmdb.h>

// Owning wrappers for LMDB's C handles, which turn its result codes into errors.
namespace duraq::detail::lmdb {

[[nodiscard]] inline MDB_val to_val(std::string_view bytes) noexcept {
    return {bytes.size(), const_cast<char*>(bytes.data())}; // NOLINT(cppcoreguidelines-pro-type-const-cast): only read
}

[[nodiscard]] inline std::string_view to_view(const MDB_val& bytes) noexcept {
    return {static_cast<const char*>(bytes.mv_data), bytes.mv_size};
}

class environment {
public:
    /// Maps `map_bytes`, or the whole file if that is more.
    environment(std::string path, unsigned flags, std::size_t map_bytes) : path_{std::move(path)} {
        if ((flags & MDB_NOLOCK) == 0) allocate_lock_file(path_);
        if ((flags & MDB_RDONLY) == 0)
            map_bytes = os::prepare_data_file((flags & MDB_NOSUBDIR) != 0 ? path_ : path_ + "/data.mdb", map_bytes);
        os::occupy_standard_descriptors();
        MDB_env* created = nullptr;
        check(mdb_env_create(&created), "open");
        handle_.reset(created);
        check(mdb_env_set_mapsize(created, map_bytes), "open");
        check(mdb_env_set_maxreaders(created, most_readers), "open");
        check(mdb_env_open(created, path_.c_str(), flags | MDB_NOTLS, os::private_file), "open");
        os::native_handle descriptor{};
        check(mdb_env_get_fd(get(), &descriptor), "open");
        os::close_on_exec(descriptor);
    }

    /// Gives the lock file disk space, or LMDB would get SIGBUS on a full disk. Closing the file gives up this
    /// process's locks on it, so this process must not have the directory open in LMDB.
    static void allocate_lock_file(const std::string& directory) {
        constexpr std::uint64_t page = 4096;
        const std::string path = directory + "/lock.mdb";
        // LMDB reads from a read-only file system without a lock file.
        if (os::is_on_read_only_disk(directory)) return;
        const os::file lock = os::file::created(path);
        lock.reset_copied_lock_file();
        // Release 0.1 left only the first page allocated, which is enough for 61 readers at a time.
        lock.allocate(lock.allocated_bytes() >= page ? page : page + (std::uint64_t{64} * most_readers));
    }

    [[nodiscard]] const std::string& path() const noexcept { return path_; }
    [[nodiscard]] MDB_env* get() const noexcept { return handle_.get(); }

    [[nodiscard]] std::size_t page_bytes() const {
        MDB_stat found{};
        check(mdb_env_stat(get(), &found), "measure");
        return found.ms_psize;
    }

    /// The pages of the main database, and the two meta pages.
    [[nodiscard]] std::uint64_t pages_in_use() const {
        MDB_stat found{};
        check(mdb_env_stat(get(), &found), "measure");
        return std::uint64_t{found.ms_branch_pages} + found.ms_leaf_pages + found.ms_overflow_pages + 2;
    }

    /// Pages that the last commit had claimed, in use or free.
    [[nodiscard]] std::uint64_t page_count() const { return std::uint64_t{information().me_last_pgno} + 1; }
    [[nodiscard]] std::size_t map_bytes() const { return information().me_mapsize; }

    /// No transaction may be open. If this returns false, the handle is unusable.
    [[nodiscard]] bool remap(std::size_t bytes) const noexcept {
        return mdb_env_set_mapsize(get(), bytes) == MDB_SUCCESS;
    }

    /// The first call opens the database, which must not happen in two transactions at once.
    [[nodiscard]] MDB_dbi main_database(MDB_txn* begun) const {
        if (main_database_ == 0) check(mdb_dbi_open(begun, nullptr, 0, &main_database_), "open");
        return main_database_;
    }

    /// A reader that was killed would keep pages from being reused.
    void clear_dead_readers() const noexcept { mdb_reader_check(get(), nullptr); }

    void check(int result, const char* action) const {
        if (result != MDB_SUCCESS) [[unlikely]] {
            fail_with(result, action);
        }
    }

private:
    struct closer {
        void operator()(MDB_env* handle) const noexcept { mdb_env_close(handle); }
    };

    static constexpr unsigned most_readers = 1024;

    [[nodiscard]] MDB_envinfo information() const {
        MDB_envinfo found{};
        check(mdb_env_info(get(), &found), "measure");
        return found;
    }

    [[noreturn]] void fail_with(int result, const char* action) const {
        if (result == ENOMEM) throw std::bad_alloc{};
        if (result > 0) os::fail_call(result, action, path_);
        const std::string_view cause = mdb_strerror(result);
        switch (result) {
        case MDB_MAP_FULL:
            fail(errc::no_space,
                 "cannot {} '{}': it has filled its map; drain it, or raise lmdb_options::map_bytes or the process's "
                 "limit on address space",
                 action, path_);
        case MDB_MAP_RESIZED: fail(errc::busy, "cannot {} '{}': it is growing fast; try again", action, path_);
        case MDB_VERSION_MISMATCH:
            fail(errc::unsupported_format, "cannot {} '{}': another LMDB version wrote it ({}); use that version",
                 action, path_, cause);
        case MDB_INVALID:
            fail(errc::damaged,
                 "cannot {} '{}': it is truncated or damaged, or is no LMDB file ({}); restore it from a backup",
                 action, path_, cause);
#if MDB_VERSION_MAJOR >= 1
        case MDB_SHORT_WRITE:
            fail(errc::no_space, "cannot {} '{}': its disk seems full ({}); free space there", action, path_, cause);
        // A store does not use LMDB's encryption, so only a damaged flag can ask for it.
        case MDB_ENV_ENCRYPTION:
        case MDB_PROBLEM:
#endif
        case MDB_CORRUPTED:
        case MDB_CURSOR_FULL:
        case MDB_INCOMPATIBLE:
        case MDB_PAGE_NOTFOUND:
            fail(errc::damaged,
                 "cannot {} '{}': it is truncated, or its pages are damaged ({}); restore it from a backup, or salvage "
                 "it",
                 action, path_, cause);
        default: fail(errc::storage_failure, "cannot {} '{}': {}", action, path_, cause);
        }
    }

    std::string path_;
    std::unique_ptr<MDB_env, closer> handle_;
    mutable MDB_dbi main_database_ = 0;
};

/// A transaction with one cursor. It aborts unless committed.
class transaction {
public:
    transaction(const environment& owner, unsigned flags)
        : owner_{&owner}, action_{flags == MDB_RDONLY ? "read" : "write"} {
        MDB_txn* begun = nullptr;
        const int outcome = mdb_txn_begin(owner.get(), nullptr, flags, &begun);
        // Each reader locks the byte at its process id in the lock file, so two equal ids collide.
        if (flags == MDB_RDONLY && outcome == static_cast<int>(std::errc::resource_unavailable_try_again)) {
            fail(errc::in_use,
                 "cannot read '{}': a process in another container is using it, and has the same process id as this "
                 "one; run both in one container or PID namespace, or wait until that process has ended",
                 owner.path());
        }
        check(outcome);
        handle_.reset(begun);
        MDB_cursor* opened = nullptr;
        check(mdb_cursor_open(begun, owner.main_database(begun), &opened));
        cursor_.reset(opened);
    }

    /// Each move says whether it found a key.
    bool find(std::string_view wanted) { return move_to(wanted, MDB_SET_KEY); }
    bool seek(std::string_view at_least) { return move_to(at_least, MDB_SET_RANGE); }
    bool next() { return move_to({}, MDB_NEXT); }

    [[nodiscard]] std::string_view key() const noexcept { return to_view(key_); }
    [[nodiscard]] std::string_view value() const noexcept { return to_view(value_); }

    /// The number of the commit that this transaction reads, or will make.
    [[nodiscard]] std::size_t number() const noexcept { return mdb_txn_id(handle_.get()); }

    /// With MDB_NOOVERWRITE it returns false if the key is there, and value() is then the present one.
    bool put(std::string_view new_key, std::string_view new_value, unsigned flags = 0) {
        key_ = to_val(new_key);
        value_ = to_val(new_value);
        const int result = mdb_cursor_put(cursor_.get(), &key_, &value_, flags);
        if (result != MDB_KEYEXIST || flags != MDB_NOOVERWRITE) check(result);
        return result == MDB_SUCCESS;
    }

    /// Removes the record that the cursor is at.
    void erase() { check(mdb_cursor_del(cursor_.get(), 0)); }

    void commit() {
        cursor_.reset();
        check(mdb_txn_commit(handle_.release()));
    }

private:
    struct closer {
        void operator()(MDB_txn* handle) const noexcept { mdb_txn_abort(handle); }
        void operator()(MDB_cursor* handle) const noexcept { mdb_cursor_close(handle); }
    };

    void check(int result) const { owner_->check(result, action_); }

    bool move_to(std::string_view target, MDB_cursor_op how) {
        key_ = to_val(target);
        const int result = mdb_cursor_get(cursor_.get(), &key_, &value_, how);
        if (result != MDB_NOTFOUND) check(result);
        return result == MDB_SUCCESS;
    }

    const environment* owner_;
    const char* action_;
    std::unique_ptr<MDB_txn, closer> handle_;
    std::unique_ptr<MDB_cursor, closer> cursor_;
    MDB_val key_{};
    MDB_val value_{};
};

} // namespace duraq::detail::lmdb
