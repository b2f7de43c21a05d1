#include "support/plant_store.hpp"
#include "support/soak.hpp"
#ifndef _WIN32
#include "support/child.hpp"
#endif

#include <thread>

using namespace testing;
using duraq::errc;

namespace {

void put_raw(duraq::storage_policy auto&& storage, std::string_view key, std::string_view value) {
    storage.apply(std::array{duraq::storage_write{.key = key, .value = value}});
}

std::string findings_of(const std::string& path) {
    std::string text;
    for (const std::string& finding : duraq::verify_store(path)) text += finding + "\n";
    return text;
}

/// Checks that a task reports more than its end, never goes back, and ends at the whole.
void check_progress(const std::function<void(const duraq::progress_sink&)>& task) {
    std::vector<double> shares;
    task([&](std::uint64_t done, std::uint64_t total) {
        shares.push_back(static_cast<double>(done) / static_cast<double>(total));
    });
    REQUIRE(shares.size() > 2);
    CHECK(std::ranges::is_sorted(shares));
    CHECK(shares.back() == 1);
}

} // namespace

TEST_SUITE_BEGIN("maintenance");

TEST_CASE("a reader sees what a killed server had accepted, and changes nothing") {
    server at;
    run_plant(at);
    check_error(errc::in_use, {"this process"}, [&] { const duraq::store_reader store{at.disk.path()}; });
    at.kill();
    const auto before = files_in(at.disk.path());
    {
        const duraq::store_reader store{at.disk.path()};
        const auto queues = store.queues();
        REQUIRE(queues.size() == 3);
        CHECK(queues[0].info.size == 1500);
        CHECK(queues[0].oldest_time == 1);
        CHECK((queues[0].stored_bytes > 100 && queues[0].stored_bytes < 18'000));
        CHECK(store.subscriptions().at(0).record.owner == alice);
        std::string events;
        store.read_queue(1, 2,
                         [&](const duraq::stored_value& one) { events += std::get<std::string>(one.value) + " "; });
        CHECK(events == "500 1000 1500 ");
        check_error(errc::invalid_argument, {"queue 9"}, [&] { store.read_queue(0, 9, {}); });
    }
    CHECK(duraq::verify_store(at.disk.path()).empty());
    CHECK((files_in(at.disk.path()) == before));
}

#ifndef _WIN32 // It forks.
TEST_CASE("a store that another process is writing can be read, verified and exported") {
    const scratch place;
    const shared<std::atomic<int>> pushed;
    child writer{[&] {
        duraq::store store{place / "store", {.commit_interval = std::chrono::milliseconds{1}}};
        for (auto queue = store.data_queue<int>(1, {.capacity = 5000});; ++*pushed) queue.push({*pushed - 100});
        return 0;
    }};
    for (int round = 1; round <= 5; ++round) {
        while (*pushed < round * 20'000 && writer.running()) std::this_thread::yield();
        CHECK(duraq::verify_store(place / "store").empty());
        std::vector<std::int64_t> values;
        duraq::store_reader{place / "store"}.read_queue(0, 1, [&](const duraq::stored_value& one) {
            if (one.value.index() != 0) values.push_back(std::get<std::int64_t>(one.value));
        });
        REQUIRE(!values.empty());
        CHECK(values.back() - values.front() + 1 == values.size());
    }
    duraq::export_store(place / "store", place / "backup");
    check_error(errc::in_use, {"another process"}, [&] { duraq::compact_store(place / "store"); });
    check_error(errc::in_use, {"another process"}, [&] { duraq::erase_queue(place / "store", 1); });
    CHECK(writer.kill() == -SIGKILL);

    std::ignore = duraq::salvage_store(place / "store", place / "salvaged");
    bool ends_in_gap = false;
    duraq::store_reader{place / "salvaged"}.read_queue(
        0, 1, [&](const duraq::stored_value& one) { ends_in_gap = one.value.index() == 0; });
    CHECK(ends_in_gap);

    duraq::import_store(place / "backup", place / "imported");
    CHECK(duraq::store{place / "imported", {.log = nullptr}}.statistics().opened_after_possible_loss);
}
#endif

TEST_CASE("an archive, and a salvage, of an intact store hold all of it") {
    server at;
    run_plant(at);
    at.disk->store().close();
    const std::string truth = plant_contents_of_copy(at.disk.path());
    CHECK(truth.find(" 1499 1500 \ne500 e1000 e1500 \n1 2 ") != std::string::npos);
    const scratch place;
    duraq::export_store(at.disk.path(), place / "backup");
    duraq::import_store(place / "backup", place / "imported/");
    CHECK(plant_contents(place / "imported") == truth);
    CHECK(duraq::salvage_store(at.disk.path(), place / "salvaged").empty());
    CHECK(plant_contents(place / "salvaged") == truth);

    check_error(errc::bad_path, {"exists"}, [&] { duraq::export_store(at.disk.path(), place / "backup"); });
    check_error(errc::bad_path, {"exists"}, [&] { duraq::import_store(place / "backup", at.disk.path()); });
    check_error(errc::bad_path, {"exists"}, [&] { (void)duraq::salvage_store(at.disk.path(), place / "imported"); });
    check_error(errc::bad_path, {"holds no store"}, [&] { (void)duraq::verify_store(place / "typo"); });
    check_error(errc::bad_path, {"holds no store"}, [&] { duraq::compact_store(place / "typo"); });
    const std::string archive = read_file(place / "backup");
    for (const std::string& bad :
         {archive.substr(0, archive.size() - 1), archive.substr(0, 15), std::string{archive}.replace(500, 2, "??")}) {
        write_file(place / "backup", bad);
        check_error(errc::damaged, {"checksum"}, [&] { duraq::import_store(place / "backup", place / "typo"); });
    }
    write_file(place / "backup", "");
    check_error(errc::not_a_store, {"not a duraq archive"},
                [&] { duraq::import_store(place / "backup", place / "typo"); });
    const auto interrupt = [](std::uint64_t, std::uint64_t) { throw std::runtime_error{"interrupted"}; };
    CHECK_THROWS((void)duraq::salvage_store(at.disk.path(), place / "typo", interrupt));
    CHECK_FALSE(fs::exists(place / "typo"));
}

#ifndef _WIN32 // It forks.
TEST_CASE("compacting returns space, and is safe to kill") {
    server at;
    run_plant(at);
    auto large = at.disk->store().event_queue<std::string>(8);
    large.push_all(std::vector(2000, std::string(1000, 'x')));
    at.disk->store().commit();
    large.erase();
    at.disk->store().commit();
    at.disk->store().data_queue<double>(7).push({-1});
    at.kill();
    const std::string truth = plant_contents_of_copy(at.disk.path());
    const auto before = fs::file_size(at.disk.path() + "/data.mdb");
    for (dice luck{3}; luck.below(30) != 0;) {
        child compactor{[&] { return duraq::compact_store(at.disk.path()), 0; }};
        std::this_thread::sleep_for(std::chrono::microseconds{luck.below(3000)});
        compactor.kill();
        REQUIRE(plant_contents_of_copy(at.disk.path()) == truth);
    }
    duraq::compact_store(at.disk.path());
    CHECK(fs::file_size(at.disk.path() + "/data.mdb") < before / 10);
    CHECK(plant_contents(at.disk.path()) == truth);
}
#endif

TEST_CASE("long work tells its progress") {
    server at;
    run_plant(at);
    at.disk->store().close();
    const scratch place;
    const std::string path = at.disk.path();
    check_progress([&](const auto& sink) { CHECK(duraq::verify_store(path, sink).empty()); });
    check_progress([&](const auto& sink) { CHECK(duraq::salvage_store(path, place / "salvaged", sink).empty()); });
    check_progress([&](const auto& sink) { duraq::export_store(path, place / "backup", sink); });
    check_progress([&](const auto& sink) { duraq::import_store(place / "backup", place / "imported", sink); });
    check_progress([&](const auto& sink) { duraq::compact_store(path, sink); });
}

TEST_CASE("a store on any storage can be imported, read, verified and exported") {
    server at;
    run_plant(at);
    at.disk->store().close();
    const scratch place;
    duraq::export_store(at.disk.path(), place / "backup");
    const duraq::memory_storage memory;
    check_error(errc::not_a_store, {"holds no store"}, [&] { (void)duraq::verify_store(memory); });
    const auto interrupt = [](std::uint64_t, std::uint64_t) { throw std::runtime_error{"interrupted"}; };
    CHECK_THROWS(duraq::import_store(place / "backup", memory, interrupt));
    duraq::import_store(place / "backup", memory);
    check_error(errc::bad_path, {"holds data"}, [&] { duraq::import_store(place / "backup", memory); });
    CHECK(duraq::verify_store(memory).empty());
    CHECK(duraq::store_reader{memory}.queues().at(0).info.size == 1500);
    duraq::export_store(memory, place / "again");
    CHECK((read_file(place / "again") == read_file(place / "backup")));

    put_raw(duraq::memory_storage{memory}, "rx", "no checksum");
    CHECK(duraq::verify_store(memory) == std::vector<std::string>{"the record 'rx' fails its checksum"});
    check_error(errc::damaged, {"'rx'"}, [&] { duraq::export_store(memory, place / "refused"); });
}

TEST_CASE("a storage's side files count, whatever its policy") {
    server at;
    run_plant(at);
    at.kill();
    const scratch place;
    CHECK(duraq::store_reader{duraq::lmdb_storage{at.disk.path()}}.queues().at(0).info.size == 1500);
    duraq::export_store(duraq::lmdb_storage{at.disk.path()}, place / "backup");
    duraq::import_store(place / "backup", duraq::lmdb_storage{place / "imported"});
    CHECK(findings_of(place / "imported").empty());
    CHECK(duraq::store_reader{place / "imported"}.queues().at(0).info.size == 1500);
}

TEST_CASE("a decorator's own keys are kept by compacting, and otherwise ignored") {
    server at;
    run_plant(at);
    at.disk->store().close();
    const scratch place;
    const std::string path = at.disk.path();
    duraq::export_store(path, place / "before");
    put_raw(duraq::lmdb_storage{path}, "\xffmirror", "identity");
    put_raw(duraq::lmdb_storage{path}, "\xff", "");
    duraq::compact_store(path);
    CHECK(duraq::lmdb_storage{path}.get("\xffmirror") == "identity");
    CHECK(duraq::store_reader{path}.queues().size() == 3);
    CHECK(findings_of(path).empty());
    duraq::export_store(path, place / "after");
    CHECK((read_file(place / "after") == read_file(place / "before")));
    CHECK(duraq::salvage_store(path, place / "salvaged").empty());
    CHECK_FALSE(duraq::lmdb_storage{place / "salvaged"}.get("\xffmirror"));
}

TEST_CASE("an encrypted store is called that and not damaged, and can be compacted") {
    const scratch place;
    const std::string path = place / "store";
    for (const char* key : {"f", "m"}) put_raw(duraq::lmdb_storage{path}, key, "\xE5\x01sealed");
    const auto refused = [](const std::function<void()>& call) {
        check_error(errc::access_denied, {"encrypted"}, call);
    };
    refused([&] { const duraq::store_reader store{path}; });
    refused([&] { (void)duraq::verify_store(path); });
    refused([&] { duraq::export_store(path, place / "backup"); });
    refused([&] { (void)duraq::salvage_store(path, place / "salvaged"); });
    refused([&] { duraq::erase_queue(path, 1); });
    duraq::compact_store(path);
    CHECK(duraq::lmdb_storage{path}.get("m") == "\xE5\x01sealed");
}

TEST_CASE("verify names a damaged side file") {
    rig<> store{{.commits = duraq::commit_mode::background}};
    store.options.commit_interval = std::chrono::hours{1};
    store.reopen();
    {
        auto queue = store->data_queue<int>(1);
        push_range(queue, 1, 50);
        store->commit();
        push_range(queue, 51, 30'000);
        store->sync();
        push_range(queue, 61, 70);
    }
    store.kill();
    const auto after = [&](const std::function<void(const std::string&)>& harm) {
        const scratch copy;
        copy_as_killed(store.path(), copy.root());
        harm(copy.root());
        return findings_of(copy.root());
    };
    const auto flip = [&](const char* name, std::size_t offset) {
        return after([&](const std::string& path) {
            std::string bytes = read_file(path + name);
            bytes.at(offset) ^= 0x10;
            write_file(path + name, bytes);
        });
    };
    CHECK(after(simulate_reboot).empty());
    CHECK(flip("/side.0", 70).starts_with("side.0 fails its checksum"));
    CHECK(flip("/side.0", 8).starts_with("side.0 does not continue the data file"));
    // Its segment has been committed.
    CHECK(flip("/side.1", 70).empty());
    CHECK(after([](const auto& path) { fs::resize_file(path + "/side.0", 9); }).starts_with("side.0 is truncated"));
    CHECK(after([](const auto& path) { fs::remove(path + "/side.1"); }).starts_with("side.1 is missing"));
}

#ifndef _WIN32 // It forks.
TEST_CASE("a store that is growing always opens, and is salvaged without a finding") {
    const scratch place;
    const shared<std::atomic<int>> pushed;
    child writer{[&] {
        duraq::store store{place / "store", {.commits = duraq::commit_mode::every_change}};
        for (auto queue = store.event_queue<std::string>(1, {.capacity = 200});; ++*pushed)
            queue.push(std::string(static_cast<std::size_t>(std::min(*pushed * 10, 5000)), 'x'));
        return 0;
    }};
    while (*pushed == 0 && writer.running()) std::this_thread::yield();
    for (std::uint32_t round = 0; round < cases(10, 300); ++round) {
        for (int opens = 0; opens < 50; ++opens) REQUIRE_NOTHROW(duraq::detail::lmdb::view{place / "store"});
        const auto findings = duraq::salvage_store(place / "store", place / "copy");
        REQUIRE_MESSAGE(findings.empty(), findings.front());
        fs::remove_all(place / "copy");
    }
    CHECK(duraq::detail::lmdb::is_open_elsewhere(place / "store"));
    CHECK(writer.kill() == -SIGKILL);
    CHECK_FALSE(duraq::detail::lmdb::is_open_elsewhere(place / "store"));
}
#endif

TEST_CASE("dropping removes just what is named") {
    server at;
    run_plant(at);
    at.kill();
    CHECK_FALSE(duraq::erase_queue(at.disk.path(), 1));
    CHECK_FALSE(duraq::erase_subscription(at.disk.path(), 7));
    CHECK(duraq::erase_subscription(at.disk.path(), 1));
    CHECK(plant_contents_of_copy(at.disk.path()).starts_with("1 2 3"));
    CHECK(duraq::erase_queue(at.disk.path(), 7));
    CHECK(duraq::store_reader{at.disk.path()}.queues().empty());
}

TEST_SUITE_END();
