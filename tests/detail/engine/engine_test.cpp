// The shortcuts that the engine takes for speed, each against the long way round.

#include "support/rig.hpp"

#include <chrono>
#include <thread>

using namespace testing;
using namespace std::chrono_literals;

namespace {

/// The engine's state with one queue, and nothing around it.
struct bare_state {
    [[nodiscard]] duraq::detail::queue_editor edit() { return {state, queue}; }

    [[nodiscard]] std::string_view journal_bytes() { return {state.log().files().of(0).data(), state.log().size()}; }

    /// The keys and values of the next commit. `meanwhile` runs once that is planned.
    [[nodiscard]] std::string batch_after(const std::function<void()>& meanwhile) {
        duraq::detail::commit_plan plan{state, {}};
        state.log().rotate();
        meanwhile();
        plan.collect_snapshots(state);
        duraq::detail::write_batch batch;
        plan.build(batch, duraq::detail::checked_storage{duraq::memory_storage{}});
        std::string bytes;
        for (const duraq::storage_write& write : batch.writes()) bytes.append(write.key).append(write.value);
        return bytes;
    }

    duraq::detail::store_mutex lock;
    std::lock_guard<duraq::detail::store_mutex> guard{lock};
    duraq::detail::store_state state{lock, {1 << 20, 4096}};
    duraq::detail::queue_record& queue = (state.log().resume({}, {}, duraq::detail::operation_writer{}),
                                          duraq::detail::queue_editor::create(state, {}, {1000}));
};

} // namespace

TEST_SUITE_BEGIN("engine");

TEST_CASE("the checksum agrees with the portable one, and ignores the padding") {
    using namespace duraq::detail;
    dice random{1};
    std::string bytes(4200, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.word());
    for (std::size_t length = 0; length < 4100; ++length) {
        const std::string_view part = std::string_view{bytes}.substr(length % 9, length);
        const auto seed = static_cast<std::uint32_t>(random.word());
        const std::uint32_t expected = crc32c_portable(seed, part);
        REQUIRE((crc32c(seed, part) == expected && crc32c_padded(seed, part) == expected));
    }
}

TEST_CASE("an entry takes the narrowest widths, and gives back its value and the context before it") {
    using namespace duraq::detail;
    const auto narrowest = [](const auto& widths, unsigned bits) {
        return std::size_t{*std::ranges::find_if(widths, [bits](unsigned width) { return 8 * width >= bits; })};
    };
    const auto number = [](unsigned bits) { return unzigzag(bits == 0 ? 0 : 0xF1E2'D3C4'B5A6'9789U >> (64 - bits)); };
    const context before{1000, 10, 3, 77};
    for (unsigned choice = 0; choice < 65 * 65; ++choice) {
        const std::array bits{choice % 65, choice / 65, (choice + (choice / 65)) % 65};
        const std::uint64_t time = before.source_time + before.step + number(bits[0]);
        const entry value{before.word + number(bits[2]), static_cast<std::int64_t>(time),
                          static_cast<std::int64_t>(time + before.lag + number(bits[1]))};
        const entry_encoding encoded{before, value};
        REQUIRE(encoded.entry_bytes() == 1 + narrowest(entry_format::time_widths, bits[0]) +
                                             narrowest(entry_format::time_widths, bits[1]) +
                                             narrowest(entry_format::word_widths, bits[2]));
        std::array<char, 64> bytes{};
        encoded.write(bytes.data(), value);
        byte_reader in{{bytes.data(), encoded.entry_bytes()}};
        context after = before;
        const entry found = decode_entry(in, after);
        REQUIRE((in.empty() && found.word == value.word && found.source_time == value.source_time &&
                 found.server_time == value.server_time));
        const context back = context_before(bytes.data(), after);
        REQUIRE((back.source_time == 1000 && back.step == 10 && back.lag == 3 && back.word == 77));
    }
}

TEST_CASE("the quick append leaves the same journal and queue as the general one") {
    using namespace duraq::detail;
    bare_state quick;
    bare_state general;
    dice random{5};
    std::size_t quick_appends = 0;
    for (std::int64_t count = 0; count < 5000; ++count) {
        const entry value{random.word() >> random.below(64), count * random.below(3), count,
                          random.one_in(50) ? 7U : 0U};
        const append_mode mode = quick.queue.state().full() ? append_mode::evict : append_mode::add;
        const bool is_quick = quick.edit().takes_word(value.status);
        quick.state.log().reserve(0);
        is_quick ? quick.edit().append_word(value) : quick.edit().append(value, mode, false);
        quick.state.end_change();
        quick_appends += is_quick ? 1 : 0;
        general.edit().append(value, mode, false);
    }
    CHECK(quick_appends > 4000);
    CHECK(quick.state.totals().dropped == general.state.totals().dropped);
    CHECK(quick.journal_bytes() == general.journal_bytes());
    CHECK(quick.batch_after([] {}) == general.batch_after([] {}));
}

TEST_CASE("the quick push of a payload leaves the same records as the general one") {
    std::array<std::map<std::string, std::string>, 2> records;
    for (const bool quick : {true, false}) {
        rig<> store{{.on = medium::memory}};
        auto queue = store->data_queue<std::string>(1, {200});
        dice random{7};
        for (int step = 0; step < 2000; ++step) {
            // Diagnostics lead to the general one, which drops them.
            queue.push({std::string(random.below(300), 'x'), 0, step, step, quick ? "" : "why"});
            if (random.one_in(100)) random.one_in(2) ? queue.mark_gap() : void(queue.pop(50));
        }
        store.close();
        store.storage().scan(
            "b", "k", [&](auto key, auto value) { return records.at(quick ? 1 : 0).emplace(key, value).second; });
    }
    CHECK(records[0].size() > 3);
    CHECK((records[0] == records[1]));
}

TEST_CASE("the quick pushes of numbers, alone and together, leave the same records as the general one") {
    enum class way : std::uint8_t { general, alone, together };
    const auto records_after = [](way how) {
        rig<> store{{.on = medium::memory}};
        auto queue = store->data_queue<int>(1, {700});
        dice random{8};
        constexpr std::array statuses{duraq::status::good, duraq::status::good, duraq::status::semantics_changed,
                                      duraq::status::bad_waiting_for_initial_data};
        duraq::ticks time = 0;
        duraq::status_code status = 0;
        for (int step = 0; step < 150; ++step) {
            std::vector<duraq::data_value<int>> values(random.below(120));
            for (auto& value : values) {
                if (random.one_in(status == 0 ? 60 : 3)) status = statuses.at(random.below(4));
                time += random.below(3);
                // Diagnostics lead to the general one, which drops them.
                value = {static_cast<int>(random.word() >> random.below(64)), status, time * random.below(2), time,
                         how == way::general ? "why" : ""};
                if (how != way::together) queue.push(value);
            }
            if (how == way::together) queue.push_all(values);
            if (random.one_in(8)) queue.mark_gap();
            if (random.one_in(8)) queue.overwrite_newest({step, 0, time, time});
            if (random.one_in(8)) queue.pop(random.below(900));
            if (random.one_in(10))
                queue.resize({700, static_cast<duraq::discard>(random.below(2)), false, random.one_in(4) ? 2 : 0});
        }
        const std::uint64_t pushed = store->statistics().values_pushed;
        store.close();
        std::map<std::string, std::string> records;
        store.storage().scan("b", "k", [&](auto key, auto value) { return records.emplace(key, value).second; });
        return std::pair{pushed, records};
    };
    const auto expected = records_after(way::general);
    CHECK(expected.second.size() > 3);
    CHECK((records_after(way::alone) == expected));
    CHECK((records_after(way::together) == expected));
}

TEST_CASE("appends that are undone by their mark leave no trace, whatever else their group did") {
    on_every_setup<rig<>>([](rig<>& store) {
        // Only the first queue sees the groups.
        std::array queues{store->data_queue<int>(1, {20}), store->data_queue<int>(2, {20})};
        dice random{9};
        const auto next_value = [&] {
            return duraq::data_value<int>{static_cast<int>(random.word() >> random.below(64)),
                                          random.one_in(9) ? 7U : 0U, random.below(1000), random.below(1000)};
        };
        const std::function<void()> changes = [&] {
            for (std::uint32_t left = random.below(30); left > 0; --left) {
                const std::uint32_t choice = random.below(60);
                if (choice == 0) queues[0].pop();
                if (choice == 1) queues[0].overwrite_newest(next_value());
                if (choice == 2) store->atomically(changes);
                if (choice == 3) queues[0].push_all({next_value(), next_value(), next_value()});
                if (choice == 4) queues[0].mark_gap();
                if (choice > 50) std::ignore = queues[0].peek_oldest();
                queues[0].push(next_value());
            }
        };
        for (int step = 0; step < 600; ++step) {
            CHECK_THROWS_AS(store->atomically([&] {
                changes();
                throw std::range_error{"undo"};
            }),
                            std::range_error);
            for (std::uint32_t left = random.below(25); left > 0; --left) {
                const auto value = next_value();
                const bool overwrites = random.one_in(6);
                for (auto& queue : queues) overwrites ? queue.overwrite_newest(value) : queue.push(value);
            }
            const std::size_t count = random.below(25);
            REQUIRE(queues[0].last_pushed() == queues[1].last_pushed());
            REQUIRE(queues[0].pop(count) == queues[1].pop(count));
            REQUIRE(queues[0].counters() == queues[1].counters());
        }
    });
}

TEST_CASE("a peek at appends that are undone does not spoil a later read") {
    rig<> store;
    auto queue = store->data_queue<int>(1, {2});
    queue.push({.value = 1});
    CHECK_THROWS(store->atomically([&] {
        push_range(queue, 2, 4);
        CHECK(notation(queue.peek_oldest()) == "3*");
        throw std::runtime_error{"undo"};
    }));
    for (const int value : {1'000'000, 2'000'000, 3'000'000}) queue.push({.value = value});
    CHECK(notation(queue.pop()) == "2000000*");
}

TEST_CASE("pushes go on after the queues that were pushed last have been erased") {
    rig<> store{{.on = medium::memory}};
    std::vector<duraq::data_queue<int>> queues;
    constexpr std::uint32_t queue_count = duraq::detail::prefetcher::least_queues + 16;
    queues.reserve(queue_count);
    for (std::uint32_t id = 0; id < queue_count; ++id) queues.push_back(store->data_queue<int>(id));
    for (int round = 1; round <= 3; ++round) {
        for (auto& queue : queues) queue.push({.value = round});
        for (int count = 0; count < 4; ++count) {
            queues.back().erase();
            queues.pop_back();
        }
        store->commit();
    }
    for (auto& queue : queues) REQUIRE(notation(queue.pop(5)) == "1 2 3");
}

TEST_CASE("the quick pop gives the same as the general one") {
    on_every_setup<rig<>>([](rig<>& store) {
        std::array queues{store->data_queue<int>(1, {500}), store->data_queue<int>(2, {500})};
        dice random{6};
        for (int step = 1; step < 3000; ++step) {
            const std::uint32_t choice = random.below(step / 1000 == 1 ? 150 : 400);
            for (auto& queue : queues) {
                if (choice == 100) queue.mark_gap();
                if (choice == 101) queue.resize({500, duraq::discard::oldest, !queue.options().keep_diagnostics});
                if (choice > 102)
                    queue.push({step, choice == 103 ? duraq::status::semantics_changed : 0, step, 1, "why"});
            }
            if (choice == 102) store->commit();
            if (choice >= 100) continue;
            const auto quick = queues[0].pop();
            REQUIRE((quick ? std::vector{*quick} : std::vector<duraq::data_value<int>>{}) == queues[1].pop(1));
        }
        CHECK(queues[0].counters() == queues[1].counters());
    });
}

TEST_CASE("a commit's snapshots show a queue as it was planned, whatever changes before they are taken") {
    using namespace duraq::detail;
    bare_state quiet;
    bare_state busy;
    for (bare_state* one : {&quiet, &busy}) {
        // Enough for snapshots to replace the segment.
        for (std::uint64_t word = 0; word < 5000; ++word)
            one->edit().append({word}, one->queue.state().full() ? append_mode::evict : append_mode::add, false);
    }
    const auto change = [&] {
        CHECK(busy.queue.owes_snapshot);
        CHECK_FALSE(busy.edit().takes_word(0));
        busy.edit().clear();
    };
    CHECK(busy.batch_after(change) == quiet.batch_after([] {}));
}

TEST_CASE("the newest values of a long queue are there for every reader, and for every way of stopping") {
    rig<> store;
    for (int count = 15; count < 200; count += 7) {
        CAPTURE(count);
        {
            auto queue = store->data_queue<int>(1);
            push_range(queue, 1, count);
            CHECK(notation(queue.peek_newest()) == std::to_string(count));
            push_range(queue, count + 1, count + 2);
            queue.overwrite_newest({.value = count + 2});
            push_range(queue, count + 3, count + 4);
        }
        count % 2 == 0 ? store.kill_and_reopen() : store.reopen();
        auto queue = store->data_queue<int>(1);
        push_range(queue, count + 5, count + 6);
        int next = 1;
        while (const auto one = queue.pop()) REQUIRE(one->value == next++);
        CHECK(next == count + 7);
    }
}

TEST_CASE("a pop that is undone does not spoil a later overwrite") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    queue.push({.value = 1});
    const auto undone = [&](const std::function<void()>& pop) {
        CHECK_THROWS(store->atomically([&] {
            pop();
            throw std::runtime_error{"undo"};
        }));
    };
    SUBCASE("of one") {
        undone([&] { queue.pop(); });
    }
    SUBCASE("of many") {
        undone([&] { queue.pop(5); });
    }
    queue.overwrite_newest({.value = 1'000'000});
    queue.push({.value = 1'000'001});
    queue.skip(1);
    CHECK(notation(queue.pop()) == "1000001*");
}

TEST_CASE("queues that are filled in step seal their blocks at an even rate") {
    rig<> store{{.on = medium::memory, .tiny = true}};
    store.options.memory_budget_bytes = std::size_t{128} << 20U;
    store.reopen();
    std::vector<duraq::data_queue<int>> queues;
    queues.reserve(4096);
    for (std::uint32_t id = 0; id < 4096; ++id) queues.push_back(store->data_queue<int>(id));
    std::vector<std::uint64_t> written;
    dice random{5};
    // A block takes about a dozen of these values, which do not pack.
    for (int round = 1; round <= 48; ++round) {
        for (auto& queue : queues) queue.push({.value = static_cast<int>(random.word())});
        const std::uint64_t before = store.spy.bytes_written;
        if (round % 3 == 0) store->commit();
        if (round % 3 == 0 && round > 24) written.push_back(store.spy.bytes_written - before);
    }
    CHECK(std::ranges::max(written) < 2 * std::ranges::min(written));
}

TEST_CASE("the store's lock excludes, also when waiters sleep") {
    duraq::detail::brief_mutex lock;
    std::uint64_t count = 0;
    const auto work = [&] {
        for (int round = 1; round <= 20'000; ++round) {
            const std::lock_guard guard{lock};
            const std::uint64_t before = count;
            if (round % 1000 == 0) std::this_thread::sleep_for(200us);
            count = before + 1;
        }
    };
    {
        const std::array<std::jthread, 4> threads{std::jthread{work}, std::jthread{work}, std::jthread{work},
                                                  std::jthread{work}};
    }
    CHECK(count == 80'000);
}

TEST_SUITE_END();
