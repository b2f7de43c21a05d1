// publish_options::report_downtime.

#include "support/keeping_server.hpp"

using namespace testing;
namespace status = duraq::status;

namespace {

struct reporting_downtime : keeping_server {
    reporting_downtime() {
        limits.keep = {};
        limits.report_downtime = true;
        start();
        who.session = (*this)->open_session(alice);
        who.id = subscribe(who.session, true);
    }

    /// Values, and "down" for each report.
    std::string fetch() {
        who.session = take_over(who.id);
        last = publish(who.session);
        std::string seen;
        for (const auto& change : last.message.data_changes)
            seen += change.content.status == status::bad_no_communication ? "down " : notation(change.content) + " ";
        return seen + notation(last.message.events);
    }

    client who;
    response last;
};

} // namespace

TEST_SUITE_BEGIN("downtime");

TEST_CASE("each enabled item reports the downtime once, after its whole backlog") {
    reporting_downtime at;
    const auto full = at.watch(at.who, at.item_for("a", {.queue_size = 2}));
    const auto disabled = at.watch(at.who, "b");
    at->set_monitoring_mode(at.who.session, at.who.id, disabled, duraq::monitoring_mode::disabled);
    at->report_event(at.who.id, at.watch(at.who, "events"), "1");
    at.sample(at.who.id, full, {1, 2});
    for (int count = 0; count < 3; ++count) at.kill_and_start();
    CHECK_FALSE(at->last_pushed(at.who.id, disabled));
    CHECK(at.fetch() == "1 2 down e1 OVF");

    at.sample(at.who.id, full, {2, 3, 4});
    at.kill_and_start();
    CHECK(at.fetch() == "3* 4 down OVF");
}

TEST_CASE("the host sees the report as the last value, and its first sample does not replace it") {
    reporting_downtime at;
    const auto item = at.watch(at.who, "a");
    at.sample(at.who.id, item, {1});
    at.drain(at.who);
    at.kill();
    at.launch();
    recording_host<> host;
    host.on_recreate = [&](const restored& /*one*/) {
        CHECK(at->last_pushed(at.who.id, item)->status == status::bad_no_communication);
        at.sample(at.who.id, item, {1});
    };
    REQUIRE(at->restore(host).restored == 1);
    CHECK(at.fetch() == "down 1 ");
    at.sample(at.who.id, item, {2, 3});
    CHECK(at.fetch() == "3 ");
}

TEST_CASE("the report is stamped just after the last time that the server is known to have run") {
    reporting_downtime at;
    const auto item = at.watch(at.who, "a");
    at.sample(at.who.id, item, {1});
    at.settle();
    at.pass_ms(60'000);
    at.settle();
    duraq::ticks known = at.limits.wall_clock();
    at.pass_ms(3000);
    SUBCASE("from its note") {
        at.settle();
        at.kill();
    }
    SUBCASE("from a sample") {
        known = at.limits.wall_clock();
        at->sample(at.who.id, item, {.value = 2, .server_time = known});
        at.kill();
    }
    SUBCASE("from a clean stop") {
        known = at.limits.wall_clock();
        at.launch();
    }
    at.pass_ms(3'600'000);
    at.start();
    REQUIRE(at.fetch().ends_with("down "));
    const auto& report = at.last.message.data_changes.back().content;
    CHECK(report.source_time == known + 1);
    CHECK(report.server_time == known + 1);
}

TEST_CASE("an item whose node stays missing gets no new report at each start") {
    reporting_downtime at;
    at.sample(at.who.id, at.watch(at.who, at.item_for("a", {.queue_size = 2})), {1, 2});
    for (int count = 0; count < 3; ++count) {
        at.kill();
        at.launch();
        recording_host<> host;
        host.on_recreate = [](const restored& one) { one.items[0].report_missing_node(); };
        REQUIRE(at->restore(host).restored == 1);
    }
    CHECK(at.fetch() == "1 2 down 0 ");
    CHECK(at.last.message.data_changes.back().content.status == status::bad_node_id_unknown);
}

TEST_SUITE_END();
