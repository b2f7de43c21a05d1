// The configuration, the subscription store and the restore, as a stack with its own logic uses them.

#include "support/server.hpp"

using namespace testing;
using duraq::errc;
using duraq::queue_kind;
namespace status = duraq::status;

namespace {

auto saying(const char* text) {
    return [text](std::uint32_t /*sequence_number*/) { return std::string{text}; };
}

template <class Store>
recording_host<Store> start(site<Store>& disk) {
    recording_host<Store> host;
    REQUIRE(duraq::restore(disk.open(), host).error == "");
    return host;
}

/// Subscriptions 1 to 3, each with a message, a full data item 1 and an event item 2.
template <class Store>
void populate(site<Store>& disk) {
    start(disk);
    for (const std::uint32_t id : {1U, 2U, 3U}) {
        disk->save_subscription({.id = id, .owner = alice});
        disk->save_message(id, saying("message"));
        push_range(*disk->create_item({id, 1, {}, {.queue_size = 1500}}, true).data, 1, 1500);
        disk->create_item({id, 2, {.attribute_id = 12}, {.queue_size = 5}}, true).events->push("alarm");
    }
    disk.close();
}

/// Does everything to the store that a server's create and delete paths might.
void meddle(recording_host<>& host, site<>& disk) {
    host.on_recreate = [&disk](restored& one) {
        one.items[0].queue.data->push({.value = -1});
        one.items[0].queue.data->resize(2);
        one.items[0].record.settings.queue_size = 2;
        disk->save_item(one.items[0].record);
        disk->erase_item(one.record.id, 2);
        disk->erase_message(one.record.id, 1);
        (void)disk->namespace_index("urn:new");
        disk->store().sync();
    };
    host.on_remove = [&](std::uint32_t id) {
        host.live.at(id).items[0].queue.data->erase();
        disk->erase_subscription(id);
    };
}

void also_fail(recording_host<>& host, const std::set<std::uint32_t>& ids) {
    host.on_recreate = [ids, first = host.on_recreate](restored& one) {
        if (first) first(one);
        if (ids.contains(one.record.id)) throw std::runtime_error{fmt::format("no room for {}\x1b", one.record.id)};
    };
}

void check_untouched(site<>& disk, const restored& one) {
    REQUIRE(one.items.size() == 2);
    CHECK(one.items[0].record.settings.queue_size == 1500);
    CHECK(one.items[0].queue.data->capacity() == 1500);
    CHECK(one.items[0].queue.data->read(5000).size() == 1500);
    CHECK(notation(one.items[0].queue.data->peek_oldest()) == "1");
    CHECK(contents(*one.items[1].queue.events) == "ealarm");
    CHECK(disk->load_message(one.record.id, 1) == "message");
}

void put_raw(const std::string& path, const std::string& key, const std::string& value) {
    duraq::detail::write_batch batch;
    batch.put(key, value);
    duraq::lmdb_storage{path}.apply(batch.writes());
}

struct unlucky_staging : duraq::staged {
    static void commit(duraq::staging_control& /*queue*/) { throw std::runtime_error{"out of luck"}; }
};

} // namespace

TEST_SUITE_BEGIN("restore");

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
    disk->store().sync();
    const std::uint64_t bytes = disk.spy.bytes_written;
    const std::uint64_t batches = disk.spy.batches;
    disk->save_item({1, 250, {}, {.client_handle = 9}});
    disk->store().data_queue<double>(1).push({});
    disk->store().sync();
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
        CHECK(file.status().permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    }
    CHECK(everything.find("STABLE-USER") != std::string::npos);
    CHECK(everything.find("SECRET") == std::string::npos);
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

TEST_CASE("nothing stored is a success, and a store that cannot be read is not") {
    site<> disk;
    recording_host<> host;
    CHECK(duraq::restore(disk.open(), host).status == status::good);
    populate(disk);
    write_file(disk.path() + "/data.mdb", "");
    const auto before = files_in(disk.path());

    const auto failed = duraq::restore(disk.open(), host);
    CHECK(failed.status == status::bad_internal_error);
    CHECK(failed.error.find("data.mdb' is empty") != std::string::npos);

    disk.config.continue_on_restore_failure = true;
    CHECK(duraq::restore(disk.open(), host).status == status::good);
    CHECK(disk.log.has("is empty"));
    CHECK_FALSE(disk->supports_durable_queues());
    CHECK(disk->new_subscription_id() > 3);
    CHECK((files_in(disk.path()) == before));
}

TEST_CASE("a restore that fails or is cancelled leaves the store as it was, and a retry gets everything") {
    for (const bool same_process : {true, false}) {
        site<> disk;
        populate(disk);
        recording_host<> host;
        meddle(host, disk);
        SUBCASE("failure") {
            also_fail(host, {1, 3});
            const auto result = duraq::restore(disk.open(), host);
            CHECK(result.status == status::bad_internal_error);
            CHECK(result.failures.size() == 2);
            CHECK(result.error.ends_with(R"(subscription 1: no room for 1\x1b; subscription 3: no room for 3\x1b)"));
            CHECK(host.removed == std::set{1U, 2U, 3U});
        }
        SUBCASE("cancellation") {
            std::stop_source stop;
            const auto result = duraq::restore(
                disk.open(), host,
                {stop.get_token(), [&](std::size_t done, std::size_t) { done == 2 && stop.request_stop(); }});
            CHECK(result.status == status::bad_operation_abandoned);
            CHECK(host.removed == std::set{1U, 2U});
        }
        CHECK(host.live.empty());
        disk->store().sync();
        if (!same_process) disk.kill(), disk.open();

        recording_host<> retry;
        CHECK(duraq::restore(*disk, retry).restored == 3);
        for (const auto& [id, one] : retry.live) check_untouched(disk, one);
        CHECK(disk->namespaces().empty());
    }
}

TEST_CASE("a kill during a restore loses nothing") {
    site<> disk;
    populate(disk);
    recording_host<> host;
    meddle(host, disk);
    const scratch image;
    CHECK(duraq::restore(disk.open(), host, {.progress = [&](std::size_t done, std::size_t total) {
                             if (done == total) fs::copy(disk.path(), image.root());
                         }}));
    disk.close();
    fs::remove_all(disk.path());
    fs::copy(image.root(), disk.path());
    const auto live = start(disk).live;
    CHECK(live.size() == 3);
    for (const auto& [id, one] : live) check_untouched(disk, one);
}

TEST_CASE("a kill while a restore commits its queues finds it undone") {
    using store_type =
        duraq::subscription_store<double, std::string,
                                  duraq::policies<probed_storage, duraq::packed_serializer, unlucky_staging>>;
    site<store_type> disk;
    populate(disk);
    site<> killed;
    disk.options.log = [&](duraq::log_level, std::string_view) {
        fs::exists(killed.path()) ? void() : fs::copy(disk.path(), killed.path());
    };
    recording_host<store_type> host;
    host.on_recreate = [&](auto& one) { one.items[0].queue.data->clear(), disk->erase_message(one.record.id, 1); };
    CHECK(duraq::restore(disk.open(), host));
    check_untouched(killed, start(killed).live.at(1));
}

TEST_CASE("with continue_on_restore_failure the others start, and the failed stay until they are dropped") {
    site<> disk;
    populate(disk);
    disk.config.continue_on_restore_failure = true;
    recording_host<> host;
    meddle(host, disk);
    also_fail(host, {2});
    std::string progress;
    const auto result =
        duraq::restore(disk.open(), host,
                       {.progress = [&](auto done, auto total) { progress += fmt::format("{}/{} ", done, total); }});
    CHECK(result.status == status::good);
    CHECK(result.restored == 2);
    CHECK(progress == "0/3 1/3 2/3 3/3 ");
    CHECK(disk.log.has("1 of 3 subscriptions"));
    CHECK(host.removed == std::set{2U});
    check_error(errc::in_use, {"could not be restored"}, [&] { disk->save_subscription({.id = 2}); });
    disk.kill();

    const auto live = start(disk).live;
    check_untouched(disk, live.at(2));
    REQUIRE(live.at(3).items.size() == 1);
    CHECK(live.at(3).items[0].record.settings.queue_size == 2);
    CHECK(contents(*live.at(3).items[0].queue.data) == "1500* -1");
    CHECK(live.at(3).record.unacknowledged.empty());
    disk->erase_subscription(2);
    CHECK(disk->store().queues().size() == 2);
}

TEST_CASE("a record of an unknown version fails its own subscription, by number") {
    site<> disk;
    populate(disk);
    namespace keys = duraq::detail::keys;
    SUBCASE("subscription") {
        put_raw(disk.path(), keys::of(keys::subscriptions, 2), "\x2a");
    }
    SUBCASE("item") {
        put_raw(disk.path(), keys::of(keys::items, 2, 1), "\x2a");
    }
    disk.config.continue_on_restore_failure = true;
    recording_host<> host;
    const auto result = duraq::restore(disk.open(), host);
    CHECK(result.error.find("subscription 2: a record has version 42") != std::string::npos);
    CHECK(result.restored == 2);
    CHECK(disk->store().queues().size() == 6);
}

TEST_CASE("a policy that fails to commit is logged, and every queue is committed") {
    using store_type =
        duraq::subscription_store<double, std::string,
                                  duraq::policies<probed_storage, duraq::packed_serializer, unlucky_staging>>;
    site<store_type> disk;
    populate(disk);
    recording_host<store_type> host;
    host.on_recreate = [](auto& one) { one.items[0].queue.data->resize(2); };
    CHECK(duraq::restore(disk.open(), host).restored == 3);
    CHECK(disk.log.has("out of luck"));
    for (const auto& info : disk->store().queues()) CHECK(info.size == (info.id == 1 ? 2 : 1));
}

TEST_CASE("leftovers go only after a restore has succeeded, and the host's own queues stay") {
    site<> disk;
    populate(disk);
    start(disk);
    disk->save_subscription({.id = 9});
    (void)disk->create_item({9, 1}, true);
    disk->store().data_queue<double>(1).push({});
    disk.close();
    namespace keys = duraq::detail::keys;
    duraq::detail::write_batch batch;
    batch.erase(keys::of(keys::items, 9), keys::of(keys::items, 10));
    duraq::lmdb_storage{disk.path()}.apply(batch.writes());
    recording_host<> host;
    also_fail(host, {3});
    CHECK_FALSE(duraq::restore(disk.open(), host));
    CHECK(disk->store().queues().size() == 8);
    start(disk);
    CHECK(disk->store().queues().size() == 7);
    CHECK(disk.log.has("item 1 of subscription 9 has no item"));
    CHECK(disk->store().queues().front().subscription_id == 0);
}

TEST_CASE("an item whose node is gone keeps its backlog, and then reports so once") {
    site<> disk;
    populate(disk);
    recording_host<> host;
    host.on_recreate = [](restored& one) {
        one.items[0].queue.data->resize(
            {.capacity = one.items[0].queue.data->capacity(), .sampling_interval_ticks = 100});
        for (const auto& item : one.items) item.report_missing_node(1);
    };
    for (int run = 0; run < 2; ++run) CHECK(duraq::restore(disk.open(), host));
    const auto values = host.live.at(1).items[0].queue.data->pop(5000);
    REQUIRE(values.size() == 1501);
    CHECK(notation(values.front()) == "1");
    CHECK(values.back().status == status::bad_node_id_unknown);
}

TEST_CASE("the data-change filter") {
    using duraq::data_change_trigger;
    using duraq::deadband_type;
    const auto passes = []<class T>(const duraq::data_change_filter& filter, const T& last, const T& next) {
        return duraq::passes_filter<T>(filter, {last}, {next});
    };
    const duraq::data_value<double> base{1, 0, 10};
    const auto reported = [&](data_change_trigger trigger) {
        std::string text;
        for (const auto& next : {base, duraq::data_value<double>{1, 0, 11}, {2, 0, 10}, {1, status::bad_timeout, 10}}) {
            text += duraq::passes_filter({trigger}, base, next) ? 'y' : 'n';
        }
        return text;
    };
    CHECK(reported(data_change_trigger::status) == "nnny");
    CHECK(reported(data_change_trigger::status_value) == "nnyy");
    CHECK(reported(data_change_trigger::status_value_timestamp) == "nyyy");
    CHECK(reported(data_change_trigger::every_sample) == "yyyy");

    const duraq::data_change_filter five{.deadband = deadband_type::absolute, .deadband_value = 5};
    CHECK_FALSE(passes(five, 0.0, 5.0));
    CHECK(passes(five, 0.0, -5.1));
    CHECK(duraq::passes_filter(five, base, {1, status::bad_timeout}));
    CHECK(passes(five, 0.0, double{NAN}));
    CHECK(passes(five, double{NAN}, 0.0));
    CHECK_FALSE(passes({}, double{NAN}, double{NAN}));
    CHECK_FALSE(passes(five, double{INFINITY}, double{INFINITY}));
    CHECK(passes(five, INT64_MAX, INT64_MAX - 6));
    CHECK(passes(five, INT64_MAX, INT64_MIN));
    CHECK_FALSE(passes(five, std::vector{-2, 2}, std::vector{3, -3}));
    CHECK(passes(five, std::vector{1, 2}, std::vector{1, 8}));
    CHECK(passes(five, std::vector{1, 2}, std::vector{1}));

    const duraq::data_change_filter tenth{data_change_trigger::status_value, deadband_type::percent, 10, -50, 150};
    CHECK_FALSE(passes(tenth, 0.0, 20.0));
    CHECK(passes(tenth, 0.0, 20.5));
    CHECK(duraq::check_filter<double>(tenth) == status::good);
    CHECK(duraq::check_filter<std::string>(five) == status::bad_deadband_filter_invalid);
    for (const double band : {-1.0, 101.0, double{NAN}}) {
        CHECK(duraq::check_filter<double>({{}, deadband_type::percent, band, 0, 1}) ==
              status::bad_deadband_filter_invalid);
    }
    CHECK(duraq::check_filter<double>({{}, deadband_type::percent, 1}) == status::bad_deadband_filter_invalid);
}

TEST_SUITE_END();
