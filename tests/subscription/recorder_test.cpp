// Recordings for a stack with its own subscription logic.

#include "support/server.hpp"

using namespace testing;
using namespace std::chrono_literals;

namespace {

struct own_stack {
    own_stack() { start(); }

    void start() {
        recordings.reset();
        sampled.clear();
        recordings.emplace(
            disk.open(),
            duraq::recorder_options{.keep = [](const duraq::identity&) { return duraq::keep_terms{.pace = {}}; },
                                    .on_sampling =
                                        [this](const duraq::identity& owner, const duraq::item_record& one) {
                                            CHECK(owner == alice);
                                            sampled.push_back(one);
                                            if (when_told) when_told();
                                        },
                                    .steady_clock = [this] { return time; }});
        REQUIRE(duraq::restore(*disk, *this));
    }

    void recreate(restored& stored) {
        REQUIRE(recordings->recreate(stored));
        for (const auto& item : stored.items) sampled.push_back(item.record);
    }

    void remove(std::uint32_t id) { recordings->remove(id); }

    /// Once it has waited as a new item does.
    std::unique_ptr<duraq::kept_item<subscriptions>> connect(duraq::item_record record = {}) {
        record.subscription_id = disk->new_subscription_id();
        record.id = 1;
        auto item = std::make_unique<duraq::kept_item<subscriptions>>(*recordings, record);
        item->connect(std::make_shared<duraq::kept_session>(duraq::kept_session{alice}));
        recordings->poll();
        time += duraq::ticks_per_second;
        return item;
    }

    void write(std::initializer_list<double> values) {
        for (const double value : values) recordings->sample(sampled.back().id, {value});
    }

    site<> disk;
    duraq::ticks time = 0;
    std::vector<duraq::item_record> sampled;
    std::function<void()> when_told;
    std::optional<duraq::recorder<subscriptions>> recordings;
};

} // namespace

TEST_SUITE_BEGIN("recorder");

TEST_CASE("an item reads on from what was acknowledged, in any order of receipts and after a kill") {
    own_stack at;
    auto item = at.connect();
    int wakes = 0;
    item->on_data([&] { ++wakes; });
    CHECK((item->connected() && item->empty() && !item->has_notifications()));
    at.write({1, 1, 2, 3, 4, 5});
    CHECK((wakes == 5 && item->has_notifications()));
    const auto first = item->read({2});
    const auto second = item->read({.bytes = 1});
    const auto third = item->read({1});
    CHECK(notation(first.values) + " | " + notation(second.values) + " | " + notation(third.values) == "1 2 | 3 | 4");
    at.recordings->acknowledge(third.receipt);
    at.recordings->send_again(second.receipt);
    at.recordings->send_again(third.receipt);
    CHECK(notation(item->read({}).values) == "3");
    CHECK(notation(item->read({}).values) == "5");
    for (int count = 0; count < 2; ++count) at.recordings->acknowledge(first.receipt);
    at.disk.kill([&] { item.reset(), at.recordings.reset(); });
    at.start();
    CHECK(notation(at.connect()->read({}).values) == "3 4 5 0");
}

TEST_CASE("the host is told of each change in what it has to sample, and of no other") {
    own_stack at;
    const auto slow = at.connect({.settings = {.sampling_interval_ms = 1000}});
    slow->modify({.sampling_interval_ms = 1000, .queue_size = 5});
    REQUIRE(at.sampled.size() == 1);
    slow->modify({.sampling_interval_ms = 100, .diagnostics_mask = 1});
    CHECK(at.sampled.at(1).settings.sampling_interval_ms == 100);
    CHECK(at.recordings->sample(at.sampled[1].id, {.value = 1, .diagnostics = "why"}));
    CHECK(slow->read({}).values.at(0).diagnostics == "why");
    const std::uint32_t id = at.sampled[0].id;
    check_error(duraq::errc::in_use, {"connected"}, [&] { at.recordings->erase_recording(id); });
    slow->disconnect();
    CHECK(at.recordings->erase_recording(id));
    CHECK(at.sampled.at(2).mode == duraq::monitoring_mode::disabled);
    CHECK((at.recordings->find_recording(id) == nullptr && !at.recordings->sample(id, {})));
    CHECK_FALSE(at.recordings->next_deadline());
}

TEST_CASE("the host is asked for the present value once a new item is connected, and may give it at once") {
    own_stack at;
    at.connect();
    at.write({1});
    duraq::kept_item item{*at.recordings, {.subscription_id = 100, .id = 1}};
    at.when_told = [&] {
        CHECK(item.connected());
        at.write({2});
    };
    item.connect(std::make_shared<duraq::kept_session>(duraq::kept_session{alice}));
    CHECK(at.disk->store().queues().at(0).size == 2);
    duraq::kept_item twin{*at.recordings, item.record()};
    check_error(duraq::errc::in_use, {"ids of its own"},
                [&] { twin.connect(std::make_shared<duraq::kept_session>(duraq::kept_session{alice})); });
    check_error(duraq::errc::invalid_argument, {"needs a session"}, [&] { twin.connect(nullptr); });
}

TEST_CASE("events come with their overflow events, and a receipt from nowhere changes nothing") {
    own_stack at;
    const auto item = at.connect({.target = {.attribute_id = duraq::item_target::event_notifier}});
    const std::uint32_t id = at.sampled.at(0).id;
    CHECK(at.recordings->report_event(id, "1", duraq::event_key{7}));
    CHECK_FALSE(at.recordings->report_event(id, "1", duraq::event_key{7}));
    CHECK_FALSE(at.recordings->sample(id, {}));
    at.recordings->mark_gap(id);
    duraq::kept_receipt receipt = item->read({}).receipt;
    receipt.to += 100;
    at.recordings->acknowledge(receipt);
    at.recordings->acknowledge({});
    item->disconnect();
    CHECK(item->read({}).events.empty());
    CHECK(notation(at.connect(item->record())->read({}).events) == "e1 OVF");
}

TEST_CASE("when space is short, a bookmark whose values another client has had gives way first") {
    using plain_store = duraq::subscription_store<double, std::string>;
    const scratch place;
    plain_store disk{
        {.durable_subscriptions_enabled = true}, place / "store", {.quota_bytes = 4U << 20U, .log = nullptr}};
    duraq::ticks time = 0;
    duraq::recorder recordings{
        disk,
        {.keep = [](const duraq::identity&) { return duraq::keep_terms{}; }, .steady_clock = [&] { return time; }}};
    recording_host<plain_store> host;
    REQUIRE(duraq::restore(disk, host));
    const duraq::item_target events{.attribute_id = duraq::item_target::event_notifier};
    duraq::kept_item old{recordings, {100, 1, events}};
    duraq::kept_item heir{recordings, {101, 1, events}};
    old.connect(std::make_shared<duraq::kept_session>(duraq::kept_session{alice}));
    old.disconnect();
    heir.connect(std::make_shared<duraq::kept_session>(duraq::kept_session{{alice.token, alice.user_id, "urn:new"}}));
    dice noise{1};
    std::uint32_t longest = 0;
    for (duraq::queue_info queue = disk.store().queues().at(0); queue.size >= longest;
         queue = disk.store().queues().at(0)) {
        longest = queue.size;
        std::string event(20'000, ' ');
        for (char& letter : event) letter = static_cast<char>(noise.word());
        REQUIRE(recordings.report_event(queue.id, event));
        recordings.acknowledge(heir.read({}).receipt);
        disk.store().commit();
        time += duraq::ticks_per_second;
        recordings.poll();
    }
    CHECK((longest > 10 && disk.store().queues().at(0).size == 0));
    old.connect(std::make_shared<duraq::kept_session>(duraq::kept_session{alice}));
    CHECK(notation(old.read({}).events) == "OVF");
}

TEST_CASE("each reader keeps its backlog when the record of the bookmarks is lost") {
    own_stack at;
    auto ahead = at.connect();
    at.connect({.settings = {.sampling_interval_ms = 5}});
    at.write({1, 2});
    at.recordings->acknowledge(ahead->read({}).receipt);
    ahead.reset();
    duraq::detail::record_change damage{at.sampled[0].subscription_id};
    damage.put(duraq::detail::keys::attachment(damage.subscription_id(), at.sampled[0].id), "\1\7");
    duraq::detail::subscription_access::records(*at.disk).write(std::move(damage));
    at.start();
    CHECK(notation(at.connect()->read({}).values) == "1 2 0");
}

TEST_CASE("a client that could not be recognised again gets no recording") {
    own_stack at;
    duraq::kept_item item{*at.recordings, {.subscription_id = 1, .id = 1}};
    check_error(duraq::errc::not_supported, {"signed channel"},
                [&] { item.connect(std::make_shared<duraq::kept_session>()); });
    CHECK(at.disk->store().queues().empty());
}

TEST_SUITE_END();
