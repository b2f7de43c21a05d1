#pragma once

#include <duraq/core/detail/platform/files.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/lmdb_handles.hpp>
#include <duraq/storage/detail/lmdb_page_check.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Finds out, without writing and without trusting a page, whether a data file is ours and can be opened.
namespace duraq::detail::lmdb {

/// Tells our databases from other people's. It sorts before every key of a store.
inline constexpr std::string_view marker_key{"\0duraq", 6};

inline constexpr std::size_t small_map_bytes = std::size_t{1} << 20U;

/// Only the pages of LMDB 0.9 are known. Those of a later one are left to LMDB.
inline constexpr bool knows_pages = MDB_VERSION_MAJOR == 0;

/// Runs `action`, and names the store if that finds a damaged page.
template <std::invocable Action>
auto naming_damage(const std::string& path, const Action& action) {
    try {
        return action();
    } catch (const error& failure) {
        if (!is_malformed(failure)) throw;
        fail(errc::damaged, "'{}/data.mdb' is damaged: {}; restore it from a backup, or salvage it", path,
             std::string_view{failure.what()}.substr(malformed_prefix.size()));
    }
}

[[noreturn]] inline void fail_without_marker(const std::string& path) {
    if (os::status_of(path + "/side.0"))
        fail(errc::damaged, "'{}/data.mdb' has lost its first key; restore it from a backup, or salvage it", path);
    fail(errc::not_a_store, "'{}' holds another program's LMDB database; choose another directory", path);
}

/// The newest commit of a file, whose writer may be running.
[[nodiscard]] inline page_file::commit last_commit_in(const page_file& file, const std::string& path) {
    const auto last = file.last_commit();
    if (!last && file.has_other_word_size()) {
        fail(errc::unsupported_format,
             "'{}' was written by a {}-bit program, and this one is not; export it there, and import the archive here",
             path, sizeof(std::size_t) == 8 ? 32 : 64);
    }
    // LMDB knows best why it is none of its files.
    if (!last && file.whole_pages() >= 2)
        environment{path + "/data.mdb", MDB_NOSUBDIR | MDB_NOLOCK | MDB_RDONLY, small_map_bytes};
    return naming_damage(path, [&] {
        if (file.whole_pages() < 2) malformed("it is truncated");
        // LMDB finds a commit's page by its number.
        if (!file.commit_in(0) || !file.commit_in(1) || file.commit_in(last->number % 2)->number < last->number)
            malformed("the description of a commit is wrong");
        // LMDB maps that many. A page that the file lacks must be listed as free, which takes a word.
        if (last->last_page >= file.whole_pages() * (1 + (file.page_bytes() / sizeof(std::size_t))))
            malformed("it is truncated, or the description of the last commit is wrong");
        return *last;
    });
}

/// False only if the first page of records is whole and lacks it.
[[nodiscard]] inline bool may_have_marker(const page_file& file, const page_file::tree& records) {
    if (records.depth == 0) return records.root != ~std::size_t{0};
    bool found = true;
    tolerate(errc::damaged, [&] {
        std::uint64_t page = records.root;
        for (unsigned height = records.depth; height > 1; --height) page = file.nodes_of(page).front().page;
        found = file.nodes_of(page).front().key == marker_key;
    });
    return found;
}

/// Checks what LMDB needs in order to find the marker.
[[nodiscard]] inline page_check begin_check(const page_file& file, const page_file::commit& last,
                                            const std::string& path) {
    if (!may_have_marker(file, last.records)) fail_without_marker(path);
    return naming_damage(path, [&] {
        page_check pages{file, last};
        pages.check_around(file, marker_key, marker_key);
        return pages;
    });
}

/// Visits the keys from `from` up to `to`. `check` is page_check::check_around(), or returns nothing if all is checked.
template <std::invocable<std::string_view, std::string_view> Check>
void scan_checked(transaction& view, std::string_view from, std::string_view to, const scan_visitor& each,
                  const Check& check) {
    std::optional<std::string> safe_below = check(from, from);
    for (bool found = view.seek(from); found && view.key() < to && each(view.key(), view.value());
         found = view.next()) {
        if (safe_below && view.key() >= *safe_below) safe_below = check(view.key(), view.key());
    }
}

[[nodiscard]] inline os::mapped_file map_data_file(const std::string& path) {
    const auto found = os::status_of(path + "/data.mdb");
    if (!found) fail(errc::bad_path, "'{}' holds no store; name a store's directory", path);
    if (found->size == 0) fail(errc::damaged, "'{}/data.mdb' is empty; restore it from a backup", path);
    return os::mapped_file{path + "/data.mdb"};
}

/// For a store that nothing is writing. Returns what is left to check, if the pages are known.
inline std::optional<page_check> inspect(const std::string& path, bool checks_all = false) {
    const os::mapped_file data = map_data_file(path);
    if constexpr (knows_pages) {
        const page_file file{data.bytes()};
        const page_file::commit last = last_commit_in(file, path);
        page_check pages = begin_check(file, last, path);
        if (checks_all)
            naming_damage(path, [&] { (pages = page_check{file, last}).check_all(file, [](std::size_t) {}); });
        return pages;
    }
    const environment database{path + "/data.mdb", MDB_NOSUBDIR | MDB_NOLOCK | MDB_RDONLY, small_map_bytes};
    // Free pages at the end need not have been written, but those in use must be there.
    if (data.bytes().size() / database.page_bytes() < database.pages_in_use())
        naming_damage(path, [] { malformed("it is truncated"); });
    if (!transaction{database, MDB_RDONLY}.find(marker_key)) fail_without_marker(path);
    return std::nullopt;
}

} // namespace duraq::detail::lmdb
