#include "support/rig.hpp"

using namespace testing;

namespace readers {
namespace {

using infos = std::vector<duraq::reader_info>;
using enum duraq::errc;

struct abandoned {};

/// Pushes each value and has `reader` pop at once. Returns what that gave.
std::string keep_up(auto& queue, auto& reader, int first, int last) {
    std::string text;
    for (int number = first; number <= last; ++number) {
        push_range(queue, number, number);
        text += (text.empty() ? "" : " ") + notation(reader.pop(9));
    }
    return text;
}

} // namespace

TEST_SUITE_BEGIN("readers");

TEST_CASE("each reader gets every value, and a value goes when all have passed it") {
    on_every_setup<rig<>>([](rig<>& store) {
        {
            auto queue = store->data_queue<int>(1);
            push_range(queue, 1, 3);
            auto cloud = queue.reader("cloud");
            auto historian = queue.reader("historian");
            push_range(queue, 4, 3000);
            CHECK(cloud.name() == "cloud");
            CHECK(notation(cloud.pop()) == "1");
            CHECK(cloud.pop(1999).back().value == 2000);
            CHECK(queue.size() == 3000);
            CHECK(notation(historian.read(3)) == "1 2 3");
            historian.consume(2);
            CHECK(notation(queue.peek_oldest()) == "3");
            CHECK(store->statistics().values_consumed == 2);
        }
        const infos expected{{"cloud", 1000}, {"historian", 2998}};
        store.kill_and_reopen();
        CHECK(store->queues().at(0).readers == expected);
        store.reopen();
        auto queue = store->data_queue<int>(1);
        CHECK(queue.readers() == expected);
        CHECK(queue.reader("historian").pop(9999).size() == 2998);
        CHECK(queue.reader("historian").empty());
        CHECK_FALSE(queue.empty());
        CHECK(notation(queue.reader("late").pop()) == "2001");
        CHECK(queue.erase_reader("late"));
        CHECK(queue.reader("cloud").pop(9999).size() == 1000);
        CHECK(queue.empty());
        CHECK(notation(queue.last_pushed()) == "3000");
    });
}

TEST_CASE("an ordinary queue has named readers too") {
    auto queue = duraq::queue_factory{}.event_queue<int>(1, false);
    auto one = queue.reader("one");
    auto other = queue.reader("other");
    CHECK(keep_up(queue, one, 1, 2) == "e1 e2");
    CHECK(notation(other.pop(9)) == "e1 e2");
    CHECK(queue.size() == 0);
}

TEST_CASE("the queue's own position is out of use until the last reader leaves it its values and its mark") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    push_range(queue, 1, 5);
    auto fast = queue.reader("fast");
    std::ignore = queue.reader("slow");
    check_error(invalid_state, {"named readers"}, [&] { queue.pop(); });
    check_error(invalid_state, {"named readers"}, [&] { std::ignore = queue.read(1); });
    check_error(invalid_state, {"named readers"}, [&] { queue.consume(0); });
    fast.skip(2);
    CHECK(queue.erase_reader("slow"));
    CHECK_FALSE(queue.erase_reader("slow"));
    CHECK(queue.size() == 3);
    CHECK(queue.erase_reader("fast"));
    CHECK(notation(queue.pop(9)) == "3* 4 5");
}

TEST_CASE("a reader outlives the queue's handle, but not its own erasure, that of the queue or the store's close") {
    rig<> store;
    auto reader = store->data_queue<int>("flow").reader("cloud");
    store->data_queue<int>("flow").push({1});
    CHECK(notation(reader.read(9)) == "1");
    check_error(invalid_argument, {"consume 2"}, [&] { reader.consume(2); });
    SUBCASE("its own") {
        store->data_queue<int>("flow").erase_reader("cloud");
        check_error(invalid_state, {"'cloud'", "'flow'", "erased"}, [&] { reader.consume(1); });
    }
    SUBCASE("the queue's") {
        store->erase_queue("flow");
        check_error(invalid_state, {"erased"}, [&] { reader.pop(); });
        CHECK(store->data_queue<int>("flow").readers().empty());
    }
    SUBCASE("the close") {
        store.close();
        check_error(closed, {}, [&] { std::ignore = reader.size(); });
    }
}

TEST_CASE("names of any bytes and readers are taken up to their limits") {
    on_every_setup<rig<>>([](rig<>& store) {
        infos expected;
        {
            auto queue = store->data_queue<int>(1);
            check_error(invalid_argument, {"0 bytes"}, [&] { std::ignore = queue.reader(""); });
            check_error(too_large, {"256", "255"}, [&] { std::ignore = queue.reader(std::string(256, 'n')); });
            while (expected.size() < duraq::max_readers) {
                expected.push_back({std::string(duraq::max_reader_name_bytes, static_cast<char>(expected.size())), 40});
                std::ignore = queue.reader(expected.back().name);
            }
            check_error(too_large, {"255 readers"}, [&] { std::ignore = queue.reader("one more"); });
            push_range(queue, 1, 40);
            expected.back().size -= static_cast<std::uint32_t>(queue.reader(expected.back().name).pop(7).size());
        }
        store.kill_and_reopen();
        CHECK(store->queues().at(0).readers == expected);
        store.reopen();
        CHECK(store->queues().at(0).readers == expected);
    });
}

TEST_CASE("an overflow shows only to the readers that lost by it") {
    const auto check = [](auto queue, const char* all, const char* rest) {
        auto fast = queue.reader("fast");
        auto slow = queue.reader("slow");
        CHECK(keep_up(queue, fast, 1, 5) == all);
        CHECK(fast.empty());
        CHECK(queue.readers() == infos{{"fast", 0, 0}, {"slow", 3, 2}});
        CHECK(notation(slow.pop(9)) == rest);
        CHECK(queue.readers() == infos{{"fast", 0, 0}, {"slow", 0, 2}});
        CHECK(queue.counters().dropped == 2);
    };
    rig<> store;
    using enum duraq::discard;
    check(store->data_queue<int>(1, {3, oldest}), "1 2 3 4 5", "3* 4 5");
    check(store->data_queue<int>(2, {3, newest}), "1 2 3 4 5", "1 2 5*");
    check(store->event_queue<int>(3, {3, oldest}), "e1 e2 e3 e4 e5", "OVF e3 e4 e5");
    check(store->event_queue<int>(4, {3, newest}), "e1 e2 e3 e4 e5", "e1 e2 e5 OVF");
}

TEST_CASE("a marker that a reader is spared stays hidden after a kill, and hides no later loss") {
    rig<> store;
    {
        auto queue = store->event_queue<int>(1, {2, duraq::discard::newest});
        auto fast = queue.reader("fast");
        std::ignore = queue.reader("slow");
        keep_up(queue, fast, 1, 2);
        queue.push(3);
    }
    store.kill_and_reopen();
    auto queue = store->event_queue<int>(1);
    auto fast = queue.reader("fast");
    CHECK(contents(fast) == "e3");
    SUBCASE("a mark between the read and its consume") {
        queue.mark_gap();
        fast.consume(1);
        CHECK(contents(fast) == "OVF");
    }
    SUBCASE("a value that it has not had") {
        queue.push(4);
        CHECK(contents(fast) == "e4 OVF");
        CHECK(fast.missed() == 1);
    }
    SUBCASE("no loss") {
        CHECK(notation(queue.reader("slow").pop()) == "e1");
        queue.push(4);
        CHECK(contents(fast) == "e3 e4");
    }
}

TEST_CASE("a shrink gives no reader a value twice") {
    rig<> store;
    auto queue = store->data_queue<int>(1, {.discard = duraq::discard::newest});
    push_range(queue, 1, 6);
    for (const char* name : {"none", "some", "all"}) std::ignore = queue.reader(name);
    queue.reader("some").pop(4);
    queue.reader("all").pop(6);
    queue.resize(3);
    CHECK(queue.readers() == infos{{"none", 3, 3}, {"some", 1, 1}, {"all", 0, 0}});
    CHECK(notation(queue.reader("none").pop(9)) == "1 2 6*");
    CHECK(notation(queue.reader("some").pop(9)) == "6*");
}

TEST_CASE("values that are dropped between a read and its consume were not missed") {
    rig<> store;
    auto queue = store->data_queue<int>(1, {3});
    auto reader = queue.reader("cloud");
    push_range(queue, 1, 3);
    CHECK(notation(reader.read(2)) == "1 2");
    push_range(queue, 4, 5);
    reader.consume(2);
    CHECK(contents(reader) == "3 4 5");
    push_range(queue, 6, 9);
    reader.consume(3);
    CHECK(contents(reader) == "7* 8 9");
    queue.overwrite_newest({10});
    reader.consume(3);
    CHECK(contents(reader) == "10");
    CHECK(reader.missed() == 1);
}

TEST_CASE("a data queue of one value counts what a reader misses, and sets no flag") {
    rig<> store;
    auto queue = store->data_queue<int>(1, {1});
    auto reader = queue.reader("cloud");
    push_range(queue, 1, 3);
    CHECK(contents(reader) == "3");
    queue.clear();
    CHECK(reader.missed() == 2);
}

TEST_CASE("the change bits of a dropped value go to the readers that did not have it") {
    rig<> store;
    auto queue = store->data_queue<int>(1, {2});
    auto fast = queue.reader("fast");
    auto slow = queue.reader("slow");
    queue.push({1, duraq::status::semantics_changed});
    fast.pop();
    push_range(queue, 2, 3);
    CHECK(fast.pop().value().status == duraq::status::good);
    for (auto reader : {queue.reader("new"), slow})
        CHECK(reader.pop().value().status == (duraq::status::semantics_changed | duraq::status::overflow));
}

TEST_CASE("a possible loss at a power cut shows to every reader, even to one that has just had a marker") {
    rig<> store;
    {
        auto queue = store->event_queue<int>(1);
        queue.push(1);
        queue.mark_gap();
        std::ignore = queue.reader("slow");
        CHECK(notation(queue.reader("fast").pop(9)) == "e1 OVF");
        store->sync();
    }
    store.kill();
    simulate_reboot(store.path());
    store.reopen();
    auto queue = store->event_queue<int>(1);
    CHECK(notation(queue.reader("fast").pop(9)) == "OVF");
    CHECK(notation(queue.reader("slow").pop(9)) == "e1 OVF");
}

TEST_CASE("the age limit takes values from a slow reader only") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    auto fast = queue.reader("fast");
    auto slow = queue.reader("slow");
    keep_up(queue, fast, 1, 3);
    queue.resize({.max_age_ticks = duraq::ticks_per_millisecond});
    while (!slow.read(1).empty()) {}
    queue.resize({.max_age_ticks = 0});
    CHECK(keep_up(queue, fast, 4, 4) == "4");
    CHECK(contents(slow) == "4*");
    CHECK(queue.readers() == infos{{"fast", 0, 0}, {"slow", 1, 3}});
}

TEST_CASE("under a quota, a stuck reader loses values and the other none, unless the store refuses") {
    for (const auto rule : {duraq::when_full::discard, duraq::when_full::refuse}) {
        const scratch place;
        duraq::store store{
            place.root(),
            {.commits = duraq::commit_mode::manual, .quota_bytes = 4 << 20, .when_full = rule, .log = nullptr}};
        auto queue = store.event_queue<std::vector<std::uint64_t>>(1);
        auto fast = queue.reader("fast");
        auto stuck = queue.reader("stuck");
        dice random{1};
        std::uint64_t taken = 0;
        for (std::vector<std::uint64_t> event(500); taken < 2000; ++taken) {
            for (std::uint64_t& word : event) word = random.word();
            if (!duraq::detail::attempt([&] { queue.push(event); })) break;
            const auto got = fast.pop(9);
            REQUIRE((got.size() == 1 && got.front().value == event));
        }
        const bool refuses = rule == duraq::when_full::refuse;
        CHECK((taken < 2000) == refuses);
        CHECK(fast.pop(9).size() == (refuses ? 1 : 0));
        CHECK(stuck.pop().value().overflow == !refuses);
        CHECK(stuck.missed() + stuck.size() == taken - (refuses ? 1 : 0));
        CHECK(fast.missed() == 0);
    }
}

TEST_CASE("stored blocks are erased while a reader is still draining") {
    rig<> store{{medium::memory, true}};
    const auto stored_blocks = [&] {
        store->commit();
        std::size_t count = 0;
        store.storage().scan("b", "c", [&](auto, auto) { return ++count != 0; });
        return count;
    };
    auto queue = store->event_queue<std::string>(1);
    auto reader = queue.reader("cloud");
    dice random{1};
    for (int number = 0; number < 2000; ++number) queue.push(std::to_string(random.word()));
    const std::size_t at_first = stored_blocks();
    while (reader.size() > 200) reader.consume(reader.read(1).size());
    CHECK(stored_blocks() < at_first / 4);
}

TEST_CASE("a group that throws undoes what it did to readers") {
    rig<> store;
    {
        auto queue = store->data_queue<int>(1);
        push_range(queue, 1, 4);
        auto kept = queue.reader("kept");
        std::ignore = queue.reader("erased");
        const auto changes = [&] {
            kept.pop();
            kept.skip(1);
            queue.erase_reader("erased");
            CHECK(notation(queue.reader("added").pop()) == "3");
        };
        CHECK_THROWS_AS(store->atomically([&] { changes(), throw abandoned{}; }), abandoned);
        CHECK(queue.readers() == infos{{"kept", 4}, {"erased", 4}});
        CHECK(contents(kept) == "1 2 3 4");
        store->atomically(changes);
    }
    store.kill_and_reopen();
    CHECK(store->queues().at(0).readers == infos{{"kept", 2, 1}, {"added", 1}});
}

TEST_CASE_TEMPLATE("the staging policy holds back changes to readers as it does others", Rig, rig<>,
                   rig<duraq::native_serializer, duraq::write_through>) {
    for (const bool commits : {false, true}) {
        Rig store;
        {
            auto queue = store->template data_queue<int>(1);
            push_range(queue, 1, 4);
            auto early = queue.reader("early");
            queue.begin_restore();
            early.pop();
            queue.reader("late").pop(2);
            CHECK(notation(early.read(1)) == "2");
            commits ? queue.commit_restore() : queue.abort_restore();
            if (commits || !Rig::is_staged) early.consume(1);
        }
        store.kill_and_reopen();
        const infos changed{{"early", 2}, {"late", 1}};
        const infos unchanged{{"early", 4}};
        CHECK(store->queues().at(0).readers == (commits || !Rig::is_staged ? changed : unchanged));
    }
}

TEST_SUITE_END();

} // namespace readers
