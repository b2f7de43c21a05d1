#include "../release/golden_contents.hpp"
#include "../support/child.hpp"
#include "../support/rig.hpp"
#include "../support/scenario.hpp"
#include "../support/simulation.hpp"
#include "../support/soak.hpp"
#include "disk_recorder.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;

namespace {

/// Works on one store through many power cuts. Each life starts from an image of the one before.
class outages {
public:
    explicit outages(std::uint64_t seed)
        : luck_{seed}, run_{~seed}, store_{{.tiny = seed % 2 == 0, .commits = commits_for(seed)}} {
        store_.close();
        // So that the background thread never runs, and the seed decides everything.
        store_.options.commit_interval = std::chrono::hours{24};
        store_.options.memory_budget_bytes = std::size_t{1} << 30U;
        fs::remove_all(store_.path());
        fs::create_directory(store_.path());
    }

    /// Returns how many of the images broke a promise.
    std::uint32_t live_once(std::uint32_t images, bool syncs) {
        disk_recorder disk{store_.path()};
        disk.ignores_syncs = !syncs;
        work(disk);
        std::uint32_t broken = 0;
        std::size_t moment = 0;
        for (std::uint32_t image = 0; image < images; ++image) {
            moment = disk.start() + luck_.below(disk.now() - disk.start() + 1);
            disk.write_image(moment, store_.path(), luck_);
            if (fs::exists(store_.path() + "/side.0")) simulate_reboot(store_.path());
            fs::remove_all(kept_ / "image");
            fs::copy(store_.path(), kept_ / "image");
            // In a child, since a broken image may crash LMDB.
            const int outcome = child{[&] { return find_state(moment) ? 0 : 98; }}.wait();
            if (outcome != 0 && syncs) MESSAGE("the image of moment ", moment, " gave ", outcome);

            broken += outcome != 0 ? 1 : 0;
        }
        if (broken != 0) return broken;
        fs::remove_all(store_.path());
        fs::rename(kept_ / "image", store_.path());
        // What was recovered but never synced may yet be lost, so the next life's history starts at the last sync.
        // And a cut during the next opening may find more of this life, where the repair has mended a torn sector.
        const models recovered = with_marks(history_[found_->index].state, found_->marked);
        for (point& later : std::span{history_}.subspan(found_->index + 1))
            later.abandoned = true, later.synced_at = SIZE_MAX;
        history_.push_back({recovered, 0});
        const auto synced =
            std::find_if(history_.rbegin(), history_.rend(), [&](const point& one) { return one.synced_at <= moment; });
        history_.erase(history_.begin(), std::prev(synced.base()));
        for (point& earlier : history_)
            earlier.accepted_at = 0, earlier.synced_at = &earlier == history_.data() ? 0 : SIZE_MAX;
        run_.rewind(history_.back().state);
        return 0;
    }

private:
    struct point {
        models state;
        /// The recorder's time when this state had been accepted, and when it was known to be on disk.
        std::size_t accepted_at = 0;
        std::size_t synced_at = SIZE_MAX;
        bool abandoned = false;
    };

    struct finding {
        std::size_t index;
        bool marked;
    };

    static duraq::commit_mode commits_for(std::uint64_t seed) {
        return seed % 3 == 0 ? duraq::commit_mode::manual : duraq::commit_mode::background;
    }

    static models with_marks(models state, bool marked) {
        const auto mark = [marked](auto& model) { marked&& model ? model->mark_gap() : void(); };
        std::ranges::for_each(state.data, mark);
        std::ranges::for_each(state.events, mark);
        return state;
    }

    void work(disk_recorder& disk) {
        const auto note = [&] {
            disk.observe();
            history_.push_back({run_.state(), disk.now()});
        };
        const auto sync = [&] {
            store_->sync();
            history_.back().synced_at = std::min(history_.back().synced_at, disk.now());
        };

        store_.reopen();
        opened_at_ = disk.now();
        run_.attach(*store_);
        for (std::uint32_t steps = 20 + luck_.below(60); steps > 0; --steps) {
            run_.step();
            note();
            if (luck_.one_in(6)) sync();
            if (!luck_.one_in(10)) continue;
            // Pushes and a sync while a commit is under way, as with the background thread.
            store_->commit();
            run_.plain_step();
            note();
            store_.spy.before_write = [&] {
                run_.plain_step();
                note();
                if (store_.options.commits == duraq::commit_mode::background && store_->statistics().commits != 0)
                    std::thread{sync}.join();
            };
            store_->commit();
            store_.spy.before_write = nullptr;
        }
        run_.detach();
        store_.close();
        history_.back().synced_at = std::min(history_.back().synced_at, disk.now());
        disk.observe();
        disk_recorder::stop();
    }

    /// The store must be at a point no earlier than the last sync, and marked unless that is the last accepted one.
    bool find_state(std::size_t moment) {
        store_.reopen();
        const bool marked = store_->statistics().opened_after_possible_loss;
        for (std::size_t index = history_.size(); index-- > 0;) {
            if (history_[index].abandoned && moment >= opened_at_) continue;
            const bool begun = index == 0 || history_[index - 1].accepted_at <= moment;
            run_.rewind(with_marks(history_[index].state, marked));
            run_.attach(*store_);
            if (begun && run_.agrees()) return *found_ = {index, marked}, true;
            if (history_[index].synced_at <= moment || (!marked && history_[index].accepted_at < moment)) break;
        }
        return false;
    }

    dice luck_;
    scenario<rig<>::store_type> run_;
    rig<> store_;
    scratch kept_;
    std::vector<point> history_{{{}, 0, 0}};
    std::size_t opened_at_ = 0;
    shared<finding> found_;
};

} // namespace

TEST_SUITE_BEGIN("power_cut");

TEST_CASE("after a power cut the store opens at one point of its history, no earlier than the last sync") {
    constexpr std::uint32_t lives = 4;
    constexpr std::uint32_t images = 10;
    for (std::uint64_t seed = 0; seed < cases(240, 10'000) / (lives * images); ++seed) {
        CAPTURE(seed);
        outages site{seed};
        for (std::uint32_t life = 0; life < lives; ++life) REQUIRE(site.live_once(images, true) == 0);
    }
}

TEST_CASE("the same test fails with syncing turned off") {
    for (const std::uint64_t seed : {0U, 1U}) CHECK(outages{seed}.live_once(20, false) > 0);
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
