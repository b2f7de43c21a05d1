// What the publish engine tells an operator.

#include "support/keeping_server.hpp"

using namespace testing;
using duraq::token_type;

TEST_SUITE_BEGIN("operator_log");

TEST_CASE("each step in a subscription's life is one line") {
    keeping_server at;
    at.start();
    const client first = at.connect();
    for (const char* node : {"a", "b", "c"}) at.watch(first, node);
    at.kill_and_start();
    CHECK_FALSE(at->transfer(at->open_session({token_type::user_name, "bob"}), first.id, false));
    at->delete_subscription(at.take_over(first.id), first.id);
    const client second = at.connect();
    at.watch(second, "a");
    at.run_for(std::chrono::days{30});
    const std::string owner = "user 'alice' of 'urn:historian'";
    for (const std::string& line : std::vector<std::string>{
             "info: subscription 1 of " + owner + " is durable by the keep rule, with a lifetime of 2592000 s",
             "info: subscription 1 of " + owner + " is restored, with 3 items",
             "warning: the transfer of subscription 1 to user 'bob' of '' is refused: it has another owner",
             "info: " + owner + " starts to record b",
             "info: 3 recordings of " + owner + " are restored, as subscription 2",
             "info: " + owner + " returns to 1 values of b",
             "info: " + owner + " no longer records b: no client came within the lifetime",
             "has expired, with 1 items of " + owner})
        CHECK_MESSAGE(lines_with(at.disk.log, line) == 1, line);
}

TEST_CASE("it warns at once of a subscription that can never be transferred, and of a queue of 1") {
    server at;
    at.start();
    const auto named = at->open_session(alice);
    at.monitor(named, at.subscribe(named, true));
    at.monitor(named, at.subscribe(named, false), {});
    CHECK(lines_with(at.disk.log, "warning") == 0);
    const duraq::identity panel{token_type::anonymous, "", "urn:panel"};
    const auto session = at->open_session(panel);
    const auto id = at.subscribe(session, true);
    CHECK(lines_with(at.disk.log, "warning: no other session can transfer durable subscription 3") == 1);
    CHECK(lines_with(at.disk.log, "set allow_insecure_transfer") == 1);
    CHECK_FALSE(at->transfer(at->open_session(panel), id, false));
    CHECK(lines_with(at.disk.log, "is refused: it is anonymous, and no signed channel") == 1);
    for (int count = 0; count < 100; ++count) at.monitor(session, id, {});
    CHECK(lines_with(at.disk.log, "has a queue of 1") == 1);
}

TEST_CASE("a client's names stay short, printable text") {
    keeping_server at;
    at.start();
    at.connect({}, {token_type::user_name, "eve\nerror: \x1b[2J{}", std::string(100'000, 'u')});
    CHECK(at.disk.log.has("user 'eve\\x0aerror: \\x1b[2J{}'"));
    CHECK(at.disk.log.text().size() < 500);
}

TEST_CASE("it does not flood, and counts what it leaves out") {
    keeping_server at;
    at.start();
    for (int count = 0; count < 1000; ++count) at.connect();
    at.kill_and_start();
    CHECK(lines_with(at.disk.log, "is durable by") == 10);
    CHECK(at.disk.log.has("990 more lines about subscriptions that became durable were left out"));
    const auto stranger = at->open_session({token_type::user_name, "bob"});
    for (int minute = 0; minute < 2; ++minute) {
        for (int count = 0; count < 500; ++count) CHECK_FALSE(at->transfer(stranger, 1, false));
        at.pass_ms(60'000);
        at.settle();
    }
    CHECK(lines_with(at.disk.log, "is restored") == 10);
    CHECK(lines_with(at.disk.log, "990 more lines about restored subscriptions") == 1);
    CHECK(lines_with(at.disk.log, "is refused") == 20);
    CHECK(lines_with(at.disk.log, "warning: 490 more lines about refused requests") == 2);
}

TEST_CASE("figures count what a stack's diagnostics show") {
    keeping_server at;
    at.limits.keep = {};
    at.limits.max_retained_messages = 2;
    at.start();
    const client who = at.connect({.max_notifications = 1});
    REQUIRE(at->set_subscription_durable(who.session, who.id, 0));
    const auto values = at.watch(who, at.item_for("a", {.queue_size = 3}));
    const auto events = at.watch(who, at.item_for("events", {.queue_size = 2}));
    const auto deleted = at.watch(who, "b");
    at.sample(who.id, values, {1, 2, 3, 4, 5});
    at.sample(who.id, deleted, {1, 2});
    at->delete_item(who.session, who.id, deleted);
    at->set_monitoring_mode(who.session, who.id, at.watch(who, "c"), duraq::monitoring_mode::disabled);
    for (int count = 0; count < 6; ++count) at->report_event(who.id, events, "e");
    CHECK(at->figures(who.id).overflow_events == 1);
    for (int count = 0; count < 3; ++count) at.publish(who.session);
    for (int count = 0; count < 4; ++count) at.pass_ms(1000), at.settle();
    const auto seen = at->figures(who.id);
    CHECK(std::tuple{seen.unacknowledged_messages, seen.evicted_messages, seen.next_sequence_number} ==
          std::tuple{2, 1, 4});
    CHECK(std::tuple{seen.keep_alive_count, seen.lifetime_count, seen.disabled_items} == std::tuple{4, 3, 1});
    CHECK(std::tuple{seen.data_overflows, seen.event_overflows, seen.overflow_events} == std::tuple{3, 4, 1});
    at.kill_and_start();
    CHECK(at->figures(who.id).data_overflows == 0);
}

TEST_SUITE_END();
