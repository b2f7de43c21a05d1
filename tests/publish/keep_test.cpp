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
    CHECK((at->keeps(kept.session) && at->is_durable(kept.id)));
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
    CHECK_FALSE((at->keeps(display.session) || at->is_durable(display.id)));
    CHECK(at->find_item(display.id, at.watch(display, "a"))->settings.queue_size == 1);
    CHECK(at->delete_subscription(display.session, display.id) == 0);
}

TEST_CASE("no maximum cuts the terms, and a negative lifetime counts as none") {
    keeping_server at;
    at.disk.config.max_durable_event_queue_size = 50;
    at.start();
    const client kept = at.connect();
    CHECK(at->set_subscription_durable(kept.session, kept.id, 1).value == 30 * 24);
    CHECK(at->find_subscription(kept.id)->settings.lifetime_count == 30 * 86'400);
    for (const char* node : {"a", "events"}) {
        CHECK(at->find_item(kept.id, at.watch(kept, node))->settings.queue_size == 1'000'000);
        CHECK(at.recordings_of(node).at(0).settings.queue_size == 1'000'000);
    }
    at.terms = {std::chrono::seconds::max(), duraq::max_capacity};
    CHECK(at->find_subscription(at.watching("a").id)->settings.lifetime_count == 0xFFFF'FFFF);
    at.terms = {-1s, 0};
    CHECK(at->find_subscription(at.watching("a").id)->settings.lifetime_count == 600);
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
    CHECK(at->is_durable(at.connect({}, {token_type::anonymous, "", "urn:panel", security_mode::sign}).id));

    at.limits.allow_insecure_transfer = true;
    at.start();
    CHECK(at->is_durable(at.connect({}, unsigned_client).id));
    at.disk.config.durable_subscriptions_enabled = false;
    at.start();
    CHECK_FALSE(at->is_durable(at.connect().id));
    CHECK(at.disk.log.has("set durable_subscriptions_enabled"));
}

TEST_CASE("another user gets nothing, also on a session that changes its user") {
    keeping_server at;
    at.start();
    const duraq::identity other_user{token_type::user_name, "bob", alice.application_uri, security_mode::sign};
    const client first = at.watching("a");
    at.write("a", 1, 3);
    CHECK(at.visit("a", other_user) == "");
    CHECK(at.visit("a", {token_type::certificate, "alice", alice.application_uri}) == "");
    CHECK(at.visit("a", {token_type::anonymous, "", "alice", security_mode::sign}) == "");
    CHECK(at->transfer(at->open_session(other_user), first.id, false).status == status::bad_user_access_denied);
    REQUIRE(at->update_session(first.session, other_user) == 0);
    CHECK(at.publish(first.session).message.status_change == status::bad_timeout);
    CHECK(at->find_subscription(first.id) == nullptr);
    CHECK(at.visit("a") == "1 2 3");
}

TEST_CASE("an anonymous client's recordings go by its proven ApplicationUri") {
    keeping_server at;
    at.start();
    const duraq::identity panel{token_type::anonymous, "", "urn:panel", security_mode::sign};
    at.visit("a", panel);
    at.write("a", 1, 2);
    CHECK(at.visit("a", {token_type::anonymous, "", "urn:panel"}) == "");
    CHECK(at.visit("a", {token_type::anonymous, "", "urn:other", security_mode::sign}) == "");
    CHECK(at.visit("a", panel) == "1 2");
}

TEST_CASE("no client can reach the subscription that holds the recordings") {
    keeping_server at;
    at.start();
    const client who = at.watching("a");
    const std::uint32_t holder = at.recordings_of("a").at(0).subscription_id;
    CHECK(at->transfer(who.session, holder, false).status == status::bad_subscription_id_invalid);
    CHECK(at->delete_subscription(who.session, holder) == status::bad_subscription_id_invalid);
    CHECK(at->adopt_subscription(who.session, {.id = holder}).status == status::bad_subscription_id_invalid);
    CHECK(at->sample(holder, 999, {}) == status::bad_monitored_item_id_invalid);
}

TEST_CASE("recording stops, with a mark, while the rule does not admit an absent user") {
    keeping_server at;
    bool admits = true;
    at.limits.keep = [&](const duraq::identity& /*who*/) { return admits ? std::optional{at.terms} : std::nullopt; };
    at.start();
    const client first = at.watching("a");
    at.watch(first, "events");
    admits = false;
    at.run_for(1s);
    at.write("a", 1);
    at.leave(first);
    CHECK(at.disk.log.has("the keep rule no longer names user 'alice'"));
    CHECK(at.recordings_of("a").empty());
    at.write("a", 2);
    at.kill_and_start();
    at.write("a", 3);
    CHECK(at.visit("a") == "");
    admits = true;
    at.run_for(1s);
    at.write("a", 4);
    at.write("events", 4);
    CHECK(at.visit("a") == "1 denied 4");
    CHECK(at.visit("events") == "OVF e4");
}

TEST_CASE("a durable subscription whose owner the rule comes to name brings its backlog along") {
    keeping_server at;
    const duraq::keep_rule rule = std::exchange(at.limits.keep, {});
    at.start();
    const auto creator = at->open_session(alice);
    const client first{creator, at.subscribe(creator, true, {.max_notifications = 2})};
    at.sample(first.id, at.watch(first, at.item_for("a", {.queue_size = 5})), {1, 2, 3, 4, 5, 6});
    REQUIRE(notation(at.publish(creator)) == "2* 3");
    at.limits.keep = rule;
    at.kill_and_start();
    at.write("a", 7);
    CHECK(at.stored() == "2 subscriptions, 2 items, 1 queues, 1 readers, 1 other");
    SUBCASE("to a transfer") {
        CHECK(at.drain({at.take_over(first.id), first.id}) == "2* 3 4 5 6 down 7");
    }
    SUBCASE("to a new item") {
        CHECK(at.visit("a") == "2* 3 4 5 6 down 7");
    }
}

TEST_CASE("a rule that throws loses nothing") {
    keeping_server at;
    at.start();
    const client first = at.watching("a");
    at.write("a", 1, 2);
    at.limits.keep = [](const duraq::identity&) -> std::optional<duraq::keep_terms> {
        throw std::runtime_error{"no directory"};
    };
    at.kill_and_start();
    CHECK(at->delete_subscription(at.take_over(first.id), first.id) == 0);
    at.run_for(5s);
    at.write("a", 3);
    CHECK(at.visit("a") == "1 2 down 3");
    CHECK(at.disk.log.has("error: the keep rule failed for user 'alice'"));
    CHECK(at.disk.log.has("no directory"));
}

TEST_CASE("at a limit of subscriptions, an absent one of the same user gives way and loses nothing") {
    keeping_server at;
    SUBCASE("of the owner") {
        at.limits.max_subscriptions_per_owner = 1;
    }
    SUBCASE("of the server") {
        at.limits.max_subscriptions = 1;
    }
    at.start();
    const client first = at.watching("a");
    at.write("a", 1, 2);
    CHECK(at->create_subscription(first.session, {}).status == status::bad_too_many_subscriptions);
    at->channel_closed(first.session);
    CHECK(at.visit("a") == "1 2");
}

TEST_CASE("a durable subscription that has no bookmark yet can be transferred, whatever its user creates meanwhile") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    REQUIRE(at->set_subscription_durable(first.session, first.id, 0));
    SUBCASE("without items") {}
    SUBCASE("with a disabled one") {
        at.watch(first, {.target = {.node = "a"}, .mode = duraq::monitoring_mode::disabled});
    }
    at->close_session(first.session, false);
    at.visit("a");
    CHECK(at->transfer(at.connect().session, first.id, false));
}

TEST_CASE("a user has a limit of recordings, and a node a limit of items") {
    keeping_server at;
    at.limits.max_recordings_per_user = 1;
    at.start();
    const client who = at.watching("a");
    CHECK(at->create_item(who.session, who.id, at.item_for("b")).status == status::bad_too_many_monitored_items);
    for (std::size_t count = 1; count < duraq::max_readers; ++count) at.watch(who, "a");
    CHECK(at->create_item(who.session, who.id, at.item_for("a")).status == status::bad_too_many_monitored_items);
    CHECK(at.disk.log.has("255 items on one node"));
    CHECK(at.stored() == "2 subscriptions, 256 items, 1 queues, 255 readers, 1 other");
}

TEST_CASE("the operator erases a bookmark, a recording or a whole user") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    const auto item = at.watch(first, "a");
    at.watch(first, "b");
    at.write("a", 1, 2);
    at.write("b", 3, 4);
    const duraq::item_record recording = at.recordings_of("a").at(0);
    check_error(duraq::errc::in_use, {"is connected"}, [&] { at->erase_kept_item(first.id, item); });
    check_error(duraq::errc::in_use, {"a connected client"},
                [&] { at->erase_kept_item(recording.subscription_id, recording.id); });
    SUBCASE("the user") {
        CHECK(at->erase_for_host(recording.subscription_id));
        CHECK(at.publish(first.session).message.status_change == status::bad_timeout);
        CHECK(at.stored() == "0 subscriptions, 0 items, 0 queues, 0 readers, 0 other");
    }
    SUBCASE("the client's subscription") {
        CHECK(at->erase_for_host(first.id));
        CHECK(at.stored() == "0 subscriptions, 0 items, 0 queues, 0 readers, 0 other");
    }
    SUBCASE("one item or recording") {
        at->close_session(first.session, false);
        SUBCASE("item") {
            CHECK(at->erase_kept_item(first.id, item));
        }
        SUBCASE("recording") {
            CHECK(at->erase_kept_item(recording.subscription_id, recording.id));
        }
        CHECK(at.recordings_of("a").empty());
        CHECK(at.visit("a") == "");
        CHECK(at.visit("b") == "3 4");
    }
}

TEST_CASE("a name matches a user id, and a thumbprint as the usual tools print it") {
    const duraq::identity holder{token_type::certificate, "0AB1FF"};
    for (const char* name : {"0AB1FF", "0ab1ff", "0A:B1:FF", "0a b1 ff", "0ab1ff  -", "sha1 Fingerprint=0A:B1:FF"})
        CHECK_MESSAGE(duraq::names_user(name, holder), name);
    CHECK_FALSE(duraq::names_user("0AB1F", holder));
    CHECK(duraq::names_user("alice", alice));
    CHECK_FALSE(duraq::names_user("ALICE", alice));
    CHECK_FALSE(duraq::names_user("", {}));
}

TEST_SUITE_END();
