#pragma once

#include "../support/child.hpp"
#include "../support/rig.hpp"
#include "../support/scenario.hpp"
#include "disk_recorder.hpp"

#include <cerrno>
#include <thread>

namespace testing {

/// While it lives, the steady clock moves only when the test says so.
struct stopped_clock {
    stopped_clock() { disk_recorder::steady_time = std::chrono::steady_clock::now().time_since_epoch(); }
    stopped_clock(const stopped_clock&) = delete;
    stopped_clock& operator=(const stopped_clock&) = delete;
    ~stopped_clock() { disk_recorder::steady_time.reset(); }

    static void advance(std::chrono::nanoseconds time) {
        disk_recorder::steady_time = std::chrono::steady_clock::now().time_since_epoch() + time;
    }
};

/// Works on one store through many power cuts. Each life starts from an image of the one before.
class outages {
public:
    enum class device : std::uint8_t { sound, failing };

    explicit outages(std::uint64_t seed, device kind = device::sound)
        : device_{kind}, luck_{seed}, run_{~seed}, store_{{.tiny = seed % 2 == 0, .commits = commits_for(seed)}} {
        store_.close();
        // So that the background thread runs only when it is asked, and the seed decides everything.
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
        using enum duraq::commit_mode;
        return std::array{manual, background, every_change}.at(seed % 3);
    }

    static models with_marks(models state, bool marked) {
        const auto mark = [marked](auto& model) { marked&& model ? model->mark_gap() : void(); };
        std::ranges::for_each(state.data, mark);
        std::ranges::for_each(state.events, mark);
        return state;
    }

    /// The power has failed while the store was being made.
    [[nodiscard]] bool lacks_side_file() const {
        return std::ranges::any_of(std::array{"/side.0", "/side.1"}, [this](const char* name) {
            const std::string path = store_.path() + name;
            return !fs::exists(path) || fs::file_size(path) < duraq::detail::side_file::header_bytes;
        });
    }

    void work(disk_recorder& disk) {
        const bool was_incomplete = lacks_side_file();
        store_.reopen();
        run_.marks_new_queues = was_incomplete && store_->statistics().opened_after_possible_loss;
        opened_at_ = disk.now();
        run_.attach(*store_);
        for (std::uint32_t steps = 20 + luck_.below(60); steps > 0; --steps) {
            run_.step();
            note_step(disk);
            if (device_ == device::failing && luck_.one_in(5)) refuse_writes(disk);
            if (luck_.one_in(6)) sync(disk);
            if (luck_.one_in(6)) end_interval(disk);
            if (luck_.one_in(10)) work_during_commit(disk);
        }
        if (device_ == device::failing) REQUIRE(run_.agrees());
        run_.detach();
        store_.close();
        note_sync(disk);
        disk.observe();
        disk_recorder::stop();
    }

    void note_step(disk_recorder& disk) {
        disk.observe();
        history_.push_back({run_.state(), disk.now()});
        if (store_.options.commits == duraq::commit_mode::every_change) note_sync(disk);
    }

    void note_sync(const disk_recorder& disk) {
        history_.back().synced_at = std::min(history_.back().synced_at, disk.now());
    }

    void sync(const disk_recorder& disk) {
        store_->sync();
        note_sync(disk);
    }

    /// A request makes the background thread run the interval's task, at a moment that the seed has chosen.
    void end_interval(const disk_recorder& disk) {
        const duraq::change_id latest = store_->last_change();
        if (store_.options.commits != duraq::commit_mode::background || store_->is_synced(latest)) return;
        store_->request_commit();
        REQUIRE(eventually([&] { return store_->is_synced(latest); }));
        note_sync(disk);
    }

    /// Pushes and a sync while a commit is under way, as with the background thread.
    void work_during_commit(disk_recorder& disk) {
        store_->commit();
        // There a failed sync would wait for the commit.
        if (device_ == device::failing) return;
        run_.plain_step();
        note_step(disk);
        store_.spy.before_write = [&] {
            run_.plain_step();
            note_step(disk);
            std::thread{[&] { sync(disk); }}.join();
        };
        store_->commit();
        store_.spy.before_write = nullptr;
    }

    /// For a moment. Either the kernel's own write fails unseen, or a sync or a commit does.
    void refuse_writes(disk_recorder& disk) {
        const int number = luck_.one_in(2) ? EIO : ENOSPC;
        if (luck_.one_in(2)) return disk.fail_writeback(luck_.one_in(2) ? "side.0" : "side.1", number);
        disk.refusal = number;
        for (std::uint32_t tries = 1 + luck_.below(2); tries > 0; --tries) {
            if (luck_.one_in(2) ? store_->commit() : duraq::detail::attempt([&] { store_->sync(); })) note_sync(disk);
        }
        disk.refusal = 0;
        // It may report the failure that is over.
        duraq::detail::attempt([&] { store_->sync(); });
        sync(disk);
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

    device device_;
    dice luck_;
    scenario<rig<>::store_type> run_;
    rig<> store_;
    scratch kept_;
    std::vector<point> history_{{{}, 0, 0}};
    std::size_t opened_at_ = 0;
    shared<finding> found_;
};

} // namespace testing
