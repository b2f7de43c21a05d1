#pragma once

#include "contender.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include <lmdb.h>

namespace bench {

/// Integer keys, one cursor for a whole transaction, and appends where the key is the highest.
class lmdb_peer {
public:
    explicit lmdb_peer(const setup& wanted) {
        MDB_env* created = nullptr;
        check(mdb_env_create(&created));
        environment_.reset(created);
        check(mdb_env_set_mapsize(created, std::size_t{64} << 30U));
        // A writable map is faster when a commit dirties thousands of scattered pages, and slower otherwise.
        const unsigned mapping = wanted.only_fills && wanted.queues >= 1000 ? MDB_WRITEMAP : 0;
        check(mdb_env_open(created, wanted.directory.c_str(), MDB_NOLOCK | MDB_NOMEMINIT | mapping, 0600));
    }

    void put(std::uint64_t key, std::string_view bytes) {
        MDB_val name{sizeof key, &key};
        MDB_val value{bytes.size(), nullptr};
        check(mdb_cursor_put(cursor(), &name, &value, MDB_RESERVE | (key > highest_ ? MDB_APPEND : 0)));
        std::memcpy(value.mv_data, bytes.data(), bytes.size());
        highest_ = std::max(highest_, key);
    }

    template <std::invocable<std::string_view> Visitor>
    void take(std::uint64_t from, std::uint64_t to, const Visitor& each) {
        MDB_val name{sizeof from, &from};
        MDB_val value{};
        for (MDB_cursor_op move = MDB_SET_RANGE;; move = MDB_NEXT) {
            const int result = mdb_cursor_get(cursor(), &name, &value, move);
            if (result == MDB_NOTFOUND) return;
            check(result);
            std::uint64_t key = 0;
            std::memcpy(&key, name.mv_data, sizeof key);
            if (key >= to) return;
            each({static_cast<const char*>(value.mv_data), value.mv_size});
            check(mdb_cursor_del(cursor_, 0));
        }
    }

    void sync() {
        if (transaction_) check(mdb_txn_commit(transaction_.release()));
    }

    void close() {
        transaction_.reset();
        environment_.reset();
    }

private:
    static void check(int result) {
        if (result != MDB_SUCCESS) throw std::runtime_error{std::string{"LMDB: "} + mdb_strerror(result)};
    }

    MDB_cursor* cursor() {
        if (transaction_) return cursor_;
        MDB_txn* begun = nullptr;
        check(mdb_txn_begin(environment_.get(), nullptr, 0, &begun));
        transaction_.reset(begun);
        MDB_dbi table = 0;
        check(mdb_dbi_open(begun, nullptr, MDB_INTEGERKEY, &table));
        check(mdb_cursor_open(begun, table, &cursor_));
        return cursor_;
    }

    std::unique_ptr<MDB_env, decltype(&mdb_env_close)> environment_{nullptr, mdb_env_close};
    std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)> transaction_{nullptr, mdb_txn_abort};
    /// It ends with the transaction.
    MDB_cursor* cursor_ = nullptr;
    std::uint64_t highest_ = 0;
};

} // namespace bench
