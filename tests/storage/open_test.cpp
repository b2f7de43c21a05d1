// Bad paths, foreign and damaged files, and the facts about LMDB that opening relies on.

#include "support/child.hpp"
#include "support/rig.hpp"

using namespace testing;
using duraq::errc;
namespace detail = duraq::detail;

namespace {

void make_store(const std::string& path, int values = 3) {
    duraq::store store{path};
    auto queue = store.data_queue<double>(1);
    push_range(queue, 1, values);
}

void check_refused(const std::string& path, errc code, std::initializer_list<std::string_view> phrases) {
    const auto before = files_in(path);
    check_error(code, phrases, [&] { const duraq::store store{path}; });
    CHECK((files_in(path) == before));
}

/// Changes the first record of a family behind the engine's back. An empty result erases it.
void alter_record(const std::string& path, char family, const std::function<std::string(std::string)>& change) {
    duraq::lmdb_storage storage{path};
    std::string key;
    std::string value;
    storage.scan(std::string{family}, "\xff", [&](std::string_view found_key, std::string_view found_value) {
        key = found_key;
        value = change(std::string{found_value});
        return false;
    });
    REQUIRE(key.starts_with(family));
    const std::string end = key + '\0';
    using action = duraq::storage_write::action;
    storage.apply(std::array{duraq::storage_write{value.empty() ? action::erase : action::put, key, value, end}});
}

std::string flip_a_bit(std::string value) {
    value[value.size() / 2] ^= 1;
    return value;
}

} // namespace

TEST_SUITE_BEGIN("open");

TEST_CASE("paths with spaces, non-ASCII letters and missing parents work, and the files are private") {
    const scratch directory;
    const std::string path = directory / "Werk Süd/工場 1.db";
    make_store(path);
    CHECK(duraq::store{fs::path{path}}.queues().at(0).size == 3);
    for (const auto& file : fs::recursive_directory_iterator{directory.root()}) {
        CHECK((file.status().permissions() & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none);
    }
}

TEST_CASE("a path that is a file, or no path, is refused") {
    const scratch directory;
    write_file(directory / "notes", "mine");
    check_error(errc::bad_path, {"notes", "is a file"}, [&] { const duraq::store store{directory / "notes"}; });
    check_error(errc::bad_path, {"notes/inner", "Not a directory"},
                [&] { const duraq::store store{directory / "notes/inner"}; });
    check_error(errc::bad_path, {"not a path"}, [] { const duraq::store store{""}; });
    CHECK(read_file(directory / "notes") == "mine");
}

TEST_CASE("a path that is not writable is refused") {
    const scratch directory;
    make_store(directory / "old");
    const auto before = files_in(directory / "old");
    const auto read_only =
        fs::perms::all & ~(fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write);
    for (const char* name : {".", "old"}) fs::permissions(directory / name, read_only);
    for (const char* name : {"old", "new"}) {
        child user{[&] {
            // Root may write anywhere.
            if (geteuid() == 0 && setuid(65534) != 0) return 98;
            const duraq::store store{directory / name};
            return 0;
        }};
        CHECK(user.wait() == static_cast<int>(errc::bad_path));
    }
    for (const char* name : {".", "old"}) fs::permissions(directory / name, fs::perms::owner_all);
    CHECK((files_in(directory / "old") == before));
    CHECK_FALSE(fs::exists(directory / "new"));
}

TEST_CASE("nonsense options are refused by name, before anything is created") {
    const scratch directory;
    const std::string path = directory / "store";
    check_error(errc::invalid_argument, {"commit_interval"},
                [&] { const duraq::store store{path, {.commit_interval = {}}}; });
    check_error(errc::invalid_argument, {"memory_budget_bytes"},
                [&] { const duraq::store store{path, {.memory_budget_bytes = 1}}; });
    CHECK_FALSE(fs::exists(path));
    check_error(errc::invalid_argument, {"sampling_interval_ticks"},
                [&] { (void)duraq::store{path}.data_queue<int>(1, {.sampling_interval_ticks = -1}); });
}

TEST_CASE("a store that is open is refused, by any path and in any process") {
    rig<> store;
    const scratch directory;
    fs::create_directory_symlink(store.path(), directory / "link");
    check_refused(store.path(), errc::in_use, {store.path(), "already open"});
    check_refused(directory / "link", errc::in_use, {"already open"});
    CHECK(child{[&] { return duraq::store{store.path()}.commit() ? 0 : 98; }}.wait() == static_cast<int>(errc::in_use));
    store.close();
    CHECK(duraq::store{store.path()}.queues().empty());
}

TEST_CASE("no descriptor of a store passes to another program") {
    rig<> store;
    int seen = 0;
    for (const auto& link : fs::directory_iterator{"/proc/self/fd"}) {
        if (!fs::read_symlink(link).string().starts_with(store.path())) continue;
        ++seen;
        CHECK((fcntl(std::stoi(link.path().filename()), F_GETFD) & FD_CLOEXEC) != 0);
    }
    CHECK(seen >= 5);
}

TEST_CASE("someone else's database is refused") {
    const scratch directory;
    {
        const detail::lmdb::environment theirs{directory.root(), 0, 1 << 20};
        detail::lmdb::transaction first{theirs, 0};
        SUBCASE("with data") {
            first.put("customer", "17");
        }
        SUBCASE("while empty") {}
        first.commit();
    }
    fs::remove(directory / "lock.mdb");
    check_refused(directory.root(), errc::not_a_store, {directory.root(), "another program's LMDB database"});

    duraq::memory_storage used;
    used.apply(std::array{duraq::storage_write{.key = "customer", .value = "17"}});
    check_error(errc::not_a_store, {"not a duraq store"},
                [&] { const duraq::basic_store<duraq::policies<duraq::memory_storage>> store{used}; });
}

TEST_CASE("a newer format is refused by number") {
    const scratch directory;
    make_store(directory.root());
    detail::write_batch batch;
    batch.put(detail::keys::format,
              [](std::string& out) { detail::put_little(out.append("duraq"), std::uint32_t{77}); });
    duraq::lmdb_storage{directory.root()}.apply(batch.writes());
    check_refused(directory.root(), errc::unsupported_format, {"format 77", "newer release"});
}

TEST_CASE("a queue opened as another kind, type or serializer is refused") {
    const scratch directory;
    make_store(directory.root());
    const auto before = files_in(directory.root());
    {
        duraq::store store{directory.root()};
        check_error(errc::type_mismatch, {"queue 1", "kind data", "kind event"},
                    [&] { (void)store.event_queue<double>(1); });
        check_error(errc::type_mismatch, {"float64", "int64"}, [&] { (void)store.data_queue<std::int64_t>(1); });
        check_error(errc::type_mismatch, {"packed", "native"},
                    [&] { (void)store.data_queue<double, duraq::native_serializer>(1); });
    }
    CHECK((files_in(directory.root()) == before));
}

TEST_CASE("an empty, truncated or missing data file is damage, not a new store") {
    const scratch directory;
    make_store(directory.root(), 100'000);
    const std::string data = directory / "data.mdb";
    for (const std::uintmax_t size : {fs::file_size(data) / 2, std::uintmax_t{8192}, std::uintmax_t{100}}) {
        fs::resize_file(data, size);
        check_refused(directory.root(), errc::damaged, {"data.mdb", "truncated"});
    }
    fs::resize_file(data, 0);
    check_refused(directory.root(), errc::damaged, {"data.mdb", "empty"});
    fs::remove(data);
    check_refused(directory.root(), errc::damaged, {"data.mdb", "missing"});
}

TEST_CASE("a healthy data file that is shorter than its last page opens") {
    const scratch directory;
    make_store(directory.root());
    const auto is_short = [&] {
        const detail::lmdb::environment database{directory.root(), MDB_RDONLY, 1 << 20};
        return fs::file_size(directory / "data.mdb") < database.page_count() * database.page_bytes();
    };
    // Pages that one transaction takes and frees again are never written.
    const std::string large(1 << 20, 'x');
    for (int round = 0; round < 5 && !is_short(); ++round) {
        using action = duraq::storage_write::action;
        duraq::lmdb_storage{directory.root()}.apply(
            std::array<duraq::storage_write, 2>{{{action::put, "x", large}, {action::erase, "x", {}, "y"}}});
    }
    REQUIRE(is_short());
    CHECK(duraq::store{directory.root()}.queues().at(0).size == 3);
}

TEST_CASE("a damaged or missing record is an error that names it") {
    for (const char family : {'f', 'j', 'm', 'q'}) {
        CAPTURE(family);
        const scratch directory;
        make_store(directory / "flipped");
        alter_record(directory / "flipped", family, flip_a_bit);
        check_refused(directory / "flipped", errc::damaged, {"flipped", "checksum"});
        make_store(directory / "erased");
        alter_record(directory / "erased", family, [](const std::string&) { return ""; });
        check_refused(directory / "erased", errc::damaged, {"erased", "missing"});
    }
}

TEST_CASE("a damaged or missing block is an error, never an empty queue, and skip gets past it") {
    const scratch directory;
    make_store(directory.root(), 200'000);
    SUBCASE("damaged") {
        alter_record(directory.root(), 'b', flip_a_bit);
    }
    SUBCASE("missing") {
        alter_record(directory.root(), 'b', [](const std::string&) { return ""; });
    }
    duraq::store store{directory.root()};
    auto queue = store.data_queue<double>(1);
    check_error(errc::damaged, {"queue 1", directory.root()}, [&] { queue.pop(); });
    CHECK(queue.size() == 200'000);
    queue.skip(149'000);
    CHECK(notation(queue.pop(2)) == "149001* 149002");
}

TEST_CASE("by option a damaged block is skipped, logged and marked as a gap") {
    const scratch directory;
    make_store(directory.root(), 200'000);
    alter_record(directory.root(), 'b', flip_a_bit);
    log_capture log;
    duraq::store store{directory.root(), {.skip_damaged_blocks = true, .log = log.sink()}};
    auto queue = store.data_queue<double>(1);
    const auto values = queue.pop(200'000);
    const std::uint64_t lost = queue.counters().dropped;
    REQUIRE((lost > 0 && lost < 100'000));
    CHECK(values.size() == 200'000 - lost);
    CHECK(notation(values.front()) == fmt::format("{}*", lost + 1));
    CHECK(log.has(fmt::format("{} values of queue 1 are skipped", lost)));
}

TEST_SUITE_END();
