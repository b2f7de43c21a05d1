#include "../failover/support.hpp"
#include "golden_recordings.hpp"

#include <duraq/maintenance.hpp>
#include <duraq/storage/encrypted.hpp>

using namespace testing;

namespace golden {
namespace {

using duraq::detail::any_storage;

constexpr std::array<std::byte, duraq::encryption_key_bytes> key{std::byte{1}, std::byte{2}, std::byte{3}};
const duraq::subscription_config enabled{.durable_subscriptions_enabled = true};
const duraq::store_options unhurried{.commit_interval = std::chrono::hours{1}, .log = nullptr};

any_storage mirror_at(const std::string& path, const redis_server& server, bool promote,
                      std::function<void()> after_batch = {}) {
    return any_storage{duraq::mirror_storage{
        duraq::lmdb_storage{path},
        duraq::encrypted_storage{watched_redis{quiet_redis(server.url()), std::move(after_batch)}, key},
        {.promote = promote, .timeout = std::chrono::minutes{1}, .numbers_skipped = numbers_skipped, .log = nullptr}}};
}

/// Makes what each format-N/ holds:
///
/// | File          | Is |
/// |---------------|----|
/// | dump.rdb      | Redis with a mirror's encrypted copy, part of which is still in its inbox. |
/// | store/        | Its standby after a power cut, with a second set of queues in the side files only. |
/// | store.archive | The export of that. |
void write_files(const std::string& directory) {
    const scratch place;
    const redis_server server{{"--dir", directory}};
    { const subscriptions::store_type empty{mirror_at(place / "active", server, false), unhurried}; }
    {
        subscriptions store{enabled, [&] { return any_storage{duraq::lmdb_storage{place / "active"}}; }, unhurried};
        write_subscriptions(store);
        write_queues(store.store(), 1);
    }
    std::atomic<bool> saved = false;
    const auto save_with_inbox = [&] {
        duraq::encrypted_storage copy{quiet_redis(server.url()), key};
        using namespace duraq::detail::mirror;
        if (!saved && get_record<copy_state>(copy).value_or(copy_state{}).has_inbox())
            saved = server.ask({"SAVE"}).text() == "OK";
    };
    {
        const subscriptions::store_type caught_up{mirror_at(place / "active", server, false, save_with_inbox),
                                                  unhurried};
    }
    REQUIRE(saved);

    subscriptions::store_type standby{mirror_at(place / "standby", server, true), unhurried};
    standby.sync();
    write_queues(standby, 11);
    standby.sync();
    fs::copy(place / "standby", directory + "/store");
    simulate_reboot(directory + "/store");
    duraq::export_store(directory + "/store", directory + "/store.archive");
    fs::remove(directory + "/store/lock.mdb");
}

/// From format 2 on: additions/ is a store after a power cut, and additions.archive its export.
void write_addition_files(const std::string& directory) {
    const scratch place;
    duraq::store store{place.root(), unhurried};
    write_additions(store);
    fs::copy(place.root(), directory + "/additions");
    simulate_reboot(directory + "/additions");
    duraq::export_store(directory + "/additions", directory + "/additions.archive");
    fs::remove(directory + "/additions/lock.mdb");
}

/// From format 3 on: recordings/ is a store after a power cut, and recordings.archive its export.
void write_recording_files(const std::string& directory) {
    const scratch place;
    keeping_server server{place.root()};
    write_recordings(server);
    fs::copy(place.root(), directory + "/recordings");
    simulate_reboot(directory + "/recordings");
    duraq::export_store(directory + "/recordings", directory + "/recordings.archive");
    fs::remove(directory + "/recordings/lock.mdb");
}

std::map<std::string, std::string> records_at(const std::string& path, std::string_view from, std::string_view to) {
    std::map<std::string, std::string> records;
    duraq::lmdb_storage{path}.scan(from, to, [&](auto one, auto value) { return records.emplace(one, value).second; });
    return records;
}

char format_at(const std::string& path) {
    return records_at(path, "f", "g").at("f").at(duraq::detail::format_magic.size());
}

void check_store(const std::string& path, std::initializer_list<std::uint32_t> queue_sets) {
    CAPTURE(path);
    CHECK(duraq::verify_store(path) == words{});
    subscriptions store{enabled, [&] { return any_storage{duraq::lmdb_storage{path}}; }, unhurried};
    check_subscriptions(store);
    CHECK(store.store().queues().size() == 3 + (6 * queue_sets.size()));
    for (const std::uint32_t base : queue_sets) check_queues(store.store(), base);
}

void check_files(const std::string& directory, bool is_for_this_lmdb) {
    const scratch place;
    fs::copy(directory, place.root(), fs::copy_options::recursive);
    if (is_for_this_lmdb) {
        check_store(place / "store", {1, 11});
    } else {
        check_error(duraq::errc::unsupported_format, {"export"}, [&] { const duraq::store store{place / "store"}; });
    }

    if (fs::exists(place / "additions")) {
        if (is_for_this_lmdb) check_additions(duraq::store{place / "additions", unhurried});
        duraq::import_store(place / "additions.archive", place / "added");
        check_additions(duraq::store{place / "added", unhurried});
    }

    if (fs::exists(place / "recordings")) {
        if (is_for_this_lmdb) check_recordings(place / "recordings");
        duraq::import_store(place / "recordings.archive", place / "recorded");
        CHECK(duraq::verify_store(place / "recorded") == words{});
        check_recordings(place / "recorded");
    }

    duraq::import_store(place / "store.archive", place / "imported");
    check_store(place / "imported", {1, 11});

    const redis_server server{{"--dir", place.root()}};
    { const subscriptions::store_type standby{mirror_at(place / "promoted", server, true), unhurried}; }
    check_store(place / "promoted", {1});
}

} // namespace
} // namespace golden

TEST_SUITE_BEGIN("golden");

TEST_CASE("the store, the archive and the shared copy of format 1 are read whole") {
    golden::check_files(fs::path{__FILE__}.parent_path() / "format-1", MDB_VERSION_MAJOR == 0 && sizeof(void*) == 8);
}

TEST_CASE("so are those of format 2") {
    golden::check_files(fs::path{__FILE__}.parent_path() / "format-2", MDB_VERSION_MAJOR == 0 && sizeof(void*) == 8);
}

TEST_CASE("so are those of format 3, with its named readers and recordings") {
    const fs::path directory = fs::path{__FILE__}.parent_path() / "format-3";
    REQUIRE(fs::exists(directory / "recordings"));
    golden::check_files(directory, MDB_VERSION_MAJOR == 0 && sizeof(void*) == 8);
}

TEST_CASE("only a writer takes a store to the present format, and its backlog stays as it is") {
    const scratch place;
    const std::string path = place / "store";
    duraq::import_store(fs::path{__FILE__}.parent_path() / "format-1" / "store.archive", path);
    const auto blocks = golden::records_at(path, "b", "c");
    REQUIRE_FALSE(blocks.empty());
    const auto files = files_in(path);
    CHECK(duraq::verify_store(path).empty());
    CHECK_FALSE(duraq::store_reader{path}.queues().empty());
    duraq::export_store(path, place / "archive");
    CHECK(duraq::salvage_store(path, place / "salvaged") ==
          golden::words{"the side files may lack the latest changes"});
    CHECK((files_in(path) == files));
    duraq::compact_store(path);
    CHECK(golden::format_at(path) == 1);

    { const duraq::store opened{path, golden::unhurried}; }
    CHECK(golden::format_at(path) == 3);
    CHECK((golden::records_at(path, "b", "c") == blocks));

    for (const int first : {701, 2701}) {
        duraq::store store{path, golden::unhurried};
        auto readings = store.data_queue<double>(1);
        for (int number = first; number < first + 2000; ++number) readings.push(golden::reading(number));
    }
    duraq::store store{path, golden::unhurried};
    int number = 5;
    for (const auto& found : store.data_queue<double>(1).pop(9999))
        REQUIRE(found.value == golden::reading(++number).value);
    CHECK(number == 4700);
}

TEST_CASE("the same files are read whole when they are written today") {
    const scratch place;
    golden::write_files(place.root());
    golden::write_addition_files(place.root());
    golden::write_recording_files(place.root());
    golden::check_files(place.root(), true);
    // For the files of a new format.
    if (const char* target = std::getenv("DURAQ_KEEP_GOLDEN"))
        fs::copy(place.root(), target, fs::copy_options::recursive);
}

TEST_SUITE_END();
