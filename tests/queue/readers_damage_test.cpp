#include "support/rig.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;

namespace readers_damage {
namespace {

namespace detail = duraq::detail;
using infos = std::vector<duraq::reader_info>;

constexpr int last = 20'000;

/// Queue 1 holds 1 to `last` in many blocks. "slow" has had none of them, "middle" 100 and "fast" all.
void fill(rig<>& store) {
    auto queue = store->data_queue<int>(1);
    dice random{1};
    for (int number = 1; number <= last; ++number) queue.push({number, 0, random.below(1U << 30U)});
    std::ignore = queue.reader("slow");
    queue.reader("middle").pop(100);
    queue.reader("fast").pop(last);
}

void lose_a_middle_block(rig<>& store) {
    store.close();
    std::vector<std::string> keys;
    store.storage().scan("b", "c", [&](auto key, auto) { return keys.emplace_back(key), true; });
    REQUIRE(keys.size() > 4);
    detail::write_batch loss;
    loss.erase(keys[keys.size() / 2], keys[keys.size() / 2] + '\0');
    store.storage().apply(loss.writes());
}

/// Drains the reader, and returns how many values it got. Each jump must have a flag.
std::uint64_t drain(duraq::data_queue<int>::reader_type reader, int previous) {
    std::uint64_t count = 0;
    while (!reader.empty()) {
        for (const auto& one : reader.pop(last)) {
            if (one.value > previous + 1) CHECK(one.overflow());
            previous = one.value;
            ++count;
        }
    }
    CHECK(previous == last);
    return count;
}

/// Adds one operation on queue number 0 to the stored journal, with checksums that fit.
void add_to_journal(rig<>& store, detail::opcode code, std::string_view body) {
    store.close();
    detail::checked_storage storage{store.storage()};
    std::pair<std::string, std::string> newest;
    storage.scan("j", "k", [&](auto key, auto value) { return newest = {std::string{key}, std::string{value}}, true; });
    std::string segment = newest.second.substr(4);
    detail::operation_writer{}.append(segment, code, 0, body);
    detail::write_batch batch;
    batch.put(newest.first, [&](std::string& out) {
        detail::put_little(out, static_cast<std::uint32_t>(segment.size()));
        out += segment;
    });
    storage.apply(batch);
}

} // namespace

TEST_SUITE_BEGIN("readers_damage");

TEST_CASE("an export and a salvage keep each reader's position, marks and count") {
    rig<> store;
    {
        auto values = store->data_queue<int>(1, {3});
        std::ignore = values.reader("behind");
        push_range(values, 1, 2);
        values.reader("in time").pop(2);
        push_range(values, 3, 5);
        auto events = store->event_queue<int>(2, {2, duraq::discard::newest});
        push_range(events, 1, 2);
        std::ignore = events.reader("slow");
        events.reader("fast").pop(2);
        events.push(3);
    }
    store.close();
    const scratch place;
    CHECK(duraq::verify_store(store.path()).empty());
    duraq::export_store(store.path(), place / "archive");
    duraq::import_store(place / "archive", place / "imported");
    CHECK(duraq::salvage_store(store.path(), place / "salvaged").empty());
    for (const char* name : {"imported", "salvaged"}) {
        CAPTURE(name);
        duraq::store copy{place / name};
        CHECK(copy.queues().at(0).readers == infos{{"behind", 3, 2}, {"in time", 3, 0}});
        CHECK(copy.queues().at(1).readers == infos{{"slow", 2, 1}, {"fast", 1, 0}});
        CHECK(notation(copy.data_queue<int>(1).reader("behind").pop(9)) == "3* 4 5");
        CHECK(notation(copy.data_queue<int>(1).reader("in time").pop(9)) == "3 4 5");
        CHECK(notation(copy.event_queue<int>(2).reader("slow").pop(9)) == "e1 e3 OVF");
        CHECK(notation(copy.event_queue<int>(2).reader("fast").pop(9)) == "e3");
    }
}

TEST_CASE("a lost block stops the readers that reach it, or by option is skipped by each in turn") {
    rig<> store;
    fill(store);
    lose_a_middle_block(store);
    store.reopen();
    const std::size_t intact = store->data_queue<int>(1).reader("middle").pop(last).size();
    check_error(duraq::errc::damaged, {"queue 1"}, [&] { store->data_queue<int>(1).reader("middle").pop(); });
    store.options.skip_damaged_blocks = true;
    store.reopen();
    auto queue = store->data_queue<int>(1);
    const std::uint64_t rest = drain(queue.reader("middle"), static_cast<int>(100 + intact));
    const std::uint64_t lost = last - 100 - intact - rest;
    CHECK(queue.size() == last);
    CHECK(drain(queue.reader("slow"), 0) == last - lost);
    CHECK(queue.readers() == infos{{"slow", 0, lost}, {"middle", 0, lost}, {"fast", 0, 0}});
}

TEST_CASE("after a salvage without that block, a reader may repeat values but misses none that is left") {
    rig<> store;
    fill(store);
    lose_a_middle_block(store);
    const scratch place;
    CHECK_FALSE(duraq::salvage_store(store.path(), place / "copy").empty());
    duraq::store copy{place / "copy"};
    auto queue = copy.data_queue<int>(1);
    const std::uint32_t left = queue.size();
    CHECK(left < last);
    CHECK(queue.reader("fast").empty());
    CHECK(drain(queue.reader("middle"), 100) >= left - 100);
    CHECK(drain(queue.reader("slow"), 0) == left);
}

TEST_CASE("an impossible operation on a reader is damage, from which a salvage gets the readers and the values") {
    using enum detail::opcode;
    using namespace std::string_literals;
    const std::vector<std::pair<detail::opcode, std::string>> faults{
        {add_reader, "\1a\0\0"s}, {add_reader, "\0\0\0"s}, {add_reader, "\1b\x7f\0"s}, {add_reader, "\5b"},
        {move_reader, "\x7f"},    {move_reader, ""},       {erase_reader, "\1"}};
    for (const auto& fault : faults) {
        CAPTURE(duraq::printable(fault.second));
        rig<> store;
        std::ignore = store->data_queue<int>(1).reader("a");
        store->data_queue<int>(1).push({1});
        add_to_journal(store, fault.first, fault.second);
        check_error(duraq::errc::damaged, {}, [&] { store.reopen(); });
        const scratch place;
        CHECK_FALSE(duraq::salvage_store(store.path(), place / "copy").empty());
        duraq::store copy{place / "copy"};
        CHECK(copy.queues().at(0).readers == infos{{"a", 1}});
    }
}

TEST_SUITE_END();

} // namespace readers_damage
