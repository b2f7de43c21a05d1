// Several programs with every habit, against a server that keeps their users. All stop and come back at random.

#include "support/child.hpp"
#include "support/collector.hpp"
#include "support/soak.hpp"

#include <list>
#include <thread>

using namespace testing;

namespace {

constexpr std::size_t collector_count = 5;

/// What outlives the server's process.
struct world {
    plant_history plant;
    /// The twins share the last, since what either has had has reached their user.
    std::array<collector_history, collector_count - 1> collectors{};
    std::uint64_t clean_restarts = 0;
};

/// One program has its user to itself, two share a user and differ in their ApplicationUris, and two are twins.
std::array<collector_habits, collector_count> habits_for(std::uint64_t seed) {
    dice luck{seed};
    std::array<collector_habits, collector_count> all{{{"alone", "urn:a", true},
                                                       {"shared", "urn:b"},
                                                       {"shared", "urn:c"},
                                                       {.user = "twins", .application = "urn:d", .has_twin = true},
                                                       {.user = "twins", .application = "urn:d", .has_twin = true}}};
    for (collector_habits& one : all) {
        one.sets_deadband_later = luck.one_in(2);
        one.asks_for_durability = luck.one_in(3);
    }
    return all;
}

class kept_simulation {
public:
    kept_simulation(keeping_server& at, world& history, std::uint64_t habit_seed, std::uint64_t seed)
        : at_{&at}, world_{&history}, habits_{habits_for(habit_seed)}, dice_{seed} {}

    void start() {
        plant_history& plant = world_->plant;
        // A new process has a new clock.
        const duraq::ticks behind = plant.written_at.at(plant.written) - at_->limits.wall_clock();
        at_->pass_ms(std::max<duraq::ticks>(behind / duraq::ticks_per_millisecond, 0) + 100'000'000);
        at_->start();
        if (plant.written != 0) plant.first_of_run.set(plant.written + 1);
        lingering_.clear();
        for (program& one : programs_) {
            if (one.runs.size() > 1) one.runs.pop_front();
            for (collector_run& run : one.runs) {
                run.linked = false;
                run.session = {};
            }
            one.last_acknowledged = {};
        }
        write();
    }

    /// With `may_kill` it also restarts the server itself.
    void step(bool may_kill) {
        const std::uint32_t choice = dice_.below(200);
        if (choice < 25) return write();
        if (choice < 75) return deliver();
        if (choice < 80) return time_out_one_session();
        if (choice < 199) return act(dice_.below(collector_count));
        if (may_kill) at_->kill(), start();
    }

    /// Each program comes back, and takes all that there is.
    void finish() {
        while (!lingering_.empty()) time_out_one_session();
        for (std::size_t index = 0; index < collector_count; ++index) {
            while (!programs_.at(index).runs.empty()) stop(index, 0);
        }
        for (std::size_t index = 0; index < collector_count; ++index) {
            collector_run& run = launch(index);
            while (!run.has_all_items()) run.create_next_item();
        }
        write();
        for (int quiet = 0; quiet < 5; ++quiet) {
            const auto before = server()->statistics().messages;
            for (program& one : programs_) {
                for (int count = 0; count < 5; ++count) one.runs.front().request();
            }
            at_->pass_ms(1000);
            for (const auto& reply : at_->settle()) receive(reply);
            if (server()->statistics().messages != before) quiet = 0;
        }
    }

private:
    struct program {
        /// Two during a rolling update, the older first.
        std::list<collector_run> runs;
        /// By the run before, if that was alone and stopped in good order.
        std::array<std::size_t, node_of_handle.size()> last_acknowledged{};
    };

    [[nodiscard]] keeping_server& server() const { return *at_; }

    void write() {
        plant_history& plant = world_->plant;
        at_->pass_ms(1);
        const std::size_t value = plant.written + 1;
        plant.uncertain.set(value);
        plant.written_at.at(value) = at_->limits.wall_clock();
        plant.written = value;
        for (const char* node : plant_nodes) {
            for (const duraq::item_record& recording : at_->recordings_of(node))
                require(at_->offer(recording, static_cast<int>(value)) == 0, "a sample was refused");
        }
        plant.uncertain.reset(value);
    }

    void deliver() {
        at_->pass_ms(dice_.below(700));
        if (dice_.one_in(3)) at_->disk->store().commit();
        for (const auto& reply : server()->poll()) receive(reply);
    }

    void receive(const server::response& reply) {
        for (program& one : programs_) {
            for (collector_run& run : one.runs) run.receive(reply);
        }
    }

    void time_out_one_session() {
        if (lingering_.empty()) return;
        server()->close_session(lingering_.front(), false);
        lingering_.pop_front();
    }

    collector_run& launch(std::size_t index) {
        program& own = programs_.at(index);
        collector_history& history = world_->collectors.at(std::min(index, collector_count - 2));
        const collector_habits& habits = habits_.at(index);
        if (habits.renames && dice_.one_in(3)) {
            ++history.renames;
            own.last_acknowledged = {};
        }
        collector_run& run = own.runs.emplace_back(*at_, world_->plant, habits, history, dice_);
        run.not_again = std::exchange(own.last_acknowledged, {});
        if (run.not_again != decltype(run.not_again){}) ++world_->clean_restarts;
        for (collector_run& one : own.runs) {
            one.is_in_doubt = own.runs.size() > 1;
            if (one.is_in_doubt) one.not_again = {};
        }
        return run;
    }

    /// Ends the oldest run in one of seven manners.
    void stop(std::size_t index, std::uint32_t manner) {
        program& own = programs_.at(index);
        collector_run& run = own.runs.front();
        const bool is_orderly = run.linked && manner < 5;
        if (is_orderly) {
            for (const std::uint32_t item : run.items) {
                if (manner == 1) server()->delete_item(run.session, run.id, item);
                if (manner == 2)
                    server()->set_monitoring_mode(run.session, run.id, item, duraq::monitoring_mode::disabled);
            }
            run.acknowledge();
            if (manner == 3) server()->delete_subscription(run.session, run.id);
            server()->close_session(run.session, manner != 4);
        } else {
            // Otherwise it has lost power, and its channel looks open.
            if (manner != 6) server()->channel_closed(run.session);
            lingering_.push_back(run.session);
        }
        const bool is_clean = is_orderly && !run.is_in_doubt && run.has_all_items() && !habits_.at(index).has_twin;
        own.last_acknowledged = is_clean ? run.acknowledged : decltype(run.acknowledged){};
        own.runs.pop_front();
    }

    void act(std::size_t index) {
        program& own = programs_.at(index);
        if (own.runs.empty()) return dice_.one_in(4) ? void(launch(index)) : void();
        collector_run& run = dice_.one_in(2) ? own.runs.front() : own.runs.back();
        const std::uint32_t choice = dice_.below(100);
        if (!run.linked && choice < 30 && own.runs.size() == 1) return resume(index, run, choice < 15);
        if (choice < 8 || (!run.linked && choice < 50)) return stop(index, dice_.below(7));
        if (choice < 10) return own.runs.size() == 1 ? void(launch(index)) : void();
        if (choice < 12) return void(run.linked = false);
        if (choice < 14) return run.pause_item(dice_.below(node_of_handle.size()), [this] { write(); });
        if (choice < 16) return own.runs.size() == 1 ? resume(index, run, true) : void();
        while (run.linked && !run.has_all_items() && !dice_.one_in(5)) run.create_next_item();
        for (std::uint32_t count = 1 + dice_.below(3); count > 0; --count) run.request();
    }

    void resume(std::size_t index, collector_run& run, bool transfers) {
        const auto pass_on = [this](const server::response& reply) { receive(reply); };
        if (!run.resume(transfers, dice_, pass_on)) stop(index, 5);
    }

    keeping_server* at_;
    world* world_;
    std::array<collector_habits, collector_count> habits_;
    dice dice_;
    std::array<program, collector_count> programs_;
    /// Sessions whose clients are gone.
    std::list<duraq::session_id> lingering_;
};

/// Returns how many values are missing. Each run of them must end in a mark, and so must each downtime.
/// A client that leaves stored messages unfetched has later values already, so its mark can only come later.
std::size_t check_item(const plant_history& plant, const item_history& item, bool may_overflow,
                       bool has_stored_messages) {
    std::size_t missing = 0;
    bool lacks_mark = false;
    bool was_down = false;
    bool has_report = false;
    for (std::size_t value = item.wanted_from; value <= plant.written; ++value) {
        CAPTURE(value);
        was_down = was_down || (plant.first_of_run[value] && value != item.wanted_from);
        has_report = has_report || item.after_downtime[value];
        lacks_mark = lacks_mark && !item.after_gap[value];
        if (item.received[value]) {
            // The report is a value like any other, which a full recording can drop.
            if (was_down && !has_report) REQUIRE(may_overflow);
            lacks_mark = lacks_mark || (was_down && !has_report && !item.after_gap[value]);
            REQUIRE((!lacks_mark || has_stored_messages));
            was_down = has_report = false;
        } else if (!plant.uncertain[value]) {
            REQUIRE(may_overflow);
            lacks_mark = true;
            ++missing;
        }
    }
    REQUIRE((item.received[plant.written] && !lacks_mark));
    return missing;
}

/// Each program that can be told apart has everything. Twins have everything between them.
std::size_t check_all(const world& history, std::uint64_t habit_seed, bool may_overflow) {
    const auto habits = habits_for(habit_seed);
    std::size_t missing = 0;
    for (std::size_t handle = 0; handle < node_of_handle.size(); ++handle) {
        CAPTURE(handle);
        for (std::size_t index = 0; index < history.collectors.size(); ++index) {
            CAPTURE(index);
            const item_history& item = history.collectors.at(index).items.at(handle);
            const bool has_twin = habits.at(index).has_twin;
            const bool asks = habits.at(index).asks_for_durability || (has_twin && habits.back().asks_for_durability);
            missing += check_item(history.plant, item, may_overflow, asks);
            CHECK((may_overflow || has_twin || node_of_handle.at(handle) == 2 || item.after_gap.none()));
        }
    }
    return missing;
}

} // namespace

TEST_SUITE_BEGIN("keep_simulation");

TEST_CASE("no program misses anything, whatever its habits, but what a full recording drops, and that is marked") {
    std::uint64_t clean_restarts = 0;
    std::size_t overflowed = 0;
    for (std::uint64_t seed = 0; seed < cases(24, 2000); ++seed) {
        CAPTURE(seed);
        keeping_server at;
        at.limits.messages_ahead = static_cast<std::uint32_t>(seed % 2);
        const bool is_small = seed % 3 == 0;
        if (is_small) at.disk.config.default_event_queue_size = at.terms.min_queue_size = 12;
        const auto history = std::make_unique<world>();
        kept_simulation run{at, *history, seed, seed};
        run.start();
        for (int step = 0; step < 2000; ++step) run.step(true);
        run.finish();
        const std::size_t missing = check_all(*history, seed, is_small);
        CHECK((missing == 0 || at.lost()[0] != 0));
        CHECK((is_small || at.lost() == duraq::detail::lost_values{}));
        CHECK(at.disk->store().queues().size() == 3 * plant_nodes.size());
        clean_restarts += history->clean_restarts;
        overflowed += missing;
    }
    CHECK(clean_restarts > 50);
    CHECK(overflowed > 50);
}

TEST_CASE("nor does it when the server is killed at any moment") {
    keeping_server at;
    at.limits.messages_ahead = 2;
    const shared<world> history;
    dice luck{1};
    for (std::uint32_t round = 0; round < cases(40, 600); ++round) {
        CAPTURE(round);
        const shared<std::atomic<std::uint32_t>> steps;
        child victim{[&] {
            kept_simulation run{at, *history, 7, round};
            for (run.start(); *steps < 350; ++*steps) run.step(false);
            for (;;) std::this_thread::sleep_for(std::chrono::seconds{1});
            return 0;
        }};
        for (const std::uint32_t wanted = luck.below(300); *steps < wanted && victim.running();)
            std::this_thread::sleep_for(std::chrono::microseconds{200});
        std::this_thread::sleep_for(std::chrono::microseconds{luck.below(2000)});
        REQUIRE(victim.kill() == -SIGKILL);
    }
    kept_simulation run{at, *history, 7, 0};
    run.start();
    run.finish();
    CHECK(check_all(*history, 7, false) == 0);
    CHECK(history->plant.written > 300);
}

TEST_SUITE_END();
