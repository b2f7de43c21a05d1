#pragma once

#include "contender.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <sqlite3.h>

namespace bench {

/// WAL mode with a sync at each commit, the key as the row id, prepared statements and no locking.
class sqlite_peer {
public:
    explicit sqlite_peer(const setup& wanted) {
        sqlite3* opened = nullptr;
        const int result = sqlite3_open_v2((wanted.directory + "/queues.db").c_str(), &opened,
                                           SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
        connection_.reset(opened);
        check(result);
        check(sqlite3_exec(opened,
                           "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                           "PRAGMA cache_size = -131072; PRAGMA wal_autocheckpoint = 16384; PRAGMA secure_delete = OFF;"
                           "CREATE TABLE IF NOT EXISTS queued (key INTEGER PRIMARY KEY, value BLOB)",
                           nullptr, nullptr, nullptr));
        begin_ = prepare("BEGIN");
        commit_ = prepare("COMMIT");
        insert_ = prepare("INSERT INTO queued VALUES (?, ?)");
        select_ = prepare("SELECT value FROM queued WHERE key >= ? AND key < ? ORDER BY key");
        delete_ = prepare("DELETE FROM queued WHERE key >= ? AND key < ?");
    }

    void put(std::uint64_t key, std::string_view bytes) {
        begin();
        bind(insert_, 1, key);
        check(sqlite3_bind_blob64(insert_.get(), 2, bytes.data(), bytes.size(), SQLITE_STATIC));
        step(insert_);
    }

    template <std::invocable<std::string_view> Visitor>
    void take(std::uint64_t from, std::uint64_t to, const Visitor& each) {
        begin();
        for (const statement* query : {&select_, &delete_}) {
            bind(*query, 1, from);
            bind(*query, 2, to);
        }
        while (step(select_)) {
            each({static_cast<const char*>(sqlite3_column_blob(select_.get(), 0)),
                  static_cast<std::size_t>(sqlite3_column_bytes(select_.get(), 0))});
        }
        step(delete_);
    }

    void sync() {
        if (std::exchange(in_transaction_, false)) step(commit_);
    }

    void close() {
        for (statement* query : {&begin_, &commit_, &insert_, &select_, &delete_}) query->reset();
        connection_.reset();
    }

private:
    struct closer {
        void operator()(sqlite3* handle) const noexcept { sqlite3_close(handle); }
        void operator()(sqlite3_stmt* handle) const noexcept { sqlite3_finalize(handle); }
    };
    using statement = std::unique_ptr<sqlite3_stmt, closer>;

    static void check(int result) {
        if (result != SQLITE_OK) throw std::runtime_error{std::string{"SQLite: "} + sqlite3_errstr(result)};
    }

    static void bind(const statement& query, int place, std::uint64_t key) {
        check(sqlite3_bind_int64(query.get(), place, static_cast<sqlite3_int64>(key)));
    }

    /// Says whether there is a row. If not, the statement is ready to run again.
    static bool step(const statement& query) {
        if (sqlite3_step(query.get()) == SQLITE_ROW) return true;
        check(sqlite3_reset(query.get()));
        return false;
    }

    statement prepare(const char* text) {
        sqlite3_stmt* prepared = nullptr;
        check(sqlite3_prepare_v2(connection_.get(), text, -1, &prepared, nullptr));
        return statement{prepared};
    }

    void begin() {
        if (!std::exchange(in_transaction_, true)) step(begin_);
    }

    std::unique_ptr<sqlite3, closer> connection_;
    statement begin_;
    statement commit_;
    statement insert_;
    statement select_;
    statement delete_;
    bool in_transaction_ = false;
};

} // namespace bench
