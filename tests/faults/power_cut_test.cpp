#include "../release/golden_contents.hpp"
#include "../support/simulation.hpp"
#include "../support/soak.hpp"
#include "outages.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;

TEST_SUITE_BEGIN("power_cut");

TEST_CASE("after a power cut the store opens at one point of its history, no earlier than the last sync") {
    constexpr std::uint32_t lives = 4;
    constexpr std::uint32_t images = 10;
    for (std::uint64_t seed = 0; seed < cases(360, 10'000) / (lives * images); ++seed) {
        CAPTURE(seed);
        outages site{seed};
        for (std::uint32_t life = 0; life < lives; ++life) REQUIRE(site.live_once(images, true) == 0);
    }
}

TEST_CASE("the same test fails with syncing turned off") {
    for (const std::uint64_t seed : {0U, 1U}) CHECK(outages{seed}.live_once(20, false) > 0);
}

TEST_CASE("after a power cut, a queue with an age limit has lost what had expired, and the rest expires in time") {
    constexpr std::chrono::seconds limit{16};
    struct point {
        std::size_t moment;
        std::uint64_t head;
        std::uint64_t end;
        bool synced;
    };
    for (std::uint64_t seed = 0; seed < cases(2, 100); ++seed) {
        CAPTURE(seed);
        dice luck{seed};
        const stopped_clock clock;
        rig<> store{{.commits = seed % 2 == 0 ? duraq::commit_mode::manual : duraq::commit_mode::every_change}};
        std::optional queue{store->data_queue<int>(1, {.max_age_ticks = limit.count() * duraq::ticks_per_second})};
        store->sync();
        disk_recorder disk{store.path()};
        std::vector<point> history{{disk.now(), 0, 0, true}};
        for (int value = 0; value < 80; ++value) {
            stopped_clock::advance(std::chrono::milliseconds{luck.below(1500)});
            queue->push({.value = value});
            if (luck.one_in(4)) luck.one_in(4) ? void(store->commit()) : store->sync();
            const auto end = static_cast<std::uint64_t>(value) + 1;
            const std::uint64_t head = end - queue->size();
            disk.observe();
            history.push_back({disk.now(), head, end, store->is_synced(store->last_change())});
        }
        REQUIRE(history.back().head > 20);
        disk_recorder::stop();
        queue.reset();
        for (int image = 0; image < 20; ++image) {
            const std::size_t moment = disk.start() + luck.below(disk.now() - disk.start());
            const auto latest = std::ranges::find_if(history, [&](const point& one) { return one.moment > moment; });
            const auto least = std::find_if(std::reverse_iterator{latest}, history.rend(), std::mem_fn(&point::synced));
            store.close();
            disk.write_image(moment, store.path(), luck);
            simulate_reboot(store.path());
            store.reopen();
            auto found = store->data_queue<int>(1);
            const std::uint64_t head = found.counters().dropped;
            const std::uint64_t end = head + found.size();
            CHECK((least->head <= head && head <= latest->head && least->end <= end && end <= latest->end));
            std::uint64_t next = head;
            for (const auto& one : found.read(100)) CHECK(one.value == next++);
            stopped_clock::advance(limit + (limit / 4));
            CHECK_FALSE(found.pop());
        }
    }
}

TEST_CASE("a store of format 1 loses nothing to a power cut or a kill while it takes the present format") {
    const scratch place;
    const fs::path released = fs::path{__FILE__}.parent_path().parent_path() / "release" / "format-1";
    // The released data file needs the same LMDB and word size. Its side files hold changes that it lacks.
    MDB_VERSION_MAJOR == 0 && sizeof(void*) == 8 ? fs::copy(released / "store", place / "store")
                                                 : duraq::import_store(released / "store.archive", place / "store");
    const duraq::store_options quiet{.commits = duraq::commit_mode::manual, .log = nullptr};
    const disk_recorder disk{place / "store"};
    {
        duraq::store store{place / "store", quiet};
        auto queue = store.data_queue<int>("new");
        push_range(queue, 1, 5000);
    }
    disk_recorder::stop();
    dice luck{1};
    for (std::uint64_t image = 0; image < cases(60, 2000); ++image) {
        disk.write_image(disk.start() + luck.below(disk.now() - disk.start() + 1), place / "image", luck);
        if (fs::exists(place / "image/side.0")) simulate_reboot(place / "image");
        duraq::store store{place / "image", quiet};
        for (const std::uint32_t base : {1U, 11U}) golden::check_queues(store, base);
    }
}

TEST_CASE("a client misses nothing unmarked when the power fails during a commit") {
    for (std::uint64_t seed = 0; seed < cases(2, 40); ++seed) {
        CAPTURE(seed);
        simulation run{seed, true};
        dice luck{seed};
        for (int life = 0; life < 10; ++life) {
            run.at().disk->store().sync();
            const scratch image;
            {
                disk_recorder disk{run.at().disk.path()};
                for (int step = 0; step < 40; ++step) run.step(false);
                disk.observe();
                const std::size_t seen_by_client = disk.now();
                run.at().disk->store().commit();
                disk_recorder::stop();
                disk.write_image(seen_by_client + luck.below(disk.now() - seen_by_client + 1), image / "store", luck);
            }
            run.crash([&](const std::string& path) {
                fs::remove_all(path);
                fs::rename(image / "store", path);
                simulate_reboot(path);
            });
        }
        run.finish();
    }
}

TEST_SUITE_END();
