// A host without on_sampling, which samples the items of its clients.

#include "support/keeping_server.hpp"

using namespace testing;

namespace {

/// It samples each item from its creation until it is told to stop, as the manual says.
struct sampling_items : keeping_server {
    sampling_items() {
        limits.on_sampling = {};
        limits.on_left = [this](std::uint32_t /*id*/) { ++left; };
        limits.on_taken_over = [this](std::uint32_t id, std::uint32_t item) { CHECK(items.erase({id, item}) == 1); };
        limits.on_deleted = [this](std::uint32_t id) {
            std::erase_if(items, [id](duraq::detail::queue_key one) { return one.subscription == id; });
        };
        restart();
    }

    void restart() {
        launch();
        items.clear();
        recording_host<> host;
        host.on_recreate = [this](const restored& one) {
            for (const auto& item : one.items) items.insert({one.record.id, item.record.id});
        };
        REQUIRE((*this)->restore(host));
    }

    client subscribe_to_node(const duraq::item_settings& settings = {}, const duraq::identity& who = alice) {
        const client made = connect({}, who);
        items.insert({made.id, last_item = watch(made, item_for("a", settings))});
        return made;
    }

    void change(std::initializer_list<double> values) {
        for (const double value : values) {
            for (const auto [id, item] : items) sample(id, item, {value});
        }
    }

    std::set<duraq::detail::queue_key> items;
    std::uint32_t last_item = 0;
    int left = 0;
};

const duraq::item_settings unfiltered{.filter = {.trigger = duraq::data_change_trigger::every_sample}};

} // namespace

TEST_SUITE_BEGIN("feeds");

TEST_CASE("a deleted subscription goes on feeding, until a new item does") {
    sampling_items at;
    for (int run = 0; run < 3; ++run) {
        const client who = at.subscribe_to_node();
        CHECK(at.items.size() == 1);
        CHECK(at.drain(who) == (run == 0 ? "" : fmt::format("{} 9", run)));
        at.leave(who);
        CHECK(at.left == run + 1);
        CHECK(at->transfer(at->open_session(alice), who.id, false).status ==
              duraq::status::bad_subscription_id_invalid);
        at.change({run + 1.0, 9});
    }
    CHECK(at.stored() == "2 subscriptions, 2 items, 1 queues, 1 readers, 1 other");
}

TEST_CASE("of several items on a node, only the finest is recorded") {
    sampling_items at;
    const client fine = at.subscribe_to_node(unfiltered);
    duraq::item_settings slower = unfiltered;
    slower.sampling_interval_ms = 100;
    const client slow = at.subscribe_to_node(slower, alice_at("urn:slow"));
    at.change({1, 2});
    at.sample(slow.id, at.last_item, {3});
    CHECK(at.drain(fine) == "1 2");
    CHECK(at->last_pushed(slow.id, at.last_item).value_or(duraq::data_value<double>{}).value == 2);
    at.leave(slow);
    CHECK((at.items.size() == 1 && at.left == 0));
}

TEST_CASE("a finer item takes over from one that has become coarser, or that stood in") {
    sampling_items at;
    const client fine = at.subscribe_to_node({.sampling_interval_ms = 100});
    const std::uint32_t fine_item = at.last_item;
    const client other = at.subscribe_to_node({.sampling_interval_ms = 100}, alice_at("urn:other"));
    REQUIRE(at->modify_item(other.session, other.id, at.last_item, {.sampling_interval_ms = 1000}));
    at.sample(other.id, at.last_item, {1});
    at.sample(fine.id, fine_item, {2, 3});
    at.sample(other.id, at.last_item, {4});
    CHECK(at.drain(fine) == "1 2 3");
}

TEST_CASE("after a restart the host samples the recording itself, until a new item feeds it") {
    sampling_items at;
    at.leave(at.subscribe_to_node());
    at.change({1});
    at.kill();
    at.restart();
    at.change({2});
    const client back = at.subscribe_to_node();
    at.change({3});
    CHECK(at.items.size() == 1);
    CHECK(at.drain(back) == "1 down 2 3");
}

TEST_CASE("a host that finds its items by other means goes on with the ids that it had") {
    sampling_items at;
    at.leave(at.subscribe_to_node());
    at.change({1});
    at.kill();
    at.launch();
    REQUIRE(at->restore());
    at.change({2});
    CHECK(at.drain(at.subscribe_to_node()) == "1 down 2");
    CHECK(at.items.size() == 1);
}

TEST_CASE("a deleted item keeps its backlog, and the time in which nothing fed the recording is marked") {
    sampling_items at;
    const client first = at.subscribe_to_node();
    at.change({1});
    at->delete_item(first.session, first.id, at.last_item);
    at.items.clear();
    at.leave(first);
    const client second = at.subscribe_to_node();
    at.change({3});
    CHECK(at.drain(second) == "1 3*");
}

TEST_CASE("the host is told to stop when the recording expires") {
    sampling_items at;
    at.leave(at.subscribe_to_node());
    SUBCASE("fed by an item") {}
    SUBCASE("restored") {
        at.restart();
    }
    at.run_for(std::chrono::days{29});
    CHECK(at.items.size() == 1);
    at.run_for(std::chrono::days{1});
    CHECK(at.items.empty());
}

TEST_SUITE_END();
