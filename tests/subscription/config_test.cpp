// A server's limits, and the switch.

#include "support/populated_site.hpp"

using namespace testing;
using duraq::errc;
using duraq::queue_kind;

TEST_SUITE_BEGIN("config");

TEST_CASE("sizes and lifetimes are revised against the right limits") {
    duraq::subscription_config config{.min_event_queue_size = 10};
    CHECK_FALSE(config.durable_subscriptions_enabled);
    CHECK(config.revise_queue_size(queue_kind::data, true, 0) == 1);
    CHECK(config.revise_queue_size(queue_kind::data, true, 0xFFFFFFFF) == 200'000);
    CHECK(config.revise_queue_size(queue_kind::data, false, 5000) == 1000);
    CHECK(config.revise_queue_size(queue_kind::event, true, 0) == 1000);
    CHECK(config.revise_queue_size(queue_kind::event, true, 1) == 10);
    CHECK(config.revise_queue_size(queue_kind::event, true, 0xFFFFFFFF) == 200'000);
    CHECK(config.revise_queue_size(queue_kind::event, false, 0xFFFFFFFF) == 10'000);
    config.max_durable_event_queue_size = 0xFFFFFFFF;
    CHECK(config.revise_queue_size(queue_kind::event, true, 0xFFFFFFFF) == 0xFFFFFFFF);

    CHECK(config.revise_lifetime_hours(0) == 10);
    CHECK(config.revise_lifetime_hours(3) == 3);
    CHECK(config.revise_lifetime_hours(11) == 10);
    CHECK(config.lifetime_count(3600, 900) == 14'400'000);
    CHECK(config.lifetime_count(0xFFFFFFFF, 1) == 0xFFFFFFFF);
}

TEST_CASE("nonsense settings are refused by name") {
    using config = duraq::subscription_config;
    const std::map<std::string, std::uint32_t config::*> settings{
        {"max_durable_notification_queue_size", &config::max_durable_notification_queue_size},
        {"max_durable_event_queue_size", &config::max_durable_event_queue_size},
        {"max_durable_subscription_lifetime_hours", &config::max_durable_subscription_lifetime_hours},
        {"default_event_queue_size", &config::default_event_queue_size}};
    for (const auto& [name, member] : settings) {
        site<> disk;
        disk.config.*member = 0;
        check_error(errc::invalid_argument, {name}, [&] { disk.open(); });
    }
}

TEST_CASE("with the switch off nothing is stored or restored, and a store is left untouched") {
    site<> disk;
    SUBCASE("with a store") {
        populate(disk);
    }
    SUBCASE("without one") {
        fs::create_directory(disk.path());
    }
    const auto before = files_in(disk.path());
    disk.config.durable_subscriptions_enabled = false;
    CHECK(start(disk).live.empty());
    CHECK_FALSE(disk->supports_durable_queues());
    CHECK_FALSE(disk->create_item({disk->new_subscription_id(), disk->new_item_id()}, false).data->durable());
    check_error(errc::not_supported, {"durable_subscriptions_enabled"}, [&] { disk->save_subscription({.id = 1}); });
    disk.close();
    CHECK((files_in(disk.path()) == before));
}

TEST_SUITE_END();
