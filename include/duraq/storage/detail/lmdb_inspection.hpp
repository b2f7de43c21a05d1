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

[[nodiscard]] inline std::string describe(build one) {
    return fmt::format("a {}-bit program with LMDB {}", 8 * one.word_bytes, one.is_1_0 ? "1.0" : "0.9");
}

/// The newest commit of a file, whose writer may be running.
[[nodiscard]] inline page_file::commit last_commit_in(const page_file& file, const std::string& path) {
    const auto last = file.last_commit();
    if (const build writer = file.written_by().value_or(this_build); !last && writer != this_build) {
        fail(
            errc::unsupported_format,
            "'{}' was written by {}, and this is {}; run `duraq export` from a build like that one, and `duraq import` "
            "from this one",
            path, describe(writer), describe(this_build));
    }
    // Let LMDB try to open the file, since its error says best what is wrong.
    if (!last && file.whole_pages() >= 2)
        environment{path + "/data.mdb", MDB_NOSUBDIR | MDB_NOLOCK | MDB_RDONLY, small_map_bytes};
    return naming_damage(path, [&] {
        if (file.whole_pages() < 2) malformed("it is truncated");
        // LMDB finds a commit's page by its number.
        if (!file.commit_in(0) || !file.commit_in(1) || file.commit_in(last->number % 2)->number < last->number)
            malformed("the description of a commit is wrong");
        // LMDB maps all pages up to `last_page`. The file may lack only free pages, and listing each takes a word.
        if (last->last_page >= file.whole_pages() * (1 + (file.page_bytes() / sizeof(std::size_t))))
            malformed("it is truncated, or the description of the last commit is wrong");
        return *last;
    });
}

/// False only if the first page of records is intact and lacks the marker.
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

/// The highest key in a commit's list of free pages, which is that commit's true number. 0 if it cannot be read.
[[nodiscard]] inline std::size_t number_in_free_list(const page_file& file, const page_file::tree& free_list) {
    std::size_t number = 0;
    if (free_list.depth == 0) return number;
    tolerate(errc::damaged, [&] {
        std::uint64_t page = free_list.root;
        for (unsigned height = free_list.depth; height > 1; --height) page = file.nodes_of(page).back().page;
        byte_reader key{file.nodes_of(page).back().key};
        number = page_file::native<std::size_t>(key);
    });
    return number;
}

/// LMDB takes the commit with the higher number. If either number is damaged, that can be the earlier commit.
[[nodiscard]] inline bool hides_later_commit(const page_file& file, const page_file::commit& last) {
    const std::size_t other_page = (last.number + 1) % 2;
    const auto other = file.commit_in(other_page);
    const std::size_t own_number = number_in_free_list(file, last.free_list);
    if (!other || own_number == 0 || number_in_free_list(file, other->free_list) != own_number + 1) return false;
    // A running writer may have made that commit just now.
    const auto again = file.commit_in(other_page);
    if (!again || again->number > last.number) return false;
    // When LMDB fails to write a commit's description, it leaves the new trees there under the old number.
    return last.number != own_number || again->number + 1 != last.number;
}

/// Checks what LMDB needs in order to find the marker.
[[nodiscard]] inline page_check begin_check(const page_file& file, const page_file::commit& last,
                                            const std::string& path) {
    if (!may_have_marker(file, last.records)) fail_without_marker(path);
    return naming_damage(path, [&] {
        if (hides_later_commit(file, last)) malformed("the number of a commit is wrong");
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

/// Checks a store that nothing is writing. The result has the pages that are still unchecked.
inline page_check inspect(const std::string& path, bool checks_all = false) {
    const os::mapped_file data = map_data_file(path);
    const page_file file{data.bytes()};
    const page_file::commit last = last_commit_in(file, path);
    page_check pages = begin_check(file, last, path);
    if (checks_all) naming_damage(path, [&] { (pages = page_check{file, last}).check_all(file, [](std::size_t) {}); });
    return pages;
}

} // namespace duraq::detail::lmdb
