#pragma once

#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/lmdb_directory.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail::lmdb {

/// Ample, since a writer may be growing the file.
inline constexpr std::size_t reading_map_bytes = std::size_t{1} << (sizeof(void*) >= 8 ? 38U : 30U);

/// One commit of an LMDB store, which may be in use elsewhere, as a storage that can only be read.
class view {
public:
    static constexpr bool durable = false;

    explicit view(const std::string& path) : state_{std::make_unique<state>(existing_store(path))} {}

    [[nodiscard]] std::string name() const { return directory(); }
    [[nodiscard]] std::string directory() const { return state_->place.path(); }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        if (!state_->records.find(key)) return std::nullopt;
        return std::string{state_->records.value()};
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        transaction& records = state_->records;
        bool found = records.seek(from);
        while (found && records.key() < to && each(records.key(), records.value())) found = records.next();
    }

    void apply(std::span<const storage_write> /*writes*/) const {
        fail(errc::not_supported, "store '{}' is open only for reading", name());
    }

private:
    struct state {
        explicit state(const std::string& path)
            : place{os::file::directory(path)}, use{place}, database{path, MDB_RDONLY, reading_map_bytes},
              records{database, MDB_RDONLY} {}

        os::file place;
        claim use;
        environment database;
        transaction records;
    };

    std::unique_ptr<state> state_;
};

/// Visits every record, and throws if damaged pages hide or disorder any, which LMDB does not notice.
template <std::invocable<std::string_view, std::string_view> Visitor>
void for_each_record(const environment& database, const Visitor& each) {
    transaction records{database, MDB_RDONLY};
    const std::uint64_t file_bytes = database.page_count() * database.page_bytes();
    std::uint64_t count = 0;
    for (std::string_view previous; records.next(); previous = records.key(), ++count) {
        if (records.key() <= previous || records.value().size() > file_bytes) database.check(MDB_CORRUPTED, "read");
        each(records.key(), records.value());
    }
    if (count != records.count()) database.check(MDB_CORRUPTED, "read");
}

/// Throws if LMDB's own structures are damaged. Such damage can also crash it.
inline void require_sound_pages(const std::string& path, const progress_sink& progress) {
    const os::file place = os::file::directory(existing_store(path));
    const claim use{place};
    const environment database{path, MDB_RDONLY, reading_map_bytes};
    progress_meter meter{progress, database.pages_in_use() * database.page_bytes()};
    for_each_record(database, [&](std::string_view key, std::string_view value) {
        // A value that lies past the end of the file shows only when it is touched.
        [[maybe_unused]] const volatile char last = value.empty() ? '\0' : value.back();
        meter.add(key.size() + value.size());
    });
    // A page that is listed twice would be given to two owners.
    transaction lists{database, MDB_RDONLY, transaction::database::free_pages};
    std::vector<bool> is_free(database.page_count());
    while (lists.next()) {
        for (const std::size_t page : page_file::free_pages_in(lists.value())) {
            if (page < 2 || page >= is_free.size() || is_free[page])
                fail(errc::damaged, "store '{}' is damaged: LMDB's list of free pages is wrong; salvage it", path);
            is_free[page] = true;
        }
    }
}

} // namespace duraq::detail::lmdb
