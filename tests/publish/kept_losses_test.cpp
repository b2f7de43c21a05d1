// Each loss of a kept user is marked, counted and logged.

#include "support/keeping_server.hpp"

using namespace testing;
using namespace std::chrono_literals;
using duraq::detail::lost_values;

TEST_SUITE_BEGIN("kept_losses");

TEST_CASE("an overflow") {
    keeping_server at;
    at.terms.min_queue_size = 3;
    at.disk.config.default_event_queue_size = 3;
    at.start();
    for (const char* node : {"a", "events"}) at.visit(node);
    const std::string first_time = duraq::to_iso_string(at.limits.wall_clock());
    at.write("a", 1, 2);
    at.run_for(10s);
    const std::string last_time = duraq::to_iso_string(at.limits.wall_clock());
    at.write("a", 3, 5);
    at.write("events", 1, 4);
    at.run_for(1s);
    CHECK(at.disk.log.has(fmt::format(
        "warning: user 'alice' of 'urn:historian' has lost 2 values of a between {} and {}: its recording is full",
        first_time, last_time)));
    CHECK(at.lost() == lost_values{3, 0, 0});
    at.kill_and_start();
    CHECK(at.visit("events") == "OVF e2 e3 e4 OVF");
    CHECK(at.visit("a") == "3* 4 5 down");
    CHECK(at.lost() == lost_values{3, 0, 0});
}

TEST_CASE("an overflow that goes on is logged once a minute, with its sum") {
    keeping_server at;
    at.terms.min_queue_size = 2;
    at.start();
    at.visit("a");
    for (int value = 1; value <= 123; ++value) {
        at.write("a", value);
        at.run_for(1s);
    }
    CHECK(at.lost() == lost_values{121, 0, 0});
    CHECK(lines_with(at.disk.log, "has lost 1 values") == 1);
    CHECK(lines_with(at.disk.log, "has lost 60 values") == 2);
    CHECK(lines_with(at.disk.log, "has lost") == 3);
}

TEST_CASE("a connected client loses only what it was not sent, and each value counts once") {
    keeping_server at;
    at.terms.min_queue_size = 2;
    at.start();
    const client who = at.watching("a");
    at.visit("a", alice_at("urn:other"));
    at.write("a", 1, 2);
    const auto reply = at.publish(who.session);
    at.write("a", 3, 6);
    CHECK(at->acknowledge(who.session, {who.id, reply.message.sequence_number}) == 0);
    CHECK(at.drain(who) == "5* 6");
    CHECK(at.lost() == lost_values{4, 0, 0});
}

TEST_CASE("what a bookmark misses that another client has had is marked for its owner, and is no loss") {
    keeping_server at;
    at.terms.min_queue_size = 2;
    at.start();
    at.visit("a");
    const client heir = at.watching("a", alice_at("urn:new-container"));
    for (int value = 1; value <= 5; ++value) {
        at.write("a", value);
        CHECK(at.drain(heir) == std::to_string(value));
    }
    CHECK(at.visit("a") == "4* 5");
    CHECK(at.lost() == lost_values{});
}

TEST_CASE("a visitor's overflow is logged under its name, and ends its claim to a faster recording") {
    keeping_server at;
    at.terms.min_queue_size = 3;
    at.start();
    const client steady = at.watching("a", alice, {.sampling_interval_ms = 1000});
    const client visitor = at.watching("a", alice_at("urn:laptop"), {.sampling_interval_ms = 50});
    at.leave(visitor);
    at.watch(steady, "b");
    for (int value = 1; value <= 4; ++value) {
        CHECK(at.recordings_of("a").at(0).settings.sampling_interval_ms == 50);
        at.write("a", value);
        CHECK(at.drain(steady) == std::to_string(value));
    }
    CHECK(at.disk.log.has("'urn:laptop' has lost 1 values of a"));
    CHECK(at.recordings_of("a").at(0).settings.sampling_interval_ms == 1000);
    // Its subscription is gone, but the operator can still name it.
    CHECK(at->erase_for_host(visitor.id));
    CHECK(at.disk->store().queues().at(0).size == 0);
    CHECK_FALSE(at->erase_for_host(visitor.id));
}

TEST_CASE("shorter terms for one of a user's programs do not cut those of another") {
    keeping_server at;
    at.limits.keep = [](const duraq::identity& who) {
        return who == alice ? duraq::keep_terms{} : duraq::keep_terms{60s, 2};
    };
    at.start();
    at.visit("a");
    at.visit("a", alice_at("urn:laptop"), {.sampling_interval_ms = 50});
    at.write("a", 1, 4);
    at.run_for(29 * 24h);
    CHECK(at.visit("a") == "1 2 3 4");
}

TEST_CASE("an expiry") {
    keeping_server at;
    at.terms.lifetime = 72h;
    at.start();
    for (const char* node : {"a", "events"}) at.visit(node);
    at.write("a", 1, 3);
    at.run_for(71h);
    // The lifetime does not run while the server is down.
    at.kill();
    at.pass_ms(1000LL * 3600 * 1000);
    at.start();
    at.run_for(50min);
    CHECK(at.recordings_of("a").size() == 1);
    at.run_for(10min);
    CHECK(at.recordings_of("a").empty());
    CHECK(at.disk.log.has("has lost 4 values of a between"));
    CHECK(at.disk.log.has(": no client came within the lifetime"));
    CHECK(at.lost() == lost_values{0, 4, 0});
    CHECK(at.stored() == "1 subscriptions, 2 items, 2 queues, 0 readers, 2 other");
    at.kill_and_start();

    SUBCASE("is marked for the client that returns, once") {
        for (const char* node : {"a", "events"}) at.leave(at.watching(node, alice_at("urn:new-container")));
        at.write("a", 9);
        at.write("events", 9);
        CHECK(at.visit("a", alice_at("urn:third")) == "9*");
        CHECK(at.visit("events", alice_at("urn:third")) == "OVF e9");
        CHECK(at.visit("a", alice_at("urn:fourth")) == "9");
    }
    SUBCASE("leaves nothing after a year, but its count") {
        at.run_for(std::chrono::days{365});
        CHECK(at.stored() == "0 subscriptions, 0 items, 0 queues, 0 readers, 0 other");
        at.kill_and_start();
        CHECK(at.lost() == lost_values{0, 4, 0});
    }
}

TEST_CASE("a client that asks for a longer lifetime than the terms gets it, also by ModifySubscription") {
    keeping_server at;
    at.terms.lifetime = 1h;
    at.start();
    const client who = at.watching("a");
    REQUIRE(at->modify_subscription(who.session, who.id, {.lifetime_count = 3 * 3600}));
    at.leave(who);
    at.run_for(179min);
    CHECK(at.recordings_of("a").size() == 1);
    at.run_for(1min);
    CHECK(at.recordings_of("a").empty());
}

TEST_CASE("one client's expiry leaves the recording to the others") {
    keeping_server at;
    at.terms.lifetime = 1h;
    at.start();
    const client steady = at.connect({.publishing_interval_ms = 60'000, .lifetime_count = 200});
    at.watch(steady, "a");
    at.visit("a", alice_at("urn:other"));
    at.write("a", 1, 2);
    CHECK(notation(at.publish(steady.session)) == "1 2");
    at->acknowledge(steady.session, {steady.id, 1});
    at.run_for(1h);
    at.write("a", 3);
    CHECK(at.visit("a", alice_at("urn:other")) == "3*");
    CHECK(at.lost() == lost_values{0, 2, 0});
}

TEST_CASE("a refusal") {
    keeping_server at;
    at.start();
    at.visit("events");
    const duraq::item_record recording = at.recordings_of("events").at(0);
    at.write("events", 1);
    CHECK(at->report_event(recording.subscription_id, recording.id, std::string(duraq::max_value_bytes + 1, 'x')) ==
          duraq::status::bad_encoding_limits_exceeded);
    at.write("events", 2);
    CHECK(at.disk.log.has("has lost 1 values of events between"));
    CHECK(at.disk.log.has(": the store refused them"));
    CHECK(at.lost() == lost_values{0, 0, 1});
    CHECK(at.visit("events") == "e1 OVF e2");
}

TEST_CASE("an event item is told of each gap, also of two in one place") {
    keeping_server at;
    at.start();
    const client who = at.watching("events");
    const duraq::item_record recording = at.recordings_of("events").at(0);
    for (int count = 0; count < 2; ++count) {
        at->mark_gap(recording.subscription_id, recording.id);
        CHECK(at.drain(who) == "OVF");
    }
    at.leave(who);
    at.write("events", 1);
    CHECK(at.visit("events") == "e1");
}

TEST_CASE("a power cut is marked") {
    keeping_server at;
    at.start();
    at.visit("a");
    at.write("a", 1);
    at.disk->store().commit();
    at.write("a", 2);
    at.kill();
    at.disk.lose_side_files();
    at.start();
    at.write("a", 3);
    CHECK(at.visit("a") == "1 down* 3");
}

TEST_SUITE_END();
