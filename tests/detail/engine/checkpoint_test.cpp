// When changes go to the storage, and not only to the log.

#include "support/rig.hpp"

#include <atomic>
#include <set>

using namespace testing;

namespace checkpoint {
namespace {

using duraq::checkpoint_reason;

/// Such as "hourly=1 requested=2".
std::string checkpoints_of(rig<>& store) {
    std::string text;
    const duraq::store_statistics figures = store->statistics();
    for (std::size_t index = 0; index < figures.checkpoints.size(); ++index) {
        if (const std::uint64_t count = figures.checkpoints.at(index); count != 0)
            text += fmt::format("{}{}={}", text.empty() ? "" : " ", to_string(static_cast<checkpoint_reason>(index)),
                                count);
    }
    return text;
}

void push_bytes(rig<>& store, std::size_t bytes) {
    auto queue = store->event_queue<std::string>(1);
    for (std::size_t done = 0; done < bytes; done += 1000) queue.push(std::string(1000, 'x'));
}

} // namespace

TEST_SUITE_BEGIN("checkpoint");

TEST_CASE("each rule of the table holds by itself, and not just short of its limit") {
    using namespace duraq::detail;
    using enum checkpoint_reason;
    constexpr auto urgent = checkpoint_kind::urgent;
    constexpr auto upkeep = checkpoint_kind::upkeep;
    struct row {
        checkpoint_reason reason;
        checkpoint_kind kind;
        checkpoint_facts due;
        checkpoint_facts not_due{};
    };
    const std::vector<row> rows{
        {no_log, urgent, {.has_log = false}},
        {confirmation, urgent, {.waits_for_confirmation = true}},
        {log_in_doubt, urgent, {.log_in_doubt = true}},
        {first_change, urgent, {.stored_as_closed = true}},
        {restore, urgent, {.restore_waits = true}},
        {retry, urgent, {.last_failed = true}},
        {tight_space, urgent, {.space_is_tight = true}},
        {bulk, urgent, {.new_bytes = 2U << 20U}, {.new_bytes = 3U << 20U, .snapshot_bytes = 2U << 20U}},
        {mirror, upkeep, {.confirms_later = true}},
        {low_disk, upkeep, {.disk_is_low = true}},
        {log_size, upkeep, {.log_bytes = 50, .log_limit = 100}, {.log_bytes = 49, .log_limit = 100}},
        {consumed, upkeep, {.consumed_bytes = 50, .log_limit = 100}, {.consumed_bytes = 49, .log_limit = 100}},
        {hourly, upkeep, {.since_checkpoint = std::chrono::hours{1}}, {.since_checkpoint = std::chrono::minutes{59}}},
    };
    std::set<std::string_view> names{to_string(requested), to_string(closing)};
    for (const row& one : rows) {
        CAPTURE(to_string(one.reason));
        names.insert(to_string(one.reason));
        CHECK(checkpoint_due(one.due) == one.reason);
        CHECK(checkpoint_due(one.due, one.kind) == one.reason);
        CHECK_FALSE(checkpoint_due(one.due, one.kind == urgent ? upkeep : urgent));
        CHECK_FALSE(checkpoint_due(one.not_due));
    }
    CHECK(rows.size() == checkpoint_rules.size());
    CHECK(names.size() == duraq::checkpoint_reason_count);
}

TEST_CASE("the statistics count each checkpoint under its reason") {
    rig<> store;
    push_bytes(store, 1000);
    store->sync();
    CHECK(checkpoints_of(store).empty());
    store->commit();
    CHECK_MESSAGE(store->commit(), "one that has nothing to write does not count");
    CHECK(checkpoints_of(store) == "requested=1");

    push_bytes(store, 3U << 20U);
    store->sync();
    CHECK(checkpoints_of(store) == "bulk=1 requested=1");
    for (int step = 0; step < 5; ++step) {
        push_bytes(store, 1U << 20U);
        store->sync();
    }
    CHECK(checkpoints_of(store) == "bulk=1 log_size=1 requested=1");
    store->event_queue<std::string>(1).skip(7000);
    store->sync();
    CHECK(checkpoints_of(store) == "bulk=1 log_size=1 consumed=1 requested=1");

    store.reopen();
    push_bytes(store, 1000);
    store.spy.fail_writes = true;
    CHECK_FALSE(store->commit());
    store.spy.fail_writes = false;
    CHECK_THROWS(store->sync());
    CHECK(checkpoints_of(store) == "retry=1");

    store.close();
    store.spy.fail_writes = true;
    store.reopen();
    push_bytes(store, 1000);
    store.spy.fail_writes = false;
    store->sync();
    CHECK(checkpoints_of(store) == "first_change=1");

    rig<> in_memory{{.on = medium::memory}};
    push_bytes(in_memory, 1000);
    in_memory->sync();
    CHECK(checkpoints_of(in_memory) == "no_log=1");
}

TEST_CASE("a store that is killed more often than hourly still makes its hourly checkpoint") {
    rig<> store;
    push_bytes(store, 1000);
    store->sync();
    store.kill_and_reopen();
    store->sync();
    CHECK(checkpoints_of(store) == "hourly=1");
    push_bytes(store, 1000);
    store->sync();
    CHECK(checkpoints_of(store) == "hourly=1");
}

TEST_CASE("the background thread looks for a due checkpoint however long the commit interval is") {
    std::atomic<int> syncs = 0;
    std::atomic<int> looks = 0;
    duraq::detail::periodic_thread thread;
    thread.start({std::chrono::hours{24}, [&] { ++syncs; }}, {std::chrono::milliseconds{1}, [&] { ++looks; }});
    CHECK(eventually([&] { return looks >= 3; }));
    CHECK(syncs == 0);
    thread.ask_for_sync();
    CHECK(eventually([&] { return syncs == 1; }));
}

TEST_SUITE_END();

} // namespace checkpoint
