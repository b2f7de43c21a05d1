#include "../support/server.hpp"
#include "support.hpp"

using namespace testing;

namespace {

using paired_subscriptions = duraq::subscription_store<double, std::string, duraq::policies<mirror>>;

/// A publishing server on a machine of a pair.
struct paired_server {
    explicit paired_server(machine& place, duraq::keep_rule keep = {})
        : store{{.durable_subscriptions_enabled = true},
                [&place] { return place.storage(); },
                {.commits = duraq::commit_mode::manual, .log = place.log.sink()}},
          engine{store,
                 {.steady_clock = [this] { return time; },
                  .wall_clock = [this] { return time; },
                  .keep = std::move(keep)}} {}

    void subscribe() {
        REQUIRE(engine.restore());
        session = engine.open_session(alice);
        subscription = engine.create_subscription(session, {}).value.id;
        REQUIRE(engine.set_subscription_durable(session, subscription, 0).status == 0);
        item = engine.create_item(session, subscription, {.settings = {.queue_size = 100}}).value.id;
    }

    /// Returns the numbers that can be republished.
    std::vector<std::uint32_t> take_over_from(const paired_server& former) {
        REQUIRE(engine.restore());
        session = engine.open_session(alice);
        subscription = former.subscription;
        item = former.item;
        const auto transferred = engine.transfer(session, subscription, false);
        REQUIRE(transferred.status == 0);
        return transferred.value;
    }

    void request(double value) {
        REQUIRE(engine.sample(subscription, item, {.value = value}) == 0);
        engine.publish(session, 0, {});
        time += 1000 * duraq::ticks_per_millisecond;
    }

    auto answer() {
        auto responses = engine.poll();
        REQUIRE(eventually([&] {
            store.store().commit();
            if (responses.empty()) responses = engine.poll();
            return !responses.empty();
        }));
        return responses.front().message;
    }

    auto publish(double value) { return request(value), answer(); }

    duraq::ticks time = 133'000'000'000'000'000;
    paired_subscriptions store;
    duraq::publish_engine<paired_subscriptions> engine;
    duraq::session_id session{};
    std::uint32_t subscription = 0;
    std::uint32_t item = 0;
};

} // namespace

TEST_SUITE_BEGIN("promotion");

TEST_CASE("after a lagging mirror the gap is marked, and no sequence number or id is used again") {
    redis_server shared_server;
    machine first{shared_server.url()};
    first.options.timeout = std::chrono::milliseconds{10};
    std::optional<paired_server> active{std::in_place, first};
    active->subscribe();
    CHECK(active->publish(1).sequence_number == 1);
    REQUIRE(active->engine.sample(active->subscription, active->item, {.value = 2}) == 0);
    await_mirror(active->store.store());
    shared_server.kill();
    CHECK(active->publish(3).sequence_number == 2);
    const std::uint32_t unmirrored = active->engine.create_subscription(active->session, {}).value.id;
    active->store.store().close();
    shared_server.start();

    machine second{first.url, true};
    {
        paired_server standby{second};
        CHECK(standby.take_over_from(*active) == std::vector<std::uint32_t>{1});
        CHECK(notation(standby.engine.republish(standby.session, standby.subscription, 1).value.data_changes) == "1");
        const auto message = standby.publish(4);
        CHECK(message.sequence_number == 1'000'002);
        CHECK(notation(message.data_changes) == "2 4*");
        CHECK(standby.engine.republish(standby.session, standby.subscription, 2).status ==
              duraq::status::bad_message_not_available);
        CHECK(standby.engine.create_subscription(standby.session, {}).value.id > unmirrored + 100'000);
    }
    // The numbers are skipped once.
    second.options.promote = false;
    paired_server restarted{second};
    restarted.take_over_from(*active);
    CHECK(restarted.publish(5).sequence_number == 1'000'003);
}

TEST_CASE("a kept client finds its recording on the standby") {
    const auto everyone = [](const duraq::identity& /*who*/) { return duraq::keep_terms{}; };
    const auto subscribe_anew = [](paired_server& at) {
        at.session = at.engine.open_session(alice);
        at.subscription = at.engine.create_subscription(at.session, {}).value.id;
        at.item = at.engine.create_item(at.session, at.subscription, {}).value.id;
    };
    const redis_server shared_server;
    machine first{shared_server.url()};
    paired_server active{first, everyone};
    active.subscribe();
    active.publish(1);
    active.engine.close_session(active.session, true);
    subscribe_anew(active);
    REQUIRE(active.engine.sample(active.subscription, active.item, {.value = 2}) == 0);
    await_mirror(active.store.store());

    machine second{first.url, true};
    paired_server standby{second, everyone};
    REQUIRE(standby.engine.restore());
    subscribe_anew(standby);
    standby.time += duraq::ticks_per_second;
    CHECK(standby.engine.poll().empty());
    standby.engine.publish(standby.session, 0, {});
    CHECK(standby.answer().is_keep_alive());
    // The 0 is Bad_NoCommunication, for the time of the promotion.
    CHECK(notation(standby.publish(3).data_changes) == "1 2 0* 3");
}

TEST_CASE("with sync_waits a message goes out only once the mirror has it, so the standby's numbers can follow on") {
    const redis_server shared_server;
    machine first{shared_server.url()};
    first.options.sync_waits = true;
    paired_server active{first};
    active.subscribe();
    await_mirror(active.store.store());
    shared_server.pause();
    active.request(1);
    for (int round = 0; round < 3; ++round) {
        CHECK(active.engine.poll().empty());
        active.store.store().commit();
    }
    shared_server.resume();
    CHECK(active.answer().sequence_number == 1);

    machine second{first.url, true};
    second.options.numbers_skipped = 0;
    paired_server standby{second};
    CHECK(standby.take_over_from(active) == std::vector<std::uint32_t>{1});
    CHECK(standby.publish(2).sequence_number == 2);
}

TEST_CASE("with sync_waits and the shared store down, services answer without it, and nothing is republished") {
    redis_server shared_server;
    machine first{shared_server.url()};
    first.options.sync_waits = true;
    first.options.timeout = std::chrono::hours{1};
    paired_server before{first};
    before.subscribe();
    before.publish(1);
    before.store.store().close();
    shared_server.kill();

    paired_server after{first};
    after.take_over_from(before);
    CHECK(after.engine.create_subscription(after.session, {}).status == 0);
    CHECK(after.engine.republish(after.session, after.subscription, 1).status != 0);
    shared_server.start();
    await_mirror(after.store.store());
    CHECK(notation(after.engine.republish(after.session, after.subscription, 1).value.data_changes) == "1");
}

TEST_CASE("a promotion whose restore fails leaves the shared contents as they were, and can be repeated") {
    const redis_server shared_server;
    machine first{shared_server.url()};
    paired_server active{first};
    active.subscribe();
    REQUIRE(active.engine.sample(active.subscription, active.item, {.value = 1}) == 0);
    active.store.store().close();
    const record_map before = records_of(quiet_redis(first.url));

    machine second{first.url, true};
    {
        paired_server standby{second};
        recording_host<paired_subscriptions> host;
        host.on_recreate = [](auto& subscription) {
            subscription.items.front().queue.data->clear();
            throw std::runtime_error{"the node is missing"};
        };
        CHECK_FALSE(duraq::restore(standby.store, host));
        standby.store.store().commit();
        CHECK(status_of(standby.store.store()).state == duraq::mirror_state::promoting);
    }
    CHECK(records_of(quiet_redis(first.url)) == before);

    second.options.promote = false;
    check_error(duraq::errc::invalid_state, {"unfinished promotion"}, [&] { std::ignore = second.storage(); });
    second.options.promote = true;
    paired_server standby{second};
    standby.take_over_from(active);
    const auto message = standby.publish(2);
    CHECK(notation(message.data_changes) == "1 2*");
    CHECK(message.sequence_number == 1'000'001);
}

TEST_SUITE_END();
