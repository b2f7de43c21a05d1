#include "../support/child.hpp"
#include "../support/scenario.hpp"
#include "../support/soak.hpp"
#include "counting.hpp"

#include <duraq/conformance.hpp>

using namespace testing;
using duraq::errc;
using duraq::mirror_state;

TEST_SUITE_BEGIN("mirror");

TEST_CASE("the mirror conforms") {
    const redis_server server{{}};
    CHECK(duraq::conformance::check_storage([&](const std::string& place) {
        static probe unused;
        return mirror{{duraq::lmdb_storage{place}, unused, false},
                      {quiet_redis(server.url(store_name_for(place))), {}}};
    }));
}

TEST_CASE("it ships changes and not queues, also after a restart") {
    const redis_server server;
    machine active{server.url()};
    {
        auto store = active.open();
        counting{store}.push_through(300, 1000);
        await_mirror(store);
        CHECK(status_of(store).shipped_bytes > 900'000);
    }
    auto store = active.open();
    store.event_queue<std::string>(0).push("301");
    await_mirror(store);
    CHECK(status_of(store).shipped_bytes < 10'000);
    CHECK(status_of(store).lag.count() == 0);
    CHECK(fmt::format("{}", store.statistics()).find("mirror: state=following epoch=1") != std::string::npos);
    CHECK(active.log.text() == "");
}

TEST_CASE("when the active is killed and its directory deleted, the standby has all that the mirror had confirmed") {
    const redis_server server;
    for (std::uint32_t seed = 0; seed < cases(6, 300); ++seed) {
        CAPTURE(seed);
        machine active{server.url(std::to_string(seed))};
        active.options.sync_waits = seed % 2 == 0;
        const shared<std::atomic<std::uint32_t>> confirmed;
        child process{[&]() -> int {
            auto store = active.open();
            std::map<std::uint64_t, std::uint32_t> pushed_at;
            for (counting queues{store};;) {
                queues.push_through(queues.pushed() + 20, 50);
                if (active.options.sync_waits) {
                    store.sync();
                    *confirmed = queues.pushed();
                    continue;
                }
                store.commit();
                const duraq::mirror_status now = status_of(store);
                pushed_at[now.position] = queues.pushed();
                if (pushed_at.contains(now.confirmed_position)) *confirmed = pushed_at.at(now.confirmed_position);
            }
        }};
        REQUIRE(eventually([&] { return *confirmed > 0; }));
        std::this_thread::sleep_for(std::chrono::microseconds{dice{seed}.below(60'000)});
        REQUIRE(process.kill() == -SIGKILL);
        fs::remove_all(active.path());

        machine standby{active.url, true};
        auto store = standby.open();
        counting queues{store};
        const std::uint32_t newest = queues.newest_before_gap();
        CHECK(newest >= *confirmed);
        CHECK(queues.size() >= newest);
    }
}

TEST_CASE("the shared store is stopped, restarted and wiped under load, and ends equal to the local one") {
    for (std::uint64_t seed = 0; seed < cases(2, 100); ++seed) {
        CAPTURE(seed);
        redis_server server;
        machine active{server.url()};
        active.options.backlog_budget_bytes = seed % 2 == 0 ? 100'000 : 64'000'000;
        scenario<mirrored_store> run{seed};
        dice weather{~seed};
        {
            auto store = active.open();
            run.attach(store);
            const auto work = [&] {
                for (std::uint32_t left = 20 + weather.below(200); left > 0; --left) {
                    run.step();
                    if (weather.one_in(8)) store.commit();
                }
            };
            for (int round = 0; round < 9; ++round) {
                work();
                if (round % 3 == 0) server.kill();
                if (round % 3 == 1) server.wipe();
                if (round % 3 == 2) server.ask({"FLUSHALL"});
                work();
                server.start();
                if (weather.one_in(2)) await_mirror(store);
            }
            work();
            await_mirror(store);
            REQUIRE(run.agrees());
            run.detach();
            REQUIRE(eventually([&] {
                const record_map copy = records_of(quiet_redis(active.url));
                return std::prev(copy.end())->first == duraq::detail::keys::mirror_copy;
            }));
        }
        CHECK(records_of(quiet_redis(active.url), true) == records_of(duraq::lmdb_storage{active.path()}, true));
        CHECK(active.log.has("will try again"));
        CHECK(active.log.has("has caught up"));
    }
}

TEST_CASE("an active starts and works in bounded memory while the shared store is down, and reports its lag") {
    redis_server server;
    server.kill();
    machine active{server.url()};
    active.options.backlog_budget_bytes = 200'000;
    auto store = active.open();
    counting queues{store};
    for (std::uint32_t last = 10; last <= 500; last += 10) {
        queues.push_through(last, 1000);
        store.commit();
        store.sync();
        REQUIRE(status_of(store).backlog_bytes <= 200'000);
    }
    const duraq::mirror_status behind = status_of(store);
    CHECK(behind.state == mirror_state::disconnected);
    CHECK(behind.position > 50);
    CHECK(behind.confirmed_position == 0);
    CHECK(behind.lag.count() > 0);
    CHECK(behind.last_error.find(server.address()) != std::string::npos);

    server.start();
    await_mirror(store);
    server.wipe();
    server.start();
    // Even an idle mirror notices.
    REQUIRE(eventually([&] { return status_of(store).shipped_bytes > 3'000'000; }));
    await_state(store, mirror_state::following);
    CHECK(newest_after_promotion(active.url) == 500);
}

TEST_CASE("the copy can be promoted after every batch of a catch-up, while the local store goes on changing") {
    redis_server server;
    const redis_server images{{}};
    machine active{server.url()};
    active.options.backlog_budget_bytes = 500'000;
    std::atomic<counting*> watched = nullptr;
    std::atomic<int> batches = 0;
    std::function<void()> commit;
    active.after_batch = [&] {
        counting* queues = watched;
        if (queues == nullptr) return;
        for (const char* part : {"state", "records", "order"}) {
            const auto dump = server.ask({"DUMP", fmt::format("duraq:{{plant}}:{}", part)});
            images.ask({"RESTORE", fmt::format("duraq:{{{}}}:{}", batches.load(), part), "0", dump.text()});
        }
        if (++batches <= 8) queues->push_through(queues->pushed() + 10, 4000), commit();
    };
    {
        auto store = active.open();
        commit = [&] { store.commit(); };
        counting queues{store, 250};
        queues.push_through(250, 4000);
        await_mirror(store);
        server.kill();
        for (std::uint32_t last = 275; last <= 450; last += 25) queues.push_through(last, 4000), store.commit();
        watched = &queues;
        server.start();
        REQUIRE(eventually([&] { return batches > 9; }));
        await_mirror(store);
        watched = nullptr;
    }
    std::vector<std::uint32_t> newest;
    newest.reserve(static_cast<std::size_t>(batches));
    for (int image = 0; image < batches; ++image)
        newest.push_back(newest_after_promotion(images.url(std::to_string(image))));
    CHECK(std::ranges::is_sorted(newest));
    CHECK(std::ranges::count(newest, 250) > 3);
    CHECK(newest.back() > 450);
    CHECK(newest_after_promotion(active.url) == 530);
}

TEST_CASE("a first copy that is unfinished cannot be promoted") {
    redis_server server;
    server.kill();
    machine active{server.url()};
    std::atomic<int> refusals = 0;
    active.after_batch = [&] {
        if (refusals > 0) return;
        try {
            std::ignore = machine{active.url, true}.storage();
        } catch (const duraq::error& failure) {
            refusals += failure.code() == errc::damaged ? 1 : 0;
        }
    };
    auto store = active.open();
    counting{store}.push_through(5);
    store.commit();
    server.start();
    await_mirror(store);
    CHECK(refusals == 1);
}

TEST_CASE("with sync_waits nothing is synced until the mirror has it, and pushes go on") {
    redis_server server;
    machine active{server.url()};
    active.options.sync_waits = true;
    active.options.timeout = std::chrono::milliseconds{50};
    auto store = active.open();
    counting queues{store};
    await_mirror(store);
    server.pause();
    queues.push_through(5);
    check_error(errc::not_synced, {"has not confirmed"}, [&] { store.sync(); });
    queues.push_through(10);
    store.commit();
    CHECK_FALSE(store.is_synced(store.last_change()));
    server.resume();
    CHECK(eventually([&] { return store.is_synced(store.last_change()); }));
    CHECK(newest_after_promotion(active.url) == 10);
}

namespace {

/// A user's decorator, which may have forgotten confirmations().
template <bool Forwards>
struct decorator {
    static constexpr bool durable = true;

    [[nodiscard]] std::string name() const { return inner.name(); }
    [[nodiscard]] std::string directory() const { return inner.directory(); }
    [[nodiscard]] std::optional<std::string> get(std::string_view key) const { return inner.get(key); }
    void scan(std::string_view from, std::string_view to, const duraq::scan_visitor& each) const {
        inner.scan(from, to, each);
    }
    void apply(std::span<const duraq::storage_write> writes) { inner.apply(writes); }
    [[nodiscard]] auto confirmations() const
        requires Forwards
    {
        return inner.confirmations();
    }

    mirror inner;
};

} // namespace

TEST_CASE("a decorator that hides the mirror's confirmations is refused at open, and changes nothing") {
    const redis_server server;
    machine active{server.url()};
    using hiding = decorator<false>;
    const auto open = [&] { const duraq::basic_store<duraq::policies<hiding>> store{hiding{active.storage()}}; };
    check_error(errc::not_supported, {"add the member", "confirmations()"}, open);
    active.open().data_queue<int>(1).push({.value = 1});
    check_error(errc::not_supported, {"add the member", "confirmations()"}, open);
    const std::array batch{duraq::storage_write{.key = "key", .value = "value"}};
    check_error(errc::not_supported, {"confirmations()"}, [&] { active.storage().apply(batch); });
    CHECK(notation(active.open().data_queue<int>(1).pop(5)) == "1");
}

TEST_CASE("a decorator does not make sync() succeed while the shared storage is down") {
    using Storage = decorator<true>;
    redis_server server;
    machine active{server.url()};
    active.options.sync_waits = true;
    active.open().close();
    active.options.timeout = std::chrono::milliseconds{50};
    // In this mode a sync could go to the side files alone.
    duraq::basic_store<duraq::policies<Storage>> store{Storage{active.storage()},
                                                       {.commit_interval = std::chrono::hours{1}, .log = nullptr}};
    const auto syncs = [&] { return duraq::detail::attempt([&] { store.sync(); }); };
    auto queue = store.data_queue<int>(1);
    REQUIRE(eventually(syncs));
    server.pause();
    queue.push({.value = 1});
    check_error(errc::not_synced, {"has not confirmed"}, [&] { store.sync(); });
    CHECK_FALSE(store.is_synced(store.last_change()));
    server.resume();
    CHECK(eventually(syncs));
    CHECK(store.is_synced(store.last_change()));
}

TEST_CASE("local batches that fail, before or after they are applied, reach the copy as they reach the disk") {
    const redis_server server;
    machine active{server.url()};
    {
        auto store = active.open();
        counting queues{store};
        dice weather{3};
        for (std::uint32_t last = 5; last <= 200; last += 5) {
            active.spy.fail_writes = weather.one_in(3);
            active.spy.fail_after_writing = weather.one_in(3);
            queues.push_through(last, 500);
            duraq::detail::attempt([&] { store.commit(); });
        }
        active.spy.fail_writes = active.spy.fail_after_writing = false;
        await_mirror(store);
    }
    CHECK(newest_after_promotion(active.url) == 200);
}

TEST_SUITE_END();
