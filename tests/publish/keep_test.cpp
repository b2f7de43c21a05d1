// The keep rule: who is kept, on which terms, and for how long.

#include "support/keeping_server.hpp"

using namespace testing;
using namespace std::chrono_literals;
using duraq::security_mode;
using duraq::token_type;
namespace status = duraq::status;

TEST_SUITE_BEGIN("keep");

TEST_CASE("a kept subscription is durable from its creation, and no service shrinks it below the terms") {
    keeping_server at;
    at.terms = {2h, 5000};
    at.start();
    const client kept = at.connect({.lifetime_count = 30});
    CHECK((at->keeps(kept.session) && at->is_durable(kept.id) && at->is_kept(kept.id)));
    CHECK(at->find_subscription(kept.id)->settings.lifetime_count == 7200);
    CHECK(at->modify_subscription(kept.session, kept.id, {500, 30}).value.lifetime_count == 14'400);
    CHECK(at->set_subscription_durable(kept.session, kept.id, 3).value == 3);
    CHECK(at->set_subscription_durable(kept.session, kept.id, 1).value == 2);
    CHECK(at->find_subscription(kept.id)->settings.lifetime_count == 14'400);
    for (const char* node : {"a", "events"}) {
        const auto item = at.watch(kept, node);
        CHECK(at->find_item(kept.id, item)->settings.queue_size == 5000);
        CHECK(at->modify_item(kept.session, kept.id, item, {.queue_size = 9000}).value.queue_size == 9000);
        CHECK(at->modify_item(kept.session, kept.id, item, {.queue_size = 1}).value.queue_size == 5000);
    }

    const client display = at.connect({.lifetime_count = 30}, {token_type::user_name, "display"});
    CHECK_FALSE((at->keeps(display.session) || at->is_durable(display.id) || at->is_kept(display.id)));
    CHECK(at->find_item(display.id, at.watch(display, "a"))->settings.queue_size == 1);
    CHECK(at->delete_subscription(display.session, display.id) == 0);
    CHECK(at.told() == fmt::format("deleted {}; ", display.id));
}

TEST_CASE("the durable maxima cap the terms, and a negative lifetime counts as none") {
    keeping_server at;
    at.disk.config.max_durable_event_queue_size = 50;
    at.terms = {std::chrono::seconds::max(), duraq::max_capacity};
    at.start();
    const client kept = at.connect();
    CHECK(at->set_subscription_durable(kept.session, kept.id, 1).value == 10);
    CHECK(at->find_subscription(kept.id)->settings.lifetime_count == 36'000);
    CHECK(at->find_item(kept.id, at.watch(kept, "a"))->settings.queue_size == 200'000);
    CHECK(at->find_item(kept.id, at.watch(kept, "events"))->settings.queue_size == 50);
    at.terms = {-1s, 0};
    CHECK(at->find_subscription(at.connect().id)->settings.lifetime_count == 600);
}

TEST_CASE("a client that cannot prove who it is, or whose data cannot be stored, is not kept, and the log says why") {
    keeping_server at;
    at.start();
    const duraq::identity unsigned_client{token_type::anonymous, "", "urn:panel"};
    CHECK_FALSE(at->is_durable(at.connect({}, unsigned_client).id));
    CHECK(at.disk.log.has("anonymous client of 'urn:panel', but it is not kept"));
    CHECK(at.disk.log.has("allow_insecure_transfer"));
    CHECK_FALSE(at->is_durable(at.connect({}, {.token = token_type::issued, .issued_token = "t0ken"}).id));
    CHECK((at.disk.log.has("no id that can be stored") && !at.disk.log.has("t0ken")));
    CHECK(at->is_kept(at.connect({}, {token_type::anonymous, "", "urn:panel", security_mode::sign}).id));

    at.limits.allow_insecure_transfer = true;
    at.start();
    CHECK(at->is_kept(at.connect({}, unsigned_client).id));
    at.disk.config.durable_subscriptions_enabled = false;
    at.start();
    CHECK_FALSE(at->is_durable(at.connect().id));
    CHECK(at.disk.log.has("set durable_subscriptions_enabled"));
}

TEST_CASE("a deleted subscription is gone for clients, and samples until its lifetime ends") {
    keeping_server at;
    at.terms.lifetime = 1000s;
    at.start();
    const client kept = at.connect();
    const auto item = at.watch(kept, "a");
    const auto empty = at.subscribe(kept.session, false);
    SUBCASE("DeleteSubscriptions") {
        CHECK(at->delete_subscription(kept.session, kept.id) == 0);
        CHECK(at->delete_subscription(kept.session, empty) == 0);
        CHECK(at->delete_subscription(kept.session, kept.id) == status::bad_subscription_id_invalid);
        CHECK(at.publish(kept.session).status == status::bad_no_subscription);
    }
    SUBCASE("CloseSession") {
        CHECK(at->close_session(kept.session, true) == 0);
    }
    const std::string told = at.told();
    CHECK(told.find(fmt::format("left {};", kept.id)) != std::string::npos);
    CHECK(told.find(fmt::format("deleted {};", empty)) != std::string::npos);
    at.kill_and_start();
    const auto session = at->open_session(alice);
    CHECK(at->transfer(session, kept.id, false).status == status::bad_subscription_id_invalid);
    CHECK(at->resend_data(session, kept.id) == status::bad_subscription_id_invalid);
    at.pass_ms(999'000);
    at.settle();
    at.sample(kept.id, item, {1});
    CHECK(at.stored() == "1 subscriptions, 1 items, 0 messages");
    at.pass_ms(1000);
    at.settle();
    CHECK(at.told() == fmt::format("deleted {}; ", kept.id));
    CHECK(at.stored() == "0 subscriptions, 0 items, 0 messages");
}

TEST_CASE("a restore asks the rule again") {
    keeping_server at;
    const duraq::keep_rule rule = std::exchange(at.limits.keep, {});
    at.start();
    const auto creator = at->open_session(alice);
    const client first{creator, at.subscribe(creator, true)};
    at.sample(first.id, at.watch(first, at.item_for("a", {.queue_size = 2})), {1, 2});
    CHECK(duraq::detail::encode_record(*at->find_subscription(first.id)).front() == 1);

    at.limits.keep = rule;
    at.kill_and_start();
    REQUIRE(at->is_kept(first.id));
    CHECK(duraq::detail::encode_record(*at->find_subscription(first.id)).front() == 2);
    at.sample(first.id, 1, {3});

    at.limits.keep = {};
    at.kill_and_start();
    CHECK(at.disk.log.has("the keep rule no longer names user 'alice'"));
    const client unkept = at.connect();
    at.watch(unkept, "a");
    CHECK(at.drain(unkept) == "");
    at.sample(first.id, 1, {4});

    SUBCASE("and names the owner again") {
        at.limits.keep = rule;
        at.kill_and_start();
        const client last = at.connect();
        at.watch(last, "a");
        CHECK(at.drain(last) == "1 2 3 4");
    }
    SUBCASE("or its client transfers and deletes it") {
        const client last{at.take_over(first.id), first.id};
        CHECK(at.drain(last) == "1 2 3 4");
        CHECK(at->delete_subscription(last.session, last.id) == 0);
        CHECK(at.stored() == "0 subscriptions, 0 items, 0 messages");
    }
}

TEST_CASE("a rule that throws loses nothing") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    at.sample(first.id, at.watch(first, "a"), {1, 2});
    at.limits.keep = [](const duraq::identity&) -> std::optional<duraq::keep_terms> {
        throw std::runtime_error{"no directory"};
    };
    at.kill_and_start();
    CHECK(at->delete_subscription(at.take_over(first.id), first.id) == 0);
    const client second = at.connect();
    at.watch(second, "a");
    CHECK(at.drain(second) == "1 2");
    CHECK(at.disk.log.has("error: the keep rule failed for user 'alice'"));
    CHECK(at.disk.log.has("no directory"));
}

TEST_CASE("left subscriptions count against the limits, but their owner can come back for them") {
    keeping_server at;
    SUBCASE("of the owner") {
        at.limits.max_subscriptions_per_owner = 1;
    }
    SUBCASE("of the server") {
        at.limits.max_subscriptions = 1;
    }
    at.start();
    const client first = at.connect();
    at.sample(first.id, at.watch(first, "a"), {1});
    at.sample(first.id, at.watch(first, "b"), {2});
    CHECK(at->create_subscription(first.session, {}).status == status::bad_too_many_subscriptions);
    at->close_session(first.session, true);

    const client stopped_halfway = at.connect();
    CHECK(at->create_item(stopped_halfway.session, stopped_halfway.id, at.item_for("new")).status ==
          status::bad_too_many_monitored_items);
    at.watch(stopped_halfway, "a");
    at.kill_and_start();
    const client last = at.connect();
    for (const char* node : {"a", "b", "new"}) at.watch(last, node);
    CHECK(at.drain(last) == "1 2");
    CHECK(at.stored() == "1 subscriptions, 3 items, 0 messages");
    CHECK(at->create_subscription(last.session, {}).status == status::bad_too_many_subscriptions);
}

TEST_CASE("a client that reconnects 1,000 times in each manner leaves no pile") {
    keeping_server at;
    at.limits.max_subscriptions_per_owner = 2;
    at.start();
    const std::array<std::function<void(const client&)>, 5> ways_to_go{
        [&](const client& old) { at->close_session(old.session, true); },
        [&](const client& old) { at->close_session(old.session, false); },
        [&](const client& old) { at->delete_subscription(old.session, old.id), at->channel_closed(old.session); },
        [&](const client& old) { at->channel_closed(old.session); },
        [&](const client& /*old*/) {
            at.pass_ms(1000), (void)at->poll(), at.pass_ms(1000), (void)at->poll(), at.pass_ms(10'000);
        }};
    double value = 0;
    for (const auto& go : ways_to_go) {
        const std::uint64_t before = at->statistics().subscriptions_expired;
        client old{};
        for (int time = 0; time < 1000; ++time) {
            const client next = at.connect();
            const auto item = at.watch(next, "a");
            at.watch(next, "events");
            at->close_session(old.session, false);
            at.sample(next.id, item, {++value});
            if (time % 100 == 99) REQUIRE(at.next_message(next).message.data_changes.size() == value);
            // One that never gets an item.
            if (time % 2 == 0) at.subscribe(next.session, false);
            go(old = next);
        }
        at->close_session(old.session, false);
        CHECK(at->statistics().subscriptions_expired == before);
    }
    const client last = at.connect();
    at.watch(last, "a");
    at.watch(last, "events");
    CHECK(at.drain(last).ends_with(" 4999 5000"));
    CHECK(at.stored() == "1 subscriptions, 2 items, 0 messages");
    CHECK(at.disk.log.has("more lines about subscriptions that were taken over were left out"));
}

TEST_SUITE_END();
