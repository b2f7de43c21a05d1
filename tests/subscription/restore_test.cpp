// The restore, as a stack with its own logic uses it.

#include "support/populated_site.hpp"

using namespace testing;
using duraq::errc;
namespace status = duraq::status;

namespace {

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
                             if (done == total) copy_as_killed(disk.path(), image.root());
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
        fs::exists(killed.path()) ? void() : copy_as_killed(disk.path(), killed.path());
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

TEST_SUITE_END();
