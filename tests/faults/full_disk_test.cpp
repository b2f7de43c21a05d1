#include "../support/server.hpp"
#include "../support/soak.hpp"
#include "small_disk.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;
using duraq::errc;

namespace {

constexpr std::uint64_t room_bytes = small_disk::bytes;

/// Events that count up, and a reader that accepts a jump only after a marker.
class feed {
public:
    explicit feed(duraq::event_queue<std::string> own) : queue{std::move(own)} {}

    /// False if it was refused.
    bool push(std::size_t bytes) {
        return has_room_for([&] { queue.push(std::to_string(++last_pushed_).append(bytes, '.')); });
    }

    /// Returns how many markers it met.
    int drain() {
        int markers = 0;
        bool last_was_marker = false;
        while (const auto event = queue.pop()) {
            const bool warned = std::exchange(last_was_marker, event->overflow);
            markers += event->overflow ? 1 : 0;
            if (event->overflow) continue;
            const std::uint64_t number = std::stoull(event->value);
            expect(number == last_read_ + 1 || (warned && number > last_read_), "a gap has no marker");
            last_read_ = number;
        }
        expect(last_read_ == last_pushed_ || markers != 0, "values are missing");
        last_read_ = last_pushed_;
        return markers;
    }

    duraq::event_queue<std::string> queue;

private:
    std::uint64_t last_pushed_ = 0;
    std::uint64_t last_read_ = 0;
};

/// Fills the store from one queue, shows that another still has room, and drains both. Throws if a promise breaks.
void fill_and_drain(const std::string& path, std::uint64_t quota, duraq::when_full rule, std::uint32_t cycles) {
    duraq::store store{path, {.quota_bytes = quota, .when_full = rule, .log = nullptr}};
    feed greedy{store.event_queue<std::string>(1)};
    feed modest{store.event_queue<std::string>(2)};
    dice sizes{cycles};
    for (std::uint32_t cycle = 0; cycle < cycles; ++cycle) {
        const std::uint64_t dropped = greedy.queue.counters().dropped;
        std::uint64_t accepted = 0;
        while (greedy.push(300 + sizes.below(300)) && greedy.queue.counters().dropped == dropped)
            expect(++accepted < room_bytes / 200, "there is no limit");
        expect(accepted > room_bytes / 450 / 3, "too little fits");
        for (int count = 0; count < 3000; ++count)
            expect(greedy.push(450) || rule == duraq::when_full::refuse, "a push was refused");
        for (int count = 0; count < 300; ++count) expect(modest.push(450), "a small queue was starved");
        store.sync();
        expect(allocated_in(path) <= with_allowance(room_bytes), "the directory is over the quota");
        expect(greedy.drain() > 0 && modest.drain() == 0, "the marks are wrong");
        store.sync();
    }
    expect(store.statistics().commit_failures == 0, "a commit failed");
}

void on_small_disk(const std::function<void(const small_disk&)>& test) {
    const small_disk disk;
    in_child([&] { test(disk); });
}

} // namespace

TEST_SUITE_BEGIN("full_disk");

TEST_CASE("a sparse copy of a killed store on a full disk opens or is refused, and raises no signal") {
    const scratch original;
    child writer{[&] {
        duraq::store store{original.root(), {.commits = duraq::commit_mode::manual}};
        auto queue = store.event_queue<std::string>(1);
        queue.push(std::string(100'000, '\0'));
        store.commit();
        queue.push(std::string(100'000, '\0'));
        return std::raise(SIGKILL);
    }};
    REQUIRE(writer.wait() == -SIGKILL);
    const small_disk disk;
    fs::create_directory(disk.store());
    for (const auto& [name, bytes] : files_in(original.root())) {
        std::ofstream copy{fs::path{disk.store()} / name, std::ios::binary};
        for (std::size_t offset = 0; offset < bytes.size(); offset += 4096) {
            const std::string page = bytes.substr(offset, 4096);
            if (page.find_first_not_of('\0') != std::string::npos)
                copy.seekp(static_cast<std::streamoff>(offset)) << page;
        }
        copy.close();
        fs::resize_file(fs::path{disk.store()} / name, bytes.size());
    }
    fs::copy_file(original / "lock.mdb", disk.store() + "/lock.mdb", fs::copy_options::overwrite_existing);
    const auto read = [&] {
        duraq::store store{disk.store(), {.log = nullptr}};
        expect(store.event_queue<std::string>(1).size() == 2, "both events are there");
    };
    disk.crowd_out();
    in_child([&] { std::ignore = has_room_for(read); });
    disk.free_space();
    in_child(read);
}

TEST_CASE("at its quota or on a full disk a store discards or refuses, starves no queue, and can be drained and filled "
          "again") {
    for (const auto rule : {duraq::when_full::discard, duraq::when_full::refuse}) {
        CHECK_NOTHROW(fill_and_drain(scratch{}.root(), room_bytes, rule, cases(2, 100)));
        on_small_disk([rule](const small_disk& disk) { fill_and_drain(disk.store(), 0, rule, cases(2, 100)); });
    }
}

TEST_SUITE_END();

// These need a file system that keeps what a store has reserved.
TEST_SUITE_BEGIN("reservation");

TEST_CASE(
    "when another program takes the last of the disk, pushes are refused, and draining and reopening still work") {
    on_small_disk([](const small_disk& disk) {
        std::optional<duraq::store> store{std::in_place, disk.store(), duraq::store_options{.log = nullptr}};
        feed only{store->event_queue<std::string>(1)};
        for (std::uint32_t cycle = 0; cycle < cases(3, 100); ++cycle) {
            for (int count = 0; count < 20'000; ++count) expect(only.push(10), "a push was refused with room to spare");
            disk.crowd_out();
            for (int count = 0; only.push(400); ++count) {
                // The store may still give up old values for new ones.
                if (count == 10'000) break;
            }
            store->sync();
            if (cycle % 2 == 1) {
                store->close();
                disk.crowd_out();
                store.emplace(disk.store(), duraq::store_options{.log = nullptr});
                only.queue = store->event_queue<std::string>(1);
            }
            expect(only.drain() > 0, "the loss has no marker");
            store->sync();
            expect(only.push(10), "a drained store takes nothing");
            disk.free_space();
            store->sync();
            expect(store->statistics().commit_failures == 0, "a commit failed");
        }
    });
}

TEST_CASE("a subscription on a full disk refuses samples, marks that, and is drained through its messages") {
    on_small_disk([](const small_disk& disk) {
        using store_type = duraq::subscription_store<std::string, std::string>;
        store_type store{
            {true},
            disk.store(),
            {.commits = duraq::commit_mode::manual, .when_full = duraq::when_full::refuse, .log = nullptr}};
        duraq::ticks time = 0;
        duraq::detail::guest_engine<store_type> engine{store, {.steady_clock = [&] { return time; }}};
        expect(engine.restore().status == 0, "restore");
        const auto session = engine.open_session(alice);
        const auto id = engine.create_subscription(session, {}).value.id;
        expect(engine.set_subscription_durable(session, id, 0).status == 0, "durable");
        const auto item = engine.create_item(session, id, {.settings = {.queue_size = 200'000}}).value.id;
        std::size_t waiting = 0;
        while (engine.sample(id, item, {std::to_string(waiting).append(400, '.')}) == 0) ++waiting;
        disk.crowd_out();

        std::vector<duraq::acknowledgement> seen;
        bool flagged = false;
        for (int round = 0; round < 2000 && !flagged; ++round) {
            if (waiting == 0) engine.sample(id, item, {"after"});
            time += duraq::ticks_per_second;
            if (engine.needs_request(session)) engine.publish(session, 0, std::exchange(seen, {}));
            for (const auto& reply : engine.poll()) {
                if (!reply.message.is_keep_alive()) seen.push_back({id, reply.message.sequence_number});
                flagged = !reply.message.data_changes.empty() && waiting == 0 &&
                          reply.message.data_changes[0].content.overflow();
                waiting -= std::min(waiting, reply.message.data_changes.size());
            }
            expect(store.store().commit(), "a commit failed");
        }
        expect(flagged, "the backlog or the mark did not arrive");
    });
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("full_disk");

TEST_CASE("a restore on a full disk keeps what it accepts, also through a kill, and marks what it refuses") {
    for (const bool is_full_at_first : {true, false}) {
        const small_disk disk;
        const shared<std::array<bool, 4>> accepted;
        child writer{[&] {
            duraq::store store{disk.store(), {.commits = duraq::commit_mode::manual, .log = nullptr}};
            auto queue = store.event_queue<std::string>(1);
            if (is_full_at_first) disk.crowd_out();
            queue.begin_restore();
            accepted->at(0) = has_room_for([&] { queue.push(std::string(100'000, '0')); });
            disk.crowd_out();
            queue.commit_restore();
            for (std::size_t number = 1; number < 4; ++number)
                accepted->at(number) = has_room_for([&] { queue.push(std::to_string(number)); });
            return std::raise(SIGKILL);
        }};
        REQUIRE(writer.wait() == -SIGKILL);
        CHECK(accepted->at(0) != is_full_at_first);
        disk.free_space();
        duraq::store store{disk.store(), {.log = nullptr}};
        std::string expected;
        for (std::size_t number = 0; number < 4; ++number) {
            if (accepted->at(number) || !expected.ends_with('*'))
                expected += accepted->at(number) ? std::to_string(number) : "*";
        }
        std::string found;
        for (const auto& event : store.event_queue<std::string>(1).pop(10))
            found += event.overflow ? '*' : event.value.at(0);
        CHECK(found == expected);
    }
}

TEST_CASE("a commit that finds no room gets it from what is drained meanwhile, and a kill then loses nothing") {
    const small_disk disk;
    const shared<std::uint32_t> consumed;
    const auto value_for = [](std::uint32_t number) { return std::to_string(number).append(3000, 'x'); };
    child user{[&] {
        // It reserves nothing, so that the commit fails on every file system.
        probe spy;
        duraq::basic_store<duraq::policies<probed_storage>> store{
            probed_storage{duraq::lmdb_storage{disk.store()}, spy, false},
            {.commits = duraq::commit_mode::manual, .log = nullptr}};
        auto queue = store.event_queue<std::string>(1);
        for (std::uint32_t number = 0; number < 700; ++number) {
            queue.push(value_for(number));
            if (number % 50 == 0 && number < 600) store.commit();
        }
        disk.crowd_out();
        expect(!store.commit(), "the commit found room");
        while (!store.commit()) {
            expect(*consumed < 500, "draining does not help");
            *consumed += static_cast<std::uint32_t>(queue.pop(20).size());
        }
        return std::raise(SIGKILL);
    }};
    REQUIRE(user.wait() == -SIGKILL);
    disk.free_space();
    duraq::store store{disk.store()};
    const auto rest = store.event_queue<std::string>(1).pop(1000);
    REQUIRE(rest.size() == 700 - *consumed);
    CHECK((rest.front().value == value_for(*consumed) && rest.back().value == value_for(699)));
}

TEST_CASE("with almost no room, creating, opening and reading a store either work or say that the disk is full") {
    for (std::size_t spared = 0; spared <= 200'000; spared += spared < 40'000 ? 4096 : 40'000) {
        CAPTURE(spared);
        on_small_disk([spared](const small_disk& disk) {
            const auto use = [&] { duraq::store{disk.store(), {.log = nullptr}}.event_queue<int>(1).push(1); };
            disk.crowd_out(spared);
            std::ignore = has_room_for(use);
            disk.free_space();
            use();
            duraq::compact_store(disk.store());
            disk.crowd_out(spared);
            std::ignore =
                has_room_for([&] { expect(duraq::verify_store(disk.store()).empty(), "verify finds damage"); });
            std::ignore = has_room_for(use);
            disk.free_space();
            use();
        });
    }
}

TEST_CASE("a killed store that is found on another disk is marked, since unsynced writes may not have come along") {
    const scratch other_disk;
    const small_disk disk;
    child writer{[&] {
        duraq::store store{disk.store()};
        store.event_queue<int>(1).push(1);
        return std::raise(SIGKILL);
    }};
    REQUIRE(writer.wait() == -SIGKILL);
    fs::copy(disk.store(), other_disk.root());
    CHECK(duraq::verify_store(disk.store()).empty());
    CHECK(notation(duraq::store{other_disk.root(), {.log = nullptr}}.event_queue<int>(1).pop(5)) == "e1 OVF");
    CHECK(notation(duraq::store{disk.store()}.event_queue<int>(1).pop(5)) == "e1");
}

TEST_CASE("a quota is refused where it cannot work") {
    check_error(errc::invalid_argument, {"quota_bytes"},
                [] { const duraq::store store{scratch{}.root(), {.quota_bytes = 1000}}; });
    check_error(errc::not_supported, {"quota_bytes"}, [] {
        const duraq::basic_store<duraq::policies<duraq::memory_storage>> store{duraq::memory_storage{},
                                                                               {.quota_bytes = room_bytes}};
    });
}

TEST_SUITE_END();
