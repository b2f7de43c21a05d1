#pragma once

#include <duraq/duraq.hpp>

#include <sqlite3.h>

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace examples {

/// A storage policy on one SQLite table. SQLite orders blobs as memcmp does.
class sqlite_storage {
public:
    static constexpr bool durable = true;

    explicit sqlite_storage(std::string directory) : directory_{std::move(directory)} {
        std::filesystem::create_directories(directory_);
        sqlite3* opened = nullptr;
        const int result = sqlite3_open((directory_ + "/records.sqlite").c_str(), &opened);
        database_.reset(opened);
        check(result);
        // The lock is kept until the database is closed, so a second store is refused.
        run("PRAGMA locking_mode = EXCLUSIVE");
        run("PRAGMA journal_mode = WAL");
        run("PRAGMA synchronous = FULL");
        run("CREATE TABLE IF NOT EXISTS records (key BLOB PRIMARY KEY, value BLOB NOT NULL)");
    }

    [[nodiscard]] std::string name() const { return directory_; }

    /// With this, the store keeps its side files here, and a killed process loses nothing.
    [[nodiscard]] std::string directory() const { return directory_; }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) {
        const statement row = prepare("SELECT value FROM records WHERE key = ?", {key});
        if (!step(row)) return std::nullopt;
        return std::string{column(row, 0)};
    }

    void scan(std::string_view from, std::string_view to, const duraq::scan_visitor& each) {
        const statement row =
            prepare("SELECT key, value FROM records WHERE key >= ? AND key < ? ORDER BY key", {from, to});
        while (step(row) && each(column(row, 0), column(row, 1))) {}
    }

    void apply(std::span<const duraq::storage_write> writes) {
        run("BEGIN");
        try {
            for (const duraq::storage_write& write : writes) {
                if (write.what == duraq::storage_write::action::put) {
                    run("INSERT OR REPLACE INTO records VALUES (?, ?)", {write.key, write.value});
                } else {
                    run("DELETE FROM records WHERE key >= ? AND key < ?", {write.key, write.end_key});
                }
            }
            run("COMMIT");
        } catch (...) {
            // After some failures SQLite has rolled back already, so the result is of no interest.
            sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
            throw;
        }
    }

private:
    using statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

    void check(int result) const {
        if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
        const duraq::errc code = result == SQLITE_BUSY   ? duraq::errc::in_use
                                 : result == SQLITE_FULL ? duraq::errc::no_space
                                                         : duraq::errc::storage_failure;
        throw duraq::error{code, "SQLite failed in '" + directory_ + "': " + sqlite3_errmsg(database_.get())};
    }

    statement prepare(const char* sql, std::initializer_list<std::string_view> blobs) {
        sqlite3_stmt* prepared = nullptr;
        check(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr));
        statement owned{prepared, sqlite3_finalize};
        int place = 0;
        for (const std::string_view blob : blobs) {
            // A null pointer would bind NULL, and not an empty blob.
            check(sqlite3_bind_blob64(prepared, ++place, blob.empty() ? "" : blob.data(), blob.size(), SQLITE_STATIC));
        }
        return owned;
    }

    /// Says whether there is another row.
    bool step(const statement& row) {
        const int result = sqlite3_step(row.get());
        check(result);
        return result == SQLITE_ROW;
    }

    void run(const char* sql, std::initializer_list<std::string_view> blobs = {}) { step(prepare(sql, blobs)); }

    static std::string_view column(const statement& row, int place) {
        const auto* bytes = static_cast<const char*>(sqlite3_column_blob(row.get(), place));
        return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(row.get(), place))};
    }

    std::string directory_;
    std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
};

} // namespace examples
