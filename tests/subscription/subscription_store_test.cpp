// Records, messages and ids, as a stack with its own logic stores them.

#include "support/populated_site.hpp"

using namespace testing;
using duraq::errc;
namespace status = duraq::status;

TEST_SUITE_BEGIN("subscription_store");

TEST_CASE("every field survives a kill") {
    duraq::subscription_record subscription{
        0xFFFFFFFF,
        {250.5, 7000, 11, 12, 13, 200},
        false,
        17,
        99,
        {},
        {duraq::token_type::certificate, "thumb", "urn:a", duraq::security_mode::sign_and_encrypt}};
    const duraq::data_change_filter filter{duraq::data_change_trigger::status_value_timestamp,
                                           duraq::deadband_type::percent, 2.5, -10, 90};
    const duraq::item_record item{subscription.id,
                                  0xFFFFFFFF,
                                  {"urn:plant", "s=Kessel Süd", 14, "1:2", "Default Binary"},
                                  {77,
                                   12.5,
                                   30,
                                   duraq::discard::newest,
                                   duraq::timestamps_to_return::neither,
                                   0x3E0,
                                   filter,
                                   "filter",
                                   {"\0\xff", 2}},
                                  duraq::monitoring_mode::sampling,
                                  {5, 6}};
    const duraq::data_value<double> last{4.5, status::bad_timeout, 1, 2, "why"};
    site<> disk;
    start(disk);
    disk->save_subscription(subscription);
    CHECK(disk->save_message(subscription.id, saying("first")) == 99);
    CHECK(disk->save_message(subscription.id, saying("second")) == 100);
    CHECK(disk->erase_message(subscription.id, 99));
    CHECK_FALSE(disk->erase_message(subscription.id, 99));
    // A stale record does not turn the numbers back.
    disk->save_subscription(subscription);
    subscription.next_sequence_number = 101;
    subscription.unacknowledged = {{100, 6}};
    const auto queue = disk->create_item(item, true).data;
    queue->push(last);
    queue->pop();
    CHECK(disk->namespace_index("urn:b") == 0);
    CHECK(disk->namespace_index("urn:a") == 1);
    disk.kill();

    const restored found = start(disk).live.at(subscription.id);
    CHECK(found.record == subscription);
    CHECK(found.items.at(0).record == item);
    CHECK(found.items.at(0).queue.data->last_pushed() == last);
    CHECK(disk->load_message(found.record.id, 100) == "second");
    CHECK_FALSE(disk->load_message(found.record.id, 99));
    CHECK(disk->namespace_index("urn:a") == 1);
    CHECK(disk->used_ids() == duraq::highest_ids{0xFFFFFFFF, 0xFFFFFFFF});
    check_error(errc::too_large, {"ids"}, [&] { (void)disk->new_item_id(); });

    disk->erase_subscription(subscription.id);
    disk.close();
    CHECK(start(disk).live.empty());
    CHECK(disk->store().queues().empty());
}

TEST_CASE("a record's bytes are the same on every machine") {
    using namespace std::string_literals;
    const duraq::subscription_record record{
        1, {1000, 300, 10, 0, 0, 5}, true, 0, 2, {{1, 9}}, {duraq::token_type::user_name, "u", "a"}};
    CHECK(duraq::detail::encode_record(record) == "\1\0\0\0\0\0\x40\x8f\x40\xac\2\n\0\0\5\1\0\2\1\1\t\1\1u\1a\0"s);
}

TEST_CASE("a change to one item costs one record, in the same commit as its queue") {
    site<> disk;
    start(disk);
    disk->save_subscription({.id = 1});
    for (std::uint32_t id = 1; id <= 500; ++id) (void)disk->create_item({1, id}, true);
    disk->store().commit();
    const std::uint64_t bytes = disk.spy.bytes_written;
    const std::uint64_t batches = disk.spy.batches;
    disk->save_item({1, 250, {}, {.client_handle = 9}});
    disk->store().data_queue<double>(1).push({});
    disk->store().commit();
    CHECK(disk.spy.batches == batches + 1);
    CHECK(disk.spy.bytes_written - bytes < 400);
}

TEST_CASE("bad records are refused before they are stored") {
    site<> disk;
    check_error(errc::invalid_state, {"restore it first"}, [&] { disk.open().save_subscription({.id = 1}); });
    auto host = start(disk);
    check_error(errc::invalid_state, {"already"}, [&] { (void)duraq::restore(*disk, host); });
    check_error(errc::invalid_argument, {"must not be 0"}, [&] { disk->save_subscription({}); });
    check_error(errc::invalid_argument, {"must not be 0"}, [&] { disk->erase_subscription(0); });
    check_error(errc::too_large, {"1048576"},
                [&] { (void)disk->create_item({1, 1, {}, {.host_data = std::string(2 << 20, 'x')}}, true); });
    check_error(errc::invalid_argument, {"monitoring_mode"},
                [&] { disk->save_item({.subscription_id = 1, .id = 1, .mode = duraq::monitoring_mode{9}}); });
    check_error(errc::invalid_argument, {"subscription 1", "save it first"},
                [&] { (void)disk->create_item({1, 1}, true); });
    disk->save_subscription({.id = 1});
    check_error(errc::invalid_argument, {"create_item"}, [&] { disk->save_item({1, 1}); });
    check_error(errc::invalid_state, {"new id"}, [&] { disk->store().atomically([&] { (void)disk->new_item_id(); }); });
    CHECK(disk->store().queues().empty());
    (void)disk->create_item({1, 1}, true);
    check_error(errc::invalid_argument, {"stored already"}, [&] { (void)disk->create_item({1, 1}, true); });
}

TEST_CASE("a message that is rolled back uses no number") {
    site<> disk;
    populate(disk);
    start(disk);
    CHECK_THROWS(
        disk->store().atomically([&] { disk->save_message(1, saying("lost")), throw std::runtime_error{"no"}; }));
    CHECK(disk->save_message(1, saying("kept")) == 2);
    CHECK(disk->load_message(1, 2) == "kept");
    CHECK(disk->find_subscription(1)->unacknowledged.size() == 2);
}

TEST_CASE("no token reaches the disk") {
    site<> disk;
    start(disk);
    duraq::identity bearer{.token = duraq::token_type::issued, .issued_token = "SECRET-TOKEN"};
    check_error(errc::not_supported, {"no secret"}, [&] { disk->save_subscription({.id = 1, .owner = bearer}); });
    bearer.user_id = "STABLE-USER";
    disk->save_subscription({.id = 1, .owner = bearer});
    disk->store().sync();
    std::string everything;
    for (const auto& file : fs::directory_iterator{disk.path()}) {
        everything += read_file(file);
#ifndef _WIN32 // There files inherit their directory's rights.
        CHECK(file.status().permissions() == (fs::perms::owner_read | fs::perms::owner_write));
#endif
    }
    CHECK(everything.find("STABLE-USER") != std::string::npos);
    CHECK(everything.find("SECRET") == std::string::npos);
}

TEST_CASE("a message is loaded as it was last saved, without a write to the storage") {
    site<> disk;
    start(disk);
    const auto save = [&](const std::string& bytes) {
        disk->save_subscription({.id = 7, .owner = alice});
        return disk->save_message(7, [&](std::uint32_t) { return bytes; });
    };
    save("old");
    disk->store().commit();
    disk->erase_subscription(7);
    save("new");
    disk->store().sync();
    disk.spy.fail_writes = true;
    CHECK(disk->load_message(7, 1) == "new");
    CHECK_FALSE(disk->store().commit());
    CHECK(disk->load_message(7, 1) == "new");
    disk.spy.fail_writes = false;
    disk.spy.before_write = [&] { CHECK(disk->load_message(7, 1) == "new"); };
    CHECK(disk->store().commit());
    disk.spy.before_write = nullptr;
    CHECK(disk->load_message(7, 1) == "new");
}

TEST_CASE("ids are not used again, not even after a power cut") {
    site<> disk;
    start(disk);
    duraq::highest_ids last;
    for (int count = 0; count < 5000; ++count) last = {disk->new_subscription_id(), disk->new_item_id()};
    disk.kill();
    disk.lose_side_files();
    start(disk);
    CHECK(disk->new_subscription_id() > last.subscription);
    CHECK(disk->new_item_id() > last.item);
}

TEST_CASE("records are formatted as plain text, without a token") {
    const duraq::identity bearer{duraq::token_type::issued, "u\n", "urn:a", duraq::security_mode::sign, "SECRET"};
    CHECK(fmt::format("{}", duraq::subscription_record{.id = 4, .unacknowledged = {{1, 9}}, .owner = bearer}) ==
          "subscription 4 publishing_interval_ms=1000 lifetime_count=600 keep_alive_count=10 max_notifications=0 "
          "max_bytes=0 priority=0 publishing_enabled=true lifetime_used=0 next_sequence_number=1 unacknowledged=1 "
          R"(token=issued user="u\x0a" application="urn:a" security=sign)");
    CHECK(fmt::format("{}",
                      duraq::item_record{.subscription_id = 4, .id = 2, .target = {"urn:p", "i=1"}, .links = {5, 6}}) ==
          R"(item 2 of subscription 4 namespace="urn:p" node="i=1" attribute=13 mode=reporting client_handle=0 )"
          "sampling_interval_ms=0 queue_size=0 discard=oldest timestamps=both trigger=status_value deadband=none "
          "deadband_value=0 links=[5, 6]");
    CHECK(fmt::format("{:.<10}|", duraq::monitoring_mode::sampling) == "sampling..|");
}

TEST_SUITE_END();
