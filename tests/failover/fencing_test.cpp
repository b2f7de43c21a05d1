// Which server may write to the shared storage: promotions, former actives and duplicated directories.

#include "../support/child.hpp"
#include "counting.hpp"

using namespace testing;
using duraq::errc;
using duraq::mirror_state;

TEST_SUITE_BEGIN("fencing");

TEST_CASE("a paused active that resumes after a promotion changes nothing, is told, and cannot start again") {
    redis_server server;
    machine active{server.url()};
    child process{[&] {
        std::atomic<bool> told = false;
        active.options.on_fenced = [&] { told = true; };
        auto store = active.open();
        counting queues{store};
        queues.push_through(10);
        await_mirror(store);
        std::ignore = raise(SIGSTOP);
        queues.push_through(20);
        store.commit();
        if (!eventually([&] { return told.load(); }) || status_of(store).state != mirror_state::fenced) return 0;
        queues.push_through(30);
        store.sync();
        return 0;
    }};
    process.await_pause();

    machine standby{active.url, true};
    {
        auto store = standby.open();
        CHECK(counting{store}.newest_before_gap() == 10);
        await_mirror(store);
        CHECK(status_of(store).epoch == 2);
    }
    const record_map before = records_of(quiet_redis(active.url));
    process.resume();
    CHECK(process.wait() == static_cast<int>(errc::fenced));
    server.kill();
    check_error(errc::fenced, {"taken over"}, [&] { std::ignore = active.open(); });
    server.start();
    active.options.promote = true;
    check_error(errc::in_use, {"move it away"}, [&] { std::ignore = active.open(); });
    CHECK(records_of(quiet_redis(active.url)) == before);

    // The standby starts again as the active, with or without the option.
    for (const bool promotes : {true, false}) {
        standby.options.promote = promotes;
        auto store = standby.open();
        await_mirror(store);
    }
    fs::remove_all(active.path());
    auto store = active.open();
    CHECK(counting{store}.size() >= 10);
}

TEST_CASE("mistakes in a pair's set-up are refused, and leave the copy alone") {
    const redis_server server;
    machine active{server.url()};
    { auto store = active.open(); }
    fs::copy(active.path(), active.directory / "backup");
    {
        auto store = active.open();
        counting{store}.push_through(5);
    }
    const record_map before = records_of(quiet_redis(active.url));

    check_error(errc::in_use, {"holds another store"}, [&] { std::ignore = machine{active.url}.storage(); });
    check_error(errc::not_a_store, {"check its name"},
                [&] { std::ignore = machine{server.url("typo"), true}.storage(); });
    check_error(errc::in_use, {"mirror's copy"}, [&] {
        const duraq::basic_store<duraq::policies<duraq::redis_storage>> store{quiet_redis(active.url)};
    });
    fs::remove_all(active.path());
    fs::rename(active.directory / "backup", active.path());
    check_error(errc::fenced, {"old or duplicated"}, [&] { std::ignore = active.storage(); });
    active.options.numbers_skipped = UINT32_MAX;
    check_error(errc::invalid_argument, {"numbers_skipped"}, [&] { std::ignore = active.storage(); });
    CHECK(records_of(quiet_redis(active.url)) == before);
}

TEST_CASE("a duplicated directory never becomes a second active, even if it has more commits") {
    redis_server server;
    machine active{server.url()};
    machine early{server.url()};
    machine late{server.url()};
    {
        auto store = active.open();
        counting{store}.push_through(3);
    }
    for (const machine* twin : {&early, &late}) fs::copy(active.path(), twin->path());
    server.kill();
    {
        auto store = early.open();
        for (int count = 0; count < 20; ++count) store.event_queue<std::string>(0).push("0"), store.commit();
    }
    server.start();

    auto store = active.open();
    await_mirror(store);
    for (machine* twin : {&early, &late})
        check_error(errc::fenced, {"old or duplicated"}, [&] { std::ignore = twin->open(); });
    for (std::uint32_t id = 0; id < 3; ++id) store.event_queue<std::string>(id).push("4");
    await_mirror(store);
    CHECK(active.log.text().find("must stop") == std::string::npos);
    CHECK(newest_after_promotion(active.url) == 4);
}

TEST_CASE("a promotion keeps a local store that is the latest, also when the copy is gone, and marks the gap") {
    for (const bool wipes : {false, true}) {
        CAPTURE(wipes);
        const redis_server server;
        machine active{server.url()};
        {
            auto store = active.open();
            counting{store}.push_through(3);
        }
        // As a promotion that failed leaves it.
        quiet_redis(active.url).promote();
        check_error(errc::fenced, {"taken over"}, [&] { std::ignore = active.open(); });
        if (wipes) server.ask({"FLUSHALL"});
        active.options.promote = true;
        auto store = active.open();
        CHECK(counting{store}.newest_before_gap() == 3);
        await_mirror(store);
        CHECK(newest_after_promotion(active.url) == 3);
    }
}

TEST_CASE("a damaged copy is named by a promotion, and replaced once it has lost a key") {
    const redis_server server;
    machine active{server.url()};
    {
        auto store = active.open();
        counting{store}.push_through(3);
    }
    server.ask({"HSET", "duraq:{plant}:records", "f", "junk"});
    check_error(errc::damaged, {server.address()}, [&] { std::ignore = machine{active.url, true}.open(); });
    server.ask({"DEL", "duraq:{plant}:state"});
    auto store = active.open();
    await_mirror(store);
    CHECK(newest_after_promotion(active.url) == 3);
}

TEST_SUITE_END();
