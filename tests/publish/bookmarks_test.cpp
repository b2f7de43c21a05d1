// Where a kept client's items start, whatever its habits.

#include "support/keeping_server.hpp"

using namespace testing;
using namespace std::chrono_literals;
using duraq::monitoring_mode;

namespace {

duraq::item_settings with_deadband(double band) {
    return {.filter = {.deadband = duraq::deadband_type::absolute, .deadband_value = band}};
}

/// A client has had and acknowledged 1 and 2.
struct collecting : keeping_server {
    collecting() {
        start();
        who = connect();
        item = watch(who, "a");
        write("a", 1, 2);
        REQUIRE(drain(who) == "1 2");
    }

    client who;
    std::uint32_t item = 0;
};

} // namespace

TEST_SUITE_BEGIN("bookmarks");

TEST_CASE("first what was never acknowledged, then the backlog, however the client left") {
    collecting at;
    at.write("a", 3);
    REQUIRE(notation(at.publish(at.who.session)) == "3");
    SUBCASE("it deleted its item") {
        at->delete_item(at.who.session, at.who.id, at.item);
    }
    SUBCASE("it disabled its item") {
        at->set_monitoring_mode(at.who.session, at.who.id, at.item, monitoring_mode::disabled);
    }
    SUBCASE("it deleted its subscription") {
        at->delete_subscription(at.who.session, at.who.id);
    }
    SUBCASE("it closed its session") {
        at->close_session(at.who.session, false);
    }
    SUBCASE("it was killed") {
        at->channel_closed(at.who.session);
    }
    SUBCASE("it lost power, and its channel looks open") {}
    at.write("a", 4, 5);
    at.run_for(29 * 24h);
    CHECK(at.recordings_of("a").size() == 1);
    CHECK(at.visit("a", alice_at("urn:new-container")) == "3 4 5");
    at.write("a", 6);
    CHECK(at.visit("a", alice_at("urn:third-container")) == "6");
}

TEST_CASE("an item that is enabled again, or acknowledges after its deletion, goes on where it was") {
    collecting at;
    at->set_monitoring_mode(at.who.session, at.who.id, at.item, monitoring_mode::disabled);
    at.write("a", 3, 4);
    CHECK(at.drain(at.who) == "");
    at->set_monitoring_mode(at.who.session, at.who.id, at.item, monitoring_mode::reporting);
    const auto reply = at.next_message(at.who);
    CHECK(notation(reply) == "3 4");
    at->delete_item(at.who.session, at.who.id, at.item);
    CHECK(at->acknowledge(at.who.session, {at.who.id, reply.message.sequence_number}) == 0);
    at.write("a", 5);
    CHECK(at.visit("a") == "5");
}

TEST_CASE("a new item gets the present value if nothing waits, and nothing together with the answer that creates it") {
    collecting at;
    at.leave(at.who);
    const client next = at.connect({.publishing_interval_ms = 100});
    at.watch(next, "a");
    at.pass_ms(60'000);
    CHECK(at.publish(next.session).message.is_keep_alive());
    at->publish(next.session, 0);
    at.pass_ms(400);
    at.watch(next, "b");
    CHECK(at.settle().empty());
    at.pass_ms(100);
    CHECK(notation(at.settle().at(0)) == "2");
}

TEST_CASE("items that are created one after another do not hold each other up") {
    keeping_server at;
    at.start();
    const client who = at.connect({.publishing_interval_ms = 250});
    for (int node = 1; node <= 20; ++node) {
        at.watch(who, std::to_string(node));
        at.write(std::to_string(node), node);
        at->publish(who.session, 0);
        at.pass_ms(250);
        CHECK(notation(at.settle().at(0)) == std::to_string(node));
    }
}

TEST_CASE("a deadband that is set after subscribing applies while the client is away, and loses no backlog") {
    keeping_server at;
    at.start();
    for (int run = 0; run < 3; ++run) {
        const client who = at.connect();
        const auto item = at.watch(who, "a");
        REQUIRE(at->modify_item(who.session, who.id, item, with_deadband(1.5)));
        CHECK(at.drain(who) == (run == 0 ? "" : fmt::format("{} {} {}", 10 * run, (10 * run) + 2, (10 * run) + 4)));
        at.leave(who);
        at.write("a", 10 * (run + 1), (10 * (run + 1)) + 5);
    }
    CHECK(at.stored() == "1 subscriptions, 1 items, 1 queues, 1 readers, 1 other");
}

TEST_CASE("a node is sampled once, at the finest setting, and each item is thinned to its own") {
    keeping_server at;
    at.start();
    const client slow = at.watching("a", alice_at("urn:slow"), {.sampling_interval_ms = 1000});
    const client coarse = at.connect({}, alice_at("urn:coarse"));
    duraq::item_settings settings = with_deadband(2.5);
    settings.sampling_interval_ms = 250;
    at.watch(coarse, at.item_for("a", settings));
    const client fine = at.watching("a", alice, {.sampling_interval_ms = 250});
    const auto recordings = at.recordings_of("a");
    REQUIRE(recordings.size() == 1);
    CHECK(recordings[0].settings.sampling_interval_ms == 250);
    CHECK(recordings[0].settings.filter == duraq::data_change_filter{});
    for (int value = 1; value <= 10; ++value, at.pass_ms(250)) at.write("a", value);
    at->mark_gap(recordings[0].subscription_id, recordings[0].id);
    at.write("a", 11);
    at.write("a", 12);
    CHECK(at.drain(slow) == "1 4 8 10 11* 12");
    CHECK(at.drain(coarse) == "1 4 7 10 11*");
    CHECK(at.drain(fine) == "1 2 3 4 5 6 7 8 9 10 11* 12");
    CHECK(at.disk->store().queues().at(0).size == 0);
}

TEST_CASE("a slow item gets one value for each of its intervals, however often it publishes") {
    keeping_server at;
    at.start();
    at.watching("a", alice_at("urn:fine"));
    const client slow = at.connect({.publishing_interval_ms = 100, .keep_alive_count = 1000});
    at.watch(slow, at.item_for("a", {.sampling_interval_ms = 1000}));
    std::string seen;
    for (int value = 1; value <= 40; ++value) {
        at.write("a", value);
        at->publish(slow.session, 0);
        at.pass_ms(100);
        for (const auto& reply : at.settle()) seen += notation(reply) + " ";
    }
    CHECK(seen == "1 10 20 30 40 ");
}

TEST_CASE("a laptop that looks at a node, coarsely, takes nothing from the collector") {
    collecting at;
    at.leave(at.who);
    at.write("a", 3, 9);
    for (int visit = 0; visit < 40; ++visit) {
        const std::string seen = at.visit("a", alice_at(fmt::format("urn:laptop-{}", visit)), with_deadband(2.5));
        CHECK(seen == (visit == 0 ? "3 6 9" : "9"));
    }
    CHECK(at.visit("a", alice_at("urn:new-container")) == "3 4 5 6 7 8 9");
}

TEST_CASE("nor does one that has had the whole backlog") {
    collecting at;
    at.leave(at.who);
    at.write("a", 3, 4);
    CHECK(at.visit("a", alice_at("urn:laptop"), {.filter = {.trigger = duraq::data_change_trigger::every_sample}}) ==
          "3 4");
    CHECK(at.visit("a", alice_at("urn:new-container")) == "3 4");
}

TEST_CASE("a client that makes its item finer after subscribing gets its whole backlog, under any ApplicationUri") {
    keeping_server at;
    at.start();
    for (int run = 0; run < 300; ++run) {
        const client who = at.connect({}, alice_at(fmt::format("urn:container-{}", run)));
        const auto item = at.watch(who, at.item_for("a", {.sampling_interval_ms = 1000}));
        REQUIRE(at.drain(who) == (run == 0 ? "" : "1 2 3"));
        REQUIRE(at->modify_item(who.session, who.id, item, {}));
        at.leave(who);
        at.write("a", 1, 3);
    }
    CHECK(at.disk->store().queues().at(0).readers.size() == 8);
}

TEST_CASE("visitors with ever other deadbands leave no pile") {
    collecting at;
    at.leave(at.who);
    at.write("a", 3, 4);
    for (int visit = 1; visit < 300; ++visit) at.visit("a", alice_at("urn:laptop"), with_deadband(visit));
    CHECK(at.disk->store().queues().at(0).readers.size() == 32);
    CHECK(at.visit("a") == "3 4");
}

TEST_CASE("a client whose bookmark was removed goes on from there while another holds those values") {
    collecting at;
    at.leave(at.who);
    for (int visit = 0; visit < 2; ++visit) at.visit("a", alice_at("urn:regular"));
    at.write("a", 3, 4);
    for (int visit = 0; visit < 8; ++visit) at.visit("a", alice_at(fmt::format("urn:container-{}", visit)));
    REQUIRE(at.disk->store().queues().at(0).readers.size() == 8);
    at.write("a", 5);
    CHECK(at.visit("a") == "3 4 5");
}

TEST_CASE("it gets a mark once they have gone") {
    collecting at;
    at.leave(at.who);
    at.write("a", 3, 4);
    for (int visit = 0; visit < 8; ++visit) at.visit("a", alice_at(fmt::format("urn:container-{}", visit)));
    at.write("a", 5);
    CHECK(at.visit("a") == "5*");
}

TEST_CASE("a new item gets the present value, though the filter kept that out of the recording") {
    keeping_server at;
    at.start();
    at.visit("a", alice, with_deadband(10));
    at.write("a", 1, 5);
    CHECK(at.visit("a", alice, with_deadband(10)) == "1");
    const client back = at.watching("a", alice, with_deadband(10));
    // What a host answers to on_sampling.
    at.write("a", 5);
    at.write("a", 6);
    CHECK(at.drain(back) == "5");
}

TEST_CASE("programs with different hints each get everything") {
    keeping_server at;
    at.start();
    const std::array programs{alice_at("urn:one"), alice_at("urn:two")};
    for (const auto& who : programs) at.visit("a", who);
    for (int round = 0; round < 3; ++round) {
        at.write("a", (2 * round) + 1, (2 * round) + 2);
        for (const auto& who : programs)
            CHECK(at.visit("a", who) == fmt::format("{} {}", (2 * round) + 1, (2 * round) + 2));
    }
}

TEST_CASE("two equal items of one session each get everything") {
    keeping_server at;
    at.start();
    for (int run = 0; run < 3; ++run) {
        const client who = at.watching("a", run == 2 ? alice_at("urn:new-container") : alice);
        at.watch(who, "a");
        CHECK(at.drain(who) == (run == 0 ? "" : fmt::format("{0} {1} {0} {1}", 10 * run, (10 * run) + 1)));
        at.leave(who);
        at.write("a", 10 * (run + 1), (10 * (run + 1)) + 1);
    }
}

TEST_CASE("rolling updates cost one replay in all, and clean restarts none") {
    collecting at;
    int value = 2;
    std::size_t replays = 0;
    for (int update = 0; update < 4; ++update) {
        const client next = at.watching("a");
        at.write("a", ++value);
        CHECK(at.drain(at.who) == std::to_string(value));
        at.leave(std::exchange(at.who, next));
        replays += at.drain(at.who) != std::to_string(value) ? 1U : 0U;
        for (int restart = 0; restart < 3; ++restart) {
            at.leave(at.who);
            at.write("a", ++value);
            at.who = at.watching("a");
            CHECK(at.drain(at.who) == std::to_string(value));
        }
    }
    CHECK(replays == 1);
}

TEST_CASE("the bookmark that a rolling update or a dead connection leaves does not hold values for long") {
    collecting at;
    const client next = at.watching("a");
    at.write("a", 3);
    SUBCASE("a rolling update") {
        at.drain(at.who);
    }
    SUBCASE("a dead connection") {
        at.run_for(10min);
    }
    at->close_session(at.who.session, false);
    at.write("a", 4);
    CHECK(at.drain(next) == "3 4");
    at.run_for(1h);
    CHECK(at.disk->store().queues().at(0).size == 0);
    CHECK(at.lost() == duraq::detail::lost_values{});
    at.leave(next);
    CHECK(at.visit("a") == "4");
}

TEST_CASE("two programs that cannot be told apart are warned of, and a swap is marked") {
    collecting at;
    const client twin = at.watching("a");
    at.run_for(3min);
    at.write("a", 3);
    at.drain(at.who);
    at.drain(twin);
    CHECK(at.disk.log.has("give each its own user"));
    at.leave(at.who);
    at.write("a", 4, 5);
    CHECK(at.drain(twin) == "4 5");
    at.leave(twin);
    at.write("a", 6);
    const client first_back = at.watching("a");
    CHECK(at.drain(first_back) == "4 5 6");
    at.leave(first_back);
    at.write("a", 7);
    CHECK(at.visit("a") == "7*");
}

TEST_CASE("an event filter names its own recording, also when it is set after subscribing") {
    keeping_server at;
    at.start();
    for (int run = 0; run < 3; ++run) {
        const client who = at.connect();
        const auto item = at.watch(who, "events");
        REQUIRE(at->modify_item(who.session, who.id, item, {.encoded_filter = "alarms"}));
        CHECK(at.drain(who) == (run == 0 ? "" : fmt::format("e{}", run)));
        at.leave(who);
        at.write("events", run + 1);
        CHECK(at.recordings_of("events").size() == 1);
    }
    CHECK(at.visit("events", alice, {.encoded_filter = "others"}) == "");
}

TEST_CASE("a sampling item reports its backlog when it is triggered") {
    collecting at;
    duraq::item_record wanted = at.item_for("b");
    wanted.mode = monitoring_mode::sampling;
    REQUIRE(at->set_triggering(at.who.session, at.who.id, at.item, std::array{at.watch(at.who, wanted)}));
    at.write("b", 11, 12);
    CHECK(at.drain(at.who) == "");
    at.write("a", 3);
    at.write("b", 13);
    CHECK(at.drain(at.who) == "3 11 12");
}

TEST_CASE("1,000 restarts under 1,000 ApplicationUris leave no pile, and repeat nothing") {
    keeping_server at;
    at.start();
    client old{};
    for (int run = 1; run <= 1000; ++run) {
        const client next = at.watching("a", alice_at(fmt::format("urn:container-{}", run)));
        at->close_session(old.session, false);
        at.write("a", run);
        const auto reply = at.next_message(next);
        REQUIRE(notation(reply) == std::to_string(run));
        at->acknowledge(next.session, {next.id, reply.message.sequence_number});
        // One that never gets an item.
        at.subscribe(next.session, false);
        run % 2 == 0 ? at->channel_closed(next.session) : at->close_session(next.session, false);
        old = next;
    }
    CHECK(at.stored() == "10 subscriptions, 9 items, 1 queues, 8 readers, 1 other");
    CHECK(at.disk->store().queues().at(0).size == 7);
}

TEST_CASE("a return reads no more than a few blocks of the backlog, and does not write it") {
    keeping_server at;
    at.start();
    at.visit("a");
    const duraq::item_record recording = at.recordings_of("a").at(0);
    for (int value = 0; value < 30'000; ++value) at->sample(recording.subscription_id, recording.id, {value * 0.1});
    const client second = at.connect();
    at.disk->store().commit();
    const std::uint64_t written = at.disk.spy.bytes_written.exchange(0);
    at.watch(second, "a");
    at.disk->store().commit();
    CHECK(at.disk.spy.blocks_read <= 1);
    CHECK(at.disk.spy.bytes_written < written / 20);
}

TEST_SUITE_END();
