// Bits that flip in a store's files while it runs.

#include "support/rig.hpp"
#include "support/scenario.hpp"
#include "support/soak.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;

namespace bit_flips {
namespace {

/// In place, so that the store's mapping shows it.
void flip(const std::string& path, std::size_t offset, unsigned bit) {
    std::fstream file{path, std::ios::in | std::ios::out | std::ios::binary};
    const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
    file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(static_cast<unsigned>(byte) ^ (1U << bit)));
}

void flip_in_side_file(const std::string& store, dice& luck) {
    const std::string path = store + (luck.one_in(2) ? "/side.0" : "/side.1");
    const std::size_t used = read_file(path).find_last_not_of('\0') + 1;
    // Short segments use only the start of a file.
    const std::size_t reach = std::array<std::size_t, 3>{64, 1000, SIZE_MAX}.at(luck.below(3));
    flip(path, luck.below(std::clamp<std::size_t>(used, 1, reach)), luck.below(8));
}

/// In a value, and not in LMDB's own headers and lists, which are checked only before their first use.
void flip_in_record(const std::string& store, duraq::detail::engine& running, dice& luck) {
    std::vector<std::string> values;
    running.storage().scan_unchecked("b", "s", [&](auto, std::string_view value) {
        values.emplace_back(value);
        return true;
    });
    const std::string& value = values.at(luck.below(values.size()));
    const std::string file = read_file(store + "/data.mdb");
    const std::size_t place = luck.below(value.size());
    for (std::size_t at = file.find(value); at != std::string::npos; at = file.find(value, at + 1))
        flip(store + "/data.mdb", at + place, 3);
}

/// A store at work. Its history has the state after each step.
struct site {
    explicit site(std::uint64_t seed)
        : luck{seed}, run{~seed},
          store{{.commits = seed % 2 == 0 ? duraq::commit_mode::manual : duraq::commit_mode::every_change}} {
        run.attach(*store);
    }

    void work(const std::function<void()>& harm) {
        for (std::uint32_t steps = 40 + luck.below(100); steps > 0; --steps) {
            run.step();
            history.push_back(run.state());
            if (luck.one_in(8)) harm();
            if (luck.one_in(6)) store->sync();
            if (luck.one_in(8)) store->commit();
        }
        run.detach();
    }

    [[nodiscard]] bool holds(models state) {
        const auto mark = [](auto& model) { model ? model->mark_gap() : void(); };
        if (store->statistics().opened_after_possible_loss) {
            std::ranges::for_each(state.data, mark);
            std::ranges::for_each(state.events, mark);
        }
        run.rewind(state);
        run.attach(*store);
        const bool agrees = run.agrees();
        run.detach();
        return agrees;
    }

    dice luck;
    scenario<rig<>::store_type> run;
    rig<> store;
    std::vector<models> history{{}};
};

} // namespace

TEST_SUITE_BEGIN("bit_flips");

TEST_CASE("a value that changes in the side file is stored as it was pushed") {
    rig<> store{{.commits = duraq::commit_mode::background}};
    store.options.commit_interval = std::chrono::hours{24};
    store.reopen();
    const auto text = [](std::uint32_t number) { return fmt::format("value {:04}", number); };
    const auto push = [&](std::uint32_t first, std::uint32_t end) {
        for (std::uint32_t next = first; next < end; ++next)
            store->event_queue<std::string>(next % 300).push(text(next));
    };
    const auto harm = [&] {
        const std::string path = store.path() + "/side.1";
        flip(path, read_file(path).find(text(700)), 0);
    };
    push(0, 500);
    SUBCASE("after a sync") {
        push(500, 1000);
        store->sync();
        harm();
    }
    SUBCASE("inside a group") {
        store->atomically([&] {
            push(500, 1000);
            harm();
        });
    }
    store.reopen();
    CHECK(store.log.has("written anew"));
    CHECK_FALSE(store->statistics().opened_after_possible_loss);
    for (std::uint32_t next = 0; next < 1000; ++next)
        REQUIRE(notation(store->event_queue<std::string>(next % 300).pop()) == "e" + text(next));
}

TEST_CASE("flips in the side files lose nothing by a close, and nothing unmarked by a kill") {
    std::uint32_t repairs = 0;
    for (std::uint64_t seed = 0; seed < cases(24, 2000); ++seed) {
        CAPTURE(seed);
        site at{seed};
        at.work([&] { flip_in_side_file(at.store.path(), at.luck); });
        const bool is_killed = seed % 4 >= 2;
        is_killed ? at.store.kill_and_reopen() : at.store.reopen();
        repairs += at.store.log.has("written anew") ? 1 : 0;
        if (!at.store->statistics().opened_after_possible_loss) {
            REQUIRE(at.holds(at.history.back()));
        } else {
            REQUIRE(is_killed);
            REQUIRE(
                std::any_of(at.history.rbegin(), at.history.rend(), [&](const models& one) { return at.holds(one); }));
        }
        at.store.close();
        CHECK(duraq::verify_store(at.store.path()).empty());
    }
    CHECK(repairs != 0);
}

TEST_CASE("flips in the stored records give the true values or an error that names damage") {
    std::uint32_t refusals = 0;
    for (std::uint64_t seed = 0; seed < cases(24, 2000); ++seed) {
        CAPTURE(seed);
        dice luck{seed};
        rig<> store;
        std::array<std::uint32_t, 3> pushed{};
        std::array<std::uint32_t, 3> popped{};
        const auto text = [](std::uint32_t number) { return std::to_string(number).append(number * 37 % 300, '.'); };
        const auto pop = [&](std::uint32_t id, std::size_t count) {
            for (const auto& event : store->event_queue<std::string>(id).pop(count))
                REQUIRE(notation(event) == "e" + text(popped.at(id)++));
        };
        try {
            for (int step = 0; step < 60; ++step) {
                const std::uint32_t id = luck.below(3);
                for (std::uint32_t left = luck.below(40); left > 0; --left)
                    store->event_queue<std::string>(id).push(text(pushed.at(id)++));
                pop(id, luck.below(25));
                if (luck.one_in(4)) store->commit();
                if (luck.one_in(20))
                    flip_in_record(store.path(), *duraq::detail::store_access::engine_of(*store), luck);
            }
            store.reopen();
            for (std::uint32_t id = 0; id < 3; ++id) {
                // A pop ends before a damaged block, and the next one throws.
                pop(id, duraq::max_capacity);
                pop(id, duraq::max_capacity);
                REQUIRE(popped.at(id) == pushed.at(id));
            }
        } catch (const duraq::error& failure) {
            REQUIRE_MESSAGE(failure.code() == duraq::errc::damaged, failure.what());
            ++refusals;
        }
    }
    CHECK(refusals != 0);
}

TEST_SUITE_END();

} // namespace bit_flips
