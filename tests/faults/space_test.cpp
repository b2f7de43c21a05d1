// Quotas, on a disk with room.

#include "small_disk.hpp"

#include <linux/magic.h>

using namespace testing;
using duraq::errc;

namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;

/// Pushes until the store holds `bytes`.
void fill_to(duraq::store& store, duraq::event_queue<std::string>& queue, std::uint64_t bytes) {
    while (store.statistics().stored_bytes < bytes) {
        for (int count = 0; count < 50; ++count) queue.push(std::string(4000, 'x'));
        REQUIRE(store.commit());
    }
}

} // namespace

TEST_SUITE_BEGIN("space");

TEST_CASE("a store on a network file system is refused, but can be exported") {
    const scratch place;
    duraq::store{place / "store"}.data_queue<int>(1).push({7});
    for (const long type : std::initializer_list<long>{NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC}) {
        const std::string archive = place / std::to_string(type);
        setenv("FILE_SYSTEM_TYPE", std::to_string(type).c_str(), 1);
        check_error(errc::not_supported, {"network file system", "local disk"}, [&] { duraq::store{place / "store"}; });
        CHECK_NOTHROW(duraq::export_store(place / "store", archive));
        unsetenv("FILE_SYSTEM_TYPE");
    }
    CHECK(notation(duraq::store{place / "store"}.data_queue<int>(1).pop()) == "7");
}

TEST_CASE("a large value is taken if it fits, and leaves the directory within its quota either way") {
    const scratch place;
    constexpr std::uint64_t quota = 32 * mebibyte;
    duraq::store store{place.root(), {.quota_bytes = quota, .log = nullptr}};
    auto queue = store.event_queue<std::string>(1);
    check_error(errc::no_space, {"three times"}, [&] { queue.push(std::string(12 * mebibyte, 'x')); });
    CHECK(allocated_in(place.root()) < 2 * mebibyte);
    CHECK(store.statistics().values_refused == 1);
    CHECK(notation(queue.pop()) == "OVF");

    fill_to(store, queue, quota * 48 / 100);
    for (int round = 0; round < 6; ++round) {
        queue.push(std::string(4'000'000, 'y'));
        store.sync();
        CHECK(allocated_in(place.root()) <= with_allowance(quota));
        CHECK(fs::file_size(place / "side.0") + fs::file_size(place / "side.1") < quota / 8);
        queue.skip(1100);
        store.commit();
    }
}

TEST_CASE("LMDB keeps the room that was set aside while its file grows fast, and gives it back afterwards") {
    const scratch place;
    duraq::lmdb_storage storage{place.root()};
    const auto put = [&](std::size_t bytes) {
        const std::string value(bytes, 'x');
        const duraq::storage_write step{.key = "k", .value = value};
        storage.apply({&step, 1});
    };
    REQUIRE(storage.reserve(24 * mebibyte).reserved_bytes >= 24 * mebibyte);
    std::ignore = storage.reserve(mebibyte);
    put(4 * mebibyte);
    CHECK(allocated_in(place.root()) >= 24 * mebibyte);
    put(1);
    CHECK(allocated_in(place.root()) < 6 * mebibyte);
}

TEST_CASE("large values are not refused for the sake of a commit that is under way") {
    const scratch place;
    duraq::store store{place.root(), {.quota_bytes = 16 * mebibyte, .log = nullptr}};
    auto queue = store.event_queue<std::string>(1);
    for (int count = 0; count < 10; ++count) {
        queue.push(std::string(3 * mebibyte, 'x'));
        CHECK(queue.pop(1).size() == 1);
    }
}

TEST_CASE("a queue whose values get larger does not outgrow its share") {
    const scratch place;
    duraq::store store{place.root(),
                       {.commits = duraq::commit_mode::manual, .quota_bytes = 8 * mebibyte, .log = nullptr}};
    auto greedy = store.event_queue<std::string>(1);
    while (greedy.counters().dropped == 0) greedy.push(std::string(100, 'x'));
    for (int count = 0; count < 3000; ++count) greedy.push(std::string(2000, 'x'));
    auto modest = store.event_queue<std::string>(2);
    for (int count = 0; count < 100; ++count) modest.push(std::string(1000, 'x'));
    CHECK(modest.size() == 100);
    CHECK(store.statistics().stored_bytes > 4 * mebibyte);
}

TEST_CASE("a queue keeps to its share when its signal changes, and another loses nothing") {
    constexpr std::uint32_t steady_values = 2'000'000;
    duraq::store_options options{.commits = duraq::commit_mode::manual, .quota_bytes = 4 * mebibyte, .log = nullptr};
    duraq::queue_options limit;
    SUBCASE("by discarding") {}
    SUBCASE("by refusing, though it is at its capacity") {
        options.when_full = duraq::when_full::refuse;
        limit.capacity = steady_values;
    }
    const scratch place;
    duraq::store store{place.root(), options};
    auto unread = store.data_queue<double>(1, limit);
    auto modest = store.data_queue<double>(2);
    for (std::uint32_t count = 0; count < steady_values; ++count) unread.push({1.0});
    dice noise{1};
    for (int round = 0; round < 400; ++round) {
        for (int count = 0; count < 1000; ++count) {
            const auto time = static_cast<duraq::ticks>(noise.word() >> 8U);
            if (!has_room_for([&] { unread.push({static_cast<double>(noise.word()), 0, time, time}); })) break;
        }
        for (int count = 0; count < 10; ++count) modest.push({1.0 * count});
        REQUIRE(notation(modest.pop(10)) == "0 1 2 3 4 5 6 7 8 9");
    }
    CHECK(store.statistics().stored_bytes > 2 * mebibyte);
    CHECK((store.statistics().values_refused == 0) == (options.when_full == duraq::when_full::discard));
}

TEST_CASE("a queue whose noise has been read is small again, however many steady values it holds") {
    const scratch place;
    duraq::store store{place.root(),
                       {.commits = duraq::commit_mode::manual, .quota_bytes = 4 * mebibyte, .log = nullptr}};
    auto calmed = store.data_queue<double>(1);
    dice noise{1};
    for (int count = 0; count < 150'000; ++count) calmed.push({static_cast<double>(noise.word())});
    for (int count = 0; count < 300'000; ++count) calmed.push({1.0});
    calmed.pop(150'000);
    auto greedy = store.event_queue<std::string>(2);
    for (int count = 0; count < 10'000; ++count) greedy.push(std::string(500, 'x'));
    REQUIRE(greedy.counters().dropped != 0);
    for (int count = 0; count < 1000; ++count) calmed.push({1.0});
    CHECK(calmed.counters().dropped == 0);
}

TEST_CASE("staged restores keep to the quota together, and count only what they hold") {
    const scratch place;
    constexpr std::uint64_t quota = 4 * mebibyte;
    duraq::store store{place.root(), {.quota_bytes = quota, .when_full = duraq::when_full::refuse, .log = nullptr}};
    auto first = store.event_queue<std::string>(1);
    auto second = store.event_queue<std::string>(2, {.capacity = 10});
    second.begin_restore();
    for (int count = 0; count < 60'000; ++count) second.push("small");
    second.commit_restore();

    const std::string value(4000, 'x');
    first.begin_restore();
    for (int count = 0; has_room_for([&] { first.push(value); }); ++count) {
        REQUIRE(count < 1000);
        second.begin_restore();
        second.commit_restore();
    }
    first.commit_restore();
    // Each of these alone is small enough to be let through.
    for (int count = 0; count < 1500; ++count) {
        first.begin_restore();
        std::ignore = has_room_for([&] { first.push(value); });
        first.commit_restore();
        if (count % 10 == 0) store.commit();
    }
    store.sync();
    CHECK(allocated_in(place.root()) <= with_allowance(quota));
}

TEST_CASE("a large store with room to spare reopens in silence") {
    const scratch place;
    {
        duraq::store store{place.root()};
        auto queue = store.event_queue<std::string>(1);
        fill_to(store, queue, 80 * mebibyte);
    }
    log_capture log;
    duraq::store store{place.root(), {.log = log.sink()}};
    store.event_queue<std::string>(1).push("more");
    store.close();
    CHECK(log.text() == "");
}

TEST_CASE("a refusal inside a group stays marked and counted when the group is undone") {
    const scratch place;
    duraq::store store{place.root(), {.quota_bytes = 4 * mebibyte, .log = nullptr}};
    auto queue = store.event_queue<std::string>(1);
    queue.push("1");
    check_error(errc::no_space, {}, [&] {
        store.atomically(
            [&] { queue.push("2"), store.atomically([&] { queue.push(std::string(2 * mebibyte, 'x')); }); });
    });
    CHECK(contents(queue) == "e1 OVF");
    CHECK(store.statistics().values_refused == 1);
}

TEST_SUITE_END();
