// A client that knows nothing of durability, against a server that keeps it. Both stop and reconnect at random.

#include "support/child.hpp"
#include "support/keeping_server.hpp"
#include "support/soak.hpp"

#include <thread>

using namespace testing;

namespace {

constexpr std::array kept_nodes{"a", "b", "events"};

/// What outlives both processes. Each node counts up from 1.
struct plant_history {
    std::array<std::atomic<int>, kept_nodes.size()> accepted{};
    std::array<std::atomic<int>, kept_nodes.size()> received{};
};

class kept_simulation {
public:
    kept_simulation(keeping_server& at, plant_history& history, std::uint64_t seed)
        : at_{&at}, history_{&history}, dice_{seed} {}

    void start() {
        at_->launch();
        recording_host<> host;
        host.on_recreate = [this](const restored& one) {
            for (const auto& item : one.items)
                places_[item.record.settings.client_handle] = {one.record.id, item.record.id};
        };
        require(engine()->restore(host).error.empty(), "the restore failed");
        who_ = {};
        linked_ = false;
        without_power_.clear();
    }

    /// With `may_kill` it also restarts the server itself.
    void step(bool may_kill) {
        const std::uint32_t choice = dice_.below(100);
        if (choice < 25) return sample();
        if (choice < 45) return request();
        if (choice < 75) return deliver();
        if (choice < 85) return watch(dice_.below(kept_nodes.size()));
        if (choice < 89) return void(linked_ = false);
        if (choice < 99) return linked_ ? watch_all() : reconnect();
        if (may_kill) at_->kill(), start();
    }

    /// A last client gets all that is missing, and then one subscription is left.
    void finish() {
        // They time out. Until then their empty subscriptions stay, since their clients may be alive.
        for (const duraq::session_id session : without_power_) engine()->close_session(session, false);
        engine()->close_session(who_.session, false);
        start_again();
        watch_all();
        sample();
        for (int quiet = 0; quiet < 10; ++quiet) {
            const auto before = engine()->statistics().messages;
            request();
            at_->pass_ms(1000);
            deliver(), deliver();
            if (engine()->statistics().messages != before) quiet = 0;
        }
        for (std::size_t node = 0; node < kept_nodes.size(); ++node)
            CHECK(history_->received[node] == history_->accepted[node]);
        CHECK(at_->stored() == "1 subscriptions, 3 items, 0 messages");
    }

private:
    struct place {
        std::uint32_t subscription = 0;
        std::uint32_t item = 0;
    };

    // Not doctest's, since this also runs in a child.
    static void require(bool holds, const char* what) {
        if (!holds) throw std::runtime_error{what};
    }

    [[nodiscard]] keeping_server& engine() const { return *at_; }

    // A sample that was under way at a kill is given again, and may then be queued twice.
    void sample() {
        for (std::size_t node = 0; node < kept_nodes.size(); ++node) {
            const auto [id, item] = places_[node];
            for (std::uint32_t count = 1 + dice_.below(4); count > 0 && item != 0; --count) {
                const int value = history_->accepted[node] + 1;
                require((node == 2 ? engine()->report_event(id, item, std::to_string(value))
                                   : engine()->sample(id, item, {1.0 * value})) == 0,
                        "a sample was refused");
                history_->accepted[node] = value;
            }
        }
    }

    void request() {
        if (linked_) engine()->publish(who_.session, 0, std::exchange(acknowledgements_, {}));
    }

    void deliver() {
        at_->pass_ms(dice_.below(700));
        if (!dice_.one_in(3)) at_->disk->store().commit();
        for (const auto& reply : engine()->poll()) {
            if (!linked_ || reply.session != who_.session || notation(reply).empty()) continue;
            receive(reply.message);
            acknowledgements_.push_back({reply.subscription_id, reply.message.sequence_number});
        }
    }

    void receive(const server::engine_type::message& message) {
        const auto take = [this](std::uint32_t node, int value) {
            require(value <= history_->received[node] + 1, "a value is missing");
            require(value >= std::exchange(last_on_channel_[node], value), "a value is out of order");
            history_->received[node] = std::max(value, history_->received[node].load());
        };
        for (const auto& one : message.data_changes) {
            require(one.content.status == 0, "a value is marked");
            take(one.client_handle, static_cast<int>(one.content.value));
        }
        for (const auto& one : message.events) take(one.client_handle, std::stoi(one.content.value));
    }

    void watch(std::uint32_t node) {
        if (!linked_ || places_[node].subscription == who_.id) return;
        const auto created =
            engine()->create_item(who_.session, who_.id, at_->item_for(kept_nodes.at(node), {.client_handle = node}));
        require(created.status == 0, "an item was refused");
        places_[node] = {who_.id, created.value.id};
    }

    void watch_all() {
        for (std::uint32_t node = 0; node < kept_nodes.size(); ++node) watch(node);
    }

    void reconnect() {
        const std::uint32_t manner = who_.id != 0 ? dice_.below(7) : 2;
        if (manner != 6) engine()->channel_closed(who_.session);
        deliver();
        if (manner == 0) engine()->update_session(who_.session, alice);
        if (manner == 1) who_.session = at_->take_over(who_.id);
        if (manner <= 1) return resume();
        if (manner == 3) engine()->delete_subscription(who_.session, who_.id);
        if (manner == 4 || manner == 5) engine()->close_session(who_.session, manner == 4);
        // The client lost power, and its channel looks open.
        if (manner == 6) without_power_.push_back(who_.session);
        for (int count = 0; manner == 6 && count < 6; ++count) at_->pass_ms(11'000), at_->settle();
        start_again();
    }

    // As real clients, it does not acknowledge what it gets by Republish.
    void resume() {
        linked_ = true;
        last_on_channel_ = {};
        if (dice_.one_in(2)) acknowledgements_.clear();
        const auto available = at_->available(who_);
        for (const std::uint32_t number : std::span{available}.first(dice_.below(available.size() + 1)))
            receive(engine()->republish(who_.session, who_.id, number).value);
    }

    void start_again() {
        who_ = at_->connect({.keep_alive_count = 3, .max_notifications = 2 + dice_.below(30)});
        acknowledgements_.clear();
        resume();
    }

    keeping_server* at_;
    plant_history* history_;
    dice dice_;
    client who_;
    std::vector<duraq::session_id> without_power_;
    /// What is sent while this is false is lost.
    bool linked_ = false;
    std::array<place, kept_nodes.size()> places_{};
    std::array<int, kept_nodes.size()> last_on_channel_{};
    std::vector<duraq::acknowledgement> acknowledgements_;
};

} // namespace

TEST_SUITE_BEGIN("keep_simulation");

TEST_CASE("a kept client misses nothing, in whatever manner it comes back") {
    for (std::uint64_t seed = 0; seed < cases(15, 500); ++seed) {
        CAPTURE(seed);
        keeping_server at;
        at.limits.messages_ahead = static_cast<std::uint32_t>(seed % 3);
        plant_history history;
        kept_simulation run{at, history, seed};
        run.start();
        for (int step = 0; step < 800; ++step) run.step(true);
        run.finish();
        CHECK(history.received[0] > 100);
    }
}

TEST_CASE("nor does it when the server is killed at any moment") {
    keeping_server at;
    at.limits.messages_ahead = 2;
    const shared<plant_history> history;
    dice luck{1};
    for (std::uint32_t round = 0; round < cases(40, 5000); ++round) {
        CAPTURE(round);
        const shared<std::atomic<std::uint32_t>> steps;
        child victim{[&] {
            kept_simulation run{at, *history, round};
            for (run.start();; ++*steps) run.step(false);
            return 0;
        }};
        for (const std::uint32_t wanted = luck.below(100); *steps < wanted && victim.running();)
            std::this_thread::sleep_for(std::chrono::microseconds{200});
        std::this_thread::sleep_for(std::chrono::microseconds{luck.below(2000)});
        REQUIRE(victim.kill() == -SIGKILL);
    }
    kept_simulation run{at, *history, 0};
    run.start();
    run.finish();
    CHECK(history->received[0] > 100);
}

TEST_SUITE_END();
