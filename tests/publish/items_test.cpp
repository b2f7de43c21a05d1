// Monitored items: filters, modes and triggering.

#include "support/subscribed.hpp"

using namespace testing;
using duraq::monitoring_mode;
using duraq::queue_kind;
namespace status = duraq::status;
using numbers = std::vector<std::uint32_t>;

TEST_SUITE_BEGIN("items");

TEST_CASE("size 2, absolute deadband 5: 0, 10, 12, 15 give 0 10 with no flag") {
    subscribed at;
    const auto item =
        at.monitor(at.session, at.id,
                   {.queue_size = 2, .filter = {.deadband = duraq::deadband_type::absolute, .deadband_value = 5}});
    at.sample(at.id, item, {0, 10, 12, 15});
    CHECK(at.next() == "0 10");
    at.maybe_restart();
    at.sample(at.id, item, {14, 16});
    CHECK(at.next() == "16");
}

TEST_CASE("items are revised, modified, limited and deleted") {
    subscribed at{
        {}, [](server& own) { own.limits.max_items_per_subscription = 2, own.limits.min_sampling_interval_ms = 50; }};
    const auto create = [&](const duraq::item_record& record) { return at->create_item(at.session, at.id, record); };
    CHECK(create({.mode = monitoring_mode{3}}).status == status::bad_monitoring_mode_invalid);
    CHECK(create({.settings = {.filter = {.deadband = duraq::deadband_type::percent}}}).status ==
          status::bad_deadband_filter_invalid);
    const auto first = create({.settings = {.sampling_interval_ms = -1, .queue_size = 0xFFFFFFFF}}).value;
    CHECK(first.settings.queue_size == (at.durable ? 200'000 : 1000));
    CHECK(first.settings.sampling_interval_ms == 1000);
    CHECK(create({.id = first.id}).status == status::bad_monitored_item_id_invalid);
    CHECK(create({.id = 70}).value.settings.sampling_interval_ms == 50);
    CHECK(create({}).status == status::bad_too_many_monitored_items);

    for (const double value : {1, 2, 3, 4, 5}) at->sample(at.id, first.id, {value, 0, 11, 22, "dropped"});
    at.sample(at.id, 70, {9});
    const duraq::item_settings shrunk{8, 0, 3, duraq::discard::newest, duraq::timestamps_to_return::source};
    CHECK(at->modify_item(at.session, at.id, first.id, shrunk).value.queue_size == 3);
    CHECK(at->delete_item(at.session, at.id, 70) == status::good);
    at.maybe_restart();
    CHECK(at->delete_item(at.session, at.id, 70) == status::bad_monitored_item_id_invalid);
    CHECK(at->sample(at.id, 70, {}) == status::bad_monitored_item_id_invalid);
    CHECK(at->report_event(at.id, first.id, "wrong kind") == status::bad_monitored_item_id_invalid);
    const auto reply = at.publish(at.session);
    CHECK(notation(reply) == "1 2 5*");
    CHECK(reply.message.data_changes.at(0) ==
          duraq::notification<duraq::data_value<double>>{first.id, 8, {1, 0, 11, 0}});
}

TEST_CASE("diagnostics and the sampling-interval overwrite apply where they are asked for") {
    subscribed at{{}, [](server& own) { own.disk.config.overwrite_within_sampling_interval = true; }};
    const auto item =
        at.monitor(at.session, at.id, {.sampling_interval_ms = 1, .queue_size = 5, .diagnostics_mask = 0x20});
    for (const int time : {0, 9999, 10'000}) at->sample(at.id, item, {1.0 * time, 0, 0, time, "why"});
    const auto reply = at.publish(at.session);
    CHECK(notation(reply) == "9999 10000");
    CHECK(reply.message.data_changes.at(0).content.diagnostics == "why");
}

TEST_CASE("events overflow with a marker, and one that comes by two paths is queued once") {
    subscribed at;
    const auto item = at.monitor(at.session, at.id, {.queue_size = 3}, queue_kind::event);
    for (const char* event : {"1", "2", "3", "4", "5", "5"})
        at->report_event(at.id, item, event, duraq::event_key{event});
    at.maybe_restart();
    const auto reply = at.publish(at.session);
    CHECK(notation(reply) == "OVF e3 e4 e5");
    CHECK(at->republish(at.session, at.id, 1).value == reply.message);
}

TEST_CASE("disabled clears the queue and the baseline; sampling queues without reporting") {
    subscribed at;
    const auto item = at.monitor(at.session, at.id);
    const auto set_mode = [&](monitoring_mode mode) {
        CHECK(at->set_monitoring_mode(at.session, at.id, item, mode) == status::good);
    };
    at.sample(at.id, item, {1, 2});
    set_mode(monitoring_mode::disabled);
    at.maybe_restart();
    at.sample(at.id, item, {3});
    set_mode(monitoring_mode::sampling);
    at.sample(at.id, item, {2, 4});
    CHECK(at.publish(at.session).message.is_keep_alive());
    set_mode(monitoring_mode::reporting);
    CHECK(at.next() == "2 4");
    CHECK(at->set_monitoring_mode(at.session, at.id, item, monitoring_mode{3}) == status::bad_monitoring_mode_invalid);
}

TEST_CASE("a triggering item releases what its linked sampling items hold") {
    subscribed at;
    const auto trigger = at.monitor(at.session, at.id);
    const auto linked = at.monitor(at.session, at.id);
    at->set_monitoring_mode(at.session, at.id, linked, monitoring_mode::sampling);
    const auto first = at->set_triggering(at.session, at.id, trigger, numbers{linked, 999}, numbers{linked}).value;
    CHECK(first.added == numbers{0, status::bad_monitored_item_id_invalid});
    CHECK(first.removed == numbers{status::bad_monitored_item_id_invalid});
    CHECK(at->set_triggering(at.session, at.id, trigger, numbers{linked}, numbers{linked}).value.removed == numbers{0});
    CHECK(at->set_triggering(at.session, at.id, trigger, {}).status == status::bad_nothing_to_do);
    at.maybe_restart();

    at.sample(at.id, linked, {1, 2});
    CHECK(at.next() == "");
    at.sample(at.id, trigger, {100});
    at.sample(at.id, linked, {3});
    CHECK(at.next() == "100 1 2");
    at.sample(at.id, trigger, {100});
    CHECK(at.next() == "");
    at->set_monitoring_mode(at.session, at.id, trigger, monitoring_mode::sampling);
    at.sample(at.id, trigger, {200});
    CHECK(at.next() == "3");

    at.maybe_restart();
    at->delete_item(at.session, at.id, linked);
    at.maybe_restart();
    CHECK(at->find_item(at.id, trigger)->links.empty());
}

TEST_CASE("a trigger brings a linked value even if overflow takes the one that it released") {
    subscribed at;
    const auto trigger = at.monitor(at.session, at.id);
    const auto linked = at.monitor(at.session, at.id, {.queue_size = 1});
    at->set_monitoring_mode(at.session, at.id, linked, monitoring_mode::sampling);
    REQUIRE(at->set_triggering(at.session, at.id, trigger, numbers{linked}));
    at.sample(at.id, linked, {101});
    at.sample(at.id, trigger, {1});
    at.sample(at.id, linked, {102});
    CHECK(at.next() == "1 102");
    at.sample(at.id, linked, {103});
    CHECK(at.next() == "");
    at->resend_data(at.session, at.id);
    CHECK(at.next() == "1 103");
}

TEST_CASE("a change bit is reported once, and its end is no change") {
    subscribed at;
    const auto item = at.monitor(at.session, at.id, {.queue_size = 1});
    at.sample(at.id, item, {1});
    at->sample(at.id, item, {1, status::semantics_changed});
    at.sample(at.id, item, {2});
    at.maybe_restart();
    CHECK(at.publish(at.session).message.data_changes.at(0).content.status == status::semantics_changed);
    at->sample(at.id, item, {2, status::structure_changed});
    CHECK(at.next() == "2");
    at.sample(at.id, item, {2});
    CHECK(at.next() == "");
    at->resend_data(at.session, at.id);
    CHECK(at.publish(at.session).message.data_changes.at(0).content.status == status::good);
}

TEST_CASE("a deadband is only for the Value attribute") {
    subscribed at;
    const duraq::item_settings deadband{.filter = {.deadband = duraq::deadband_type::absolute, .deadband_value = 1}};
    for (const std::uint32_t attribute : {4U, 12U}) {
        duraq::item_record wanted{.target = {.attribute_id = attribute}};
        const auto item = at->create_item(at.session, at.id, wanted).value.id;
        CHECK(at->modify_item(at.session, at.id, item, deadband).status == status::bad_filter_not_allowed);
        wanted.settings = deadband;
        CHECK(at->create_item(at.session, at.id, wanted).status == status::bad_filter_not_allowed);
    }
}

TEST_SUITE_END();
