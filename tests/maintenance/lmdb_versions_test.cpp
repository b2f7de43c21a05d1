// LMDB 0.9 and 1.0 cannot open each other's files.

#include "support/testing.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;

TEST_SUITE_BEGIN("lmdb_versions");

// Both hold the same queues. The second is `duraq import` of additions.archive, with LMDB 1.0.1 on x86-64.
TEST_CASE("a healthy store of the other LMDB is named as such, and one of this LMDB opens") {
    const fs::path here = fs::path{__FILE__}.parent_path();
    for (const int major : {0, 1}) {
        CAPTURE(major);
        const scratch place;
        const std::string path = place / "store";
        fs::create_directory(path);
        copy_files(major == 0 ? here.parent_path() / "release/format-2/additions" : here / "lmdb-1.0", path);
        if (major == MDB_VERSION_MAJOR && sizeof(void*) == 8) {
            CHECK(duraq::verify_store(path).empty());
            const auto queues = duraq::store{path, {.log = nullptr}}.queues();
            const auto late = std::ranges::find(queues, "late", &duraq::queue_info::name);
            CHECK((late != queues.end() && late->size == 3));
            continue;
        }
        const std::string writer = fmt::format("by a 64-bit program with LMDB {},", major == 0 ? "0.9" : "1.0");
        const std::string before = read_file(path + "/data.mdb");
        const auto is_refused = [&](const std::function<void()>& action) {
            check_error(duraq::errc::unsupported_format, {writer, "duraq export", "duraq import"}, action);
        };
        // A store that has been open has a lock file, and is read in another way.
        for (const bool has_lock_file : {false, true}) {
            if (has_lock_file) write_file(path + "/lock.mdb", "");
            is_refused([&] { const duraq::store store{path}; });
            is_refused([&] { const duraq::store_reader reader{path}; });
            is_refused([&] { std::ignore = duraq::verify_store(path); });
            is_refused([&] { std::ignore = duraq::salvage_store(path, place / "salvaged"); });
            is_refused([&] { duraq::export_store(path, place / "archive"); });
            is_refused([&] { duraq::compact_store(path); });
        }
        CHECK((read_file(path + "/data.mdb") == before));
    }
}

TEST_SUITE_END();
