#include "support/rig.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;

TEST_SUITE_BEGIN("names");

TEST_CASE("a queue is found by its name, whatever bytes that has, after every way of stopping") {
    on_every_setup<rig<>>([](rig<>& store) {
        const std::array<std::string, 4> names{"ns=2;s=Kessel/Füllstand", std::string{"a\0\x1b[2J", 6}, "a",
                                               std::string(duraq::max_queue_name_bytes, 'n')};
        store->data_queue<int>(1U << 31U).push({-1});
        for (int number = 0; const std::string& name : names) {
            store->data_queue<int>(name).push({++number});
            number % 2 == 0 ? store.reopen() : store.kill_and_reopen();
        }
        for (std::size_t index = 0; index < names.size(); ++index) {
            auto queue = store->data_queue<int>(names.at(index));
            CHECK(queue.name() == names.at(index));
            CHECK(contents(queue) == std::to_string(index + 1));
            CHECK(store->queues().at(index + 1).name == names.at(index));
        }
        CHECK(fmt::format("{}", store->queues().at(2)).find('\x1b') == std::string::npos);
    });
}

TEST_CASE("a name is free again once its queue is erased or undone, and salvage keeps it") {
    rig<> store;
    store->event_queue<int>("alarms").push(1);
    CHECK(store->erase_queue("alarms"));
    CHECK_FALSE(store->erase_queue("alarms"));
    CHECK_THROWS(
        store->atomically([&] { store->event_queue<int>("alarms").push(2), throw std::runtime_error{"undo"}; }));
    store->event_queue<std::string>("alarms").push("3");
    store.kill_and_reopen();
    store.close();
    const scratch place;
    CHECK(duraq::salvage_store(store.path(), place / "copy").empty());
    duraq::store copy{place / "copy"};
    CHECK(notation(copy.event_queue<std::string>("alarms").pop(9)) == "e3");
}

TEST_CASE("errors name the queue") {
    rig<> store;
    const std::uint32_t id = store->data_queue<int>("flow").id();
    using enum duraq::errc;
    check_error(invalid_argument, {"empty"}, [&] { std::ignore = store->data_queue<int>(""); });
    check_error(too_large, {"1025", "1024"}, [&] { std::ignore = store->data_queue<int>(std::string(1025, 'n')); });
    check_error(type_mismatch, {"'flow'"}, [&] { std::ignore = store->data_queue<double>("flow"); });
    check_error(invalid_argument, {"'flow'", "by its name"}, [&] { std::ignore = store->data_queue<int>(id); });
    const auto open = store->data_queue<int>("flow");
    check_error(in_use, {"'flow'"}, [&] { std::ignore = store->data_queue<int>("flow"); });
    CHECK(store->queues().size() == 1);
}

TEST_SUITE_END();
