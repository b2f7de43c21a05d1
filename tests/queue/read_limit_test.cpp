#include "support/rig.hpp"

using namespace testing;

namespace read_limit {
namespace {

constexpr duraq::read_limit bytes(std::size_t count) {
    return {.bytes = count};
}

} // namespace

TEST_SUITE_BEGIN("read_limit");

TEST_CASE("a read ends at the first limit that it meets, and a value over the limit comes alone") {
    on_every_setup<rig<>>([](rig<>& store) {
        for (const std::size_t size : {10U, 10U, 10U, 5000U, 10U, 10U})
            store->event_queue<std::string>(1).push(std::string(size, 'x'));
        store.reopen();
        auto queue = store->event_queue<std::string>(1);
        CHECK(queue.read(bytes(0)).size() == 1);
        CHECK(queue.read(bytes(29)).size() == 2);
        CHECK(queue.read(bytes(30)).size() == 3);
        CHECK(queue.read({2, 30}).size() == 2);
        CHECK(queue.read({0, 30}).empty());
        CHECK(queue.read(duraq::read_limit{}).size() == 6);
        CHECK(queue.pop(bytes(100)).size() == 3);
        auto reader = queue.reader("cloud");
        const auto large = reader.pop(bytes(100));
        REQUIRE(large.size() == 1);
        CHECK(large.front().value.size() == 5000);
        CHECK(reader.read(bytes(100)).size() == 2);
    });
}

TEST_CASE("a number counts as 8 bytes, diagnostics count, and a marker does not") {
    rig<> store;
    auto values = store->data_queue<int>(1, {.keep_diagnostics = true});
    push_range(values, 1, 3);
    values.push({.value = 4, .diagnostics = std::string(20, 'd')});
    CHECK(notation(values.read(bytes(23))) == "1 2");
    CHECK(notation(values.read(bytes(43))) == "1 2 3");
    CHECK(notation(values.read(bytes(44))) == "1 2 3 4");

    auto events = store->event_queue<int>(2);
    for (const int number : {1, 2, 3}) events.mark_gap(), events.push(number);
    CHECK(notation(events.read(bytes(0))) == "OVF e1");
    CHECK(notation(events.pop(bytes(16))) == "OVF e1 OVF e2");
    CHECK(notation(events.pop(bytes(16))) == "OVF e3");
}

TEST_CASE("a read with a limit in bytes loads few blocks of a long backlog, and always fills its limit") {
    rig<> store;
    {
        auto queue = store->event_queue<std::string>(1);
        dice random{1};
        for (int number = 0; number < 3000; ++number) {
            std::string event(500, '\0');
            for (char& byte : event) byte = static_cast<char>(random.word());
            queue.push(event);
        }
    }
    store.reopen();
    auto queue = store->event_queue<std::string>(1);
    for (int round = 0; round < 75; ++round) {
        store.spy.blocks_read = 0;
        REQUIRE(queue.pop(bytes(20'000)).size() == 40);
        REQUIRE(store.spy.blocks_read < 20);
    }
    CHECK(queue.empty());
}

TEST_SUITE_END();

} // namespace read_limit
