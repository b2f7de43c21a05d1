#include "../examples/tool/text_formats.hpp"
#include "support/child.hpp"
#include "support/plant_store.hpp"

#include <thread>

using namespace testing;
using duraq::errc;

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
        CHECK((queues[0].bytes > 9000 && queues[0].bytes < 18'000));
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
    check_error(errc::in_use, {"another process"}, [&] { duraq::drop_queue(place / "store", 1); });
    CHECK(writer.kill() == -SIGKILL);

    std::ignore = duraq::salvage_store(place / "store", place / "salvaged");
    bool ends_in_gap = false;
    duraq::store_reader{place / "salvaged"}.read_queue(
        0, 1, [&](const duraq::stored_value& one) { ends_in_gap = one.value.index() == 0; });
    CHECK(ends_in_gap);

    duraq::import_store(place / "backup", place / "imported");
    CHECK(duraq::store{place / "imported", {.log = nullptr}}.statistics().opened_after_possible_loss);
}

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

TEST_CASE("dropping removes just what is named") {
    server at;
    run_plant(at);
    at.kill();
    CHECK_FALSE(duraq::drop_queue(at.disk.path(), 1));
    CHECK_FALSE(duraq::drop_subscription(at.disk.path(), 7));
    CHECK(duraq::drop_subscription(at.disk.path(), 1));
    CHECK(plant_contents_of_copy(at.disk.path()).starts_with("1 2 3"));
    CHECK(duraq::drop_queue(at.disk.path(), 7));
    CHECK(duraq::store_reader{at.disk.path()}.queues().empty());
}

TEST_CASE("a client's text becomes neither a formula nor a terminal escape") {
    CHECK(tool::csv_string("=1+1") == R"("'=1+1")");
    CHECK(tool::csv_string(" @SUM(\"a\")") == R"x("' @SUM(""a"")")x");
    CHECK(tool::csv_string("\t-2\r\n\x1b[2J\xc2\x9b\\") == R"("\x09-2\x0d\x0a\x1b[2J\xc2\x9b\\")");
    CHECK(tool::json_string("\"é\\\n\x1b\xff") == R"("\"é\\\u000a\u001b\u00ff")");
    CHECK(tool::dump_line({-2.5, 0x480, 0, 1, true}, false) == ",1601-01-01T00:00:00.0000001Z,0x00000480,true,-2.5");
    CHECK(tool::dump_line({double{NAN}}, true) ==
          R"({"source_time":null,"server_time":null,"status":"0x00000000","after_gap":false,"value":"nan"})");
}

TEST_SUITE_END();
