// The rule for a full disk, on machines whose pages of memory are larger than 4 KiB.

#include "small_disk.hpp"

#include <duraq/maintenance.hpp>
#include <duraq/storage/detail/lmdb_handles.hpp>

using namespace testing;

namespace large_pages {
namespace {

void on_each_machine(const std::function<void(const small_disk&)>& test) {
    for (const std::string bytes : {"4096", "16384", "65536"}) {
        CAPTURE(bytes);
        const small_disk disk;
        in_child([&] {
            setenv("SYSTEM_PAGE_BYTES", bytes.c_str(), 1);
            test(disk);
        });
    }
}

/// As releases up to 0.2 did, which left the size of a page to LMDB.
void create_with_system_pages(const std::string& path) {
    fs::create_directory(path);
    const duraq::detail::lmdb::environment database{path, 0, 1U << 20U};
    duraq::detail::lmdb::transaction only{database, 0};
    only.put({"\0duraq", 6}, "duraq");
    only.commit();
}

void fill_and_drain(const std::string& path, std::uint32_t queue_count) {
    duraq::store store{path, {.commits = duraq::commit_mode::manual, .log = nullptr}};
    std::vector<duraq::event_queue<std::string>> queues;
    queues.reserve(queue_count);
    for (std::uint32_t id = 0; id < queue_count; ++id) queues.push_back(store.event_queue<std::string>(id));
    dice random{queue_count};
    for (int cycle = 0; cycle < 2; ++cycle) {
        for (std::uint32_t count = 0; count < 30'000; ++count) {
            const std::string value(100 + random.below(400), 'x');
            std::ignore = has_room_for([&] { queues[count % queue_count].push(value); });
        }
        store.sync();
        expect(store.statistics().stored_bytes > small_disk::bytes / 5, "too little fits");
        for (bool has_more = true; std::exchange(has_more, false); store.sync()) {
            for (auto& queue : queues) has_more = !queue.pop(1 + (1000 / queue_count)).empty() || has_more;
        }
        queues[0].push("A drained store takes values.");
    }
    expect(store.statistics().commit_failures == 0, store.statistics().last_error);
}

} // namespace

TEST_SUITE_BEGIN("large_pages");

TEST_CASE("a new store fills a small disk, and can be drained and filled again") {
    for (const std::uint32_t queues : {2U, 200U}) {
        CAPTURE(queues);
        on_each_machine([queues](const small_disk& disk) { fill_and_drain(disk.store(), queues); });
    }
}

TEST_CASE("so does one that an earlier release has created") {
    for (const std::uint32_t queues : {2U, 200U}) {
        CAPTURE(queues);
        on_each_machine([queues](const small_disk& disk) {
            create_with_system_pages(disk.store());
            fill_and_drain(disk.store(), queues);
        });
    }
}

TEST_CASE("a page of many small records and a few large ones takes another") {
    for (const bool is_old : {false, true}) {
        on_each_machine([is_old](const small_disk& disk) {
            if (is_old) create_with_system_pages(disk.store());
            const std::size_t page = std::min(std::stoul(std::getenv("SYSTEM_PAGE_BYTES")), 32'768UL);
            duraq::lmdb_storage storage{disk.store()};
            const auto put = [&](const std::string& key, std::size_t bytes) {
                const std::string value(bytes, 'x');
                const duraq::storage_write write{.key = key, .value = value};
                storage.apply({&write, 1});
                expect(storage.get(key) == value, "a value is wrong");
            };
            for (int number = 10; number < 40; ++number) put("a" + std::to_string(number), 1);
            put("b", (page / 2) - 300);
            put("d", (page / 2) - 300);
            put("c", page / 20);
        });
    }
}

TEST_CASE("compacting a store gives it small pages") {
    on_each_machine([](const small_disk& disk) {
        create_with_system_pages(disk.store());
        duraq::store{disk.store()}.event_queue<int>(1).push_all(std::vector<int>(50'000, 7));
        duraq::compact_store(disk.store());
        expect(duraq::lmdb_storage{disk.store()}.ideal_value_bytes() < 4096, "the pages are large");
        expect(duraq::verify_store(disk.store()).empty(), "verify finds damage");
        expect(duraq::store{disk.store()}.event_queue<int>(1).pop(60'000).size() == 50'000, "values are missing");
    });
}

TEST_SUITE_END();

} // namespace large_pages
