// When changes go to the storage, and not only to the log.

#include "support/rig.hpp"

#include <atomic>
#include <set>

using namespace testing;

namespace commit {
namespace {

using duraq::commit_reason;

/// Such as "hourly=1 requested=2".
template <class Store>
std::string commits_of(const Store& store) {
    std::string text;
    const duraq::store_statistics figures = store.statistics();
    for (std::size_t index = 0; index < figures.storage_commits.size(); ++index) {
        if (const std::uint64_t count = figures.storage_commits.at(index); count != 0)
            text +=
                fmt::format("{}{}={}", text.empty() ? "" : " ", to_string(static_cast<commit_reason>(index)), count);
    }
    return text;
}

class at_once final : public duraq::storage_confirmations {
public:
    explicit at_once(bool delays) : delays_{delays} {}

    [[nodiscard]] bool delays_sync() const noexcept override { return delays_; }
    void when_confirmed(std::function<void()> done) override { done(); }
    void await_confirmation() override {}

private:
    bool delays_;
};

struct pretending_storage : duraq::lmdb_storage {
    [[nodiscard]] duraq::storage_space reserve(std::uint64_t /*bytes*/) const { return space; }
    [[nodiscard]] std::shared_ptr<duraq::storage_confirmations> confirmations() const { return later; }

    duraq::storage_space space;
    std::shared_ptr<at_once> later;
};

void push_bytes(rig<>& store, std::size_t bytes) {
    auto queue = store->event_queue<std::string>(1);
    for (std::size_t done = 0; done < bytes; done += 1000) queue.push(std::string(1000, 'x'));
}

} // namespace

TEST_SUITE_BEGIN("commit_reasons");

TEST_CASE("each reason has a name of its own") {
    std::set<std::string> names;
    for (std::size_t index = 0; index < duraq::commit_reason_count; ++index)
        names.insert(fmt::format("{}", static_cast<commit_reason>(index)));
    CHECK(names.size() == duraq::commit_reason_count);
    CHECK(to_string(commit_reason::closing) == "closing");
}

TEST_CASE("what a storage says of itself brings a commit, and a caller leaves the upkeep to the thread") {
    struct row {
        std::string reason;
        bool is_upkeep;
        duraq::storage_space space{0, 1U << 30U, 1U << 30U};
        std::optional<bool> delays_sync{};
    };
    const std::vector<row> rows{
        {.reason = "confirmation", .is_upkeep = false, .delays_sync = true},
        {.reason = "remote_copy", .is_upkeep = true, .delays_sync = false},
        {.reason = "tight_space", .is_upkeep = false, .space = {1U << 30U, 0, 1U << 27U}},
        {.reason = "low_disk", .is_upkeep = true, .space = {0, 1U << 30U, 0}},
    };
    for (const row& one : rows) {
        CAPTURE(one.reason);
        const scratch place;
        duraq::basic_store<duraq::policies<pretending_storage>> store{
            pretending_storage{duraq::lmdb_storage{place.root()}, one.space,
                               one.delays_sync ? std::make_shared<at_once>(*one.delays_sync) : nullptr},
            {.commit_interval = std::chrono::hours{24}, .log = nullptr}};
        auto queue = store.event_queue<int>(1);
        store.sync();
        CHECK(commits_of(store) == (one.is_upkeep ? "" : one.reason + "=1"));
        queue.push(1);
        store.request_commit();
        REQUIRE(eventually([&] { return store.is_synced(store.last_change()); }));
        CHECK(commits_of(store) == one.reason + (one.is_upkeep ? "=1" : "=2"));
    }
}

TEST_CASE("the statistics count each commit under its reason") {
    rig<> store;
    push_bytes(store, 1000);
    store->sync();
    CHECK(commits_of(*store).empty());
    store->commit();
    CHECK_MESSAGE(store->commit(), "one that has nothing to write does not count");
    CHECK(commits_of(*store) == "requested=1");

    push_bytes(store, 3U << 20U);
    store->sync();
    CHECK(commits_of(*store) == "bulk=1 requested=1");
    for (int step = 0; step < 5; ++step) {
        push_bytes(store, 1U << 20U);
        store->sync();
    }
    CHECK(commits_of(*store) == "bulk=1 log_size=1 requested=1");
    store->event_queue<std::string>(1).skip(7000);
    store->sync();
    CHECK(commits_of(*store) == "bulk=1 log_size=1 consumed=1 requested=1");

    store.reopen();
    push_bytes(store, 1000);
    store.spy.fail_writes = true;
    CHECK_FALSE(store->commit());
    store.spy.fail_writes = false;
    CHECK_THROWS(store->sync());
    CHECK(commits_of(*store) == "retry=1");

    store.close();
    store.spy.fail_writes = true;
    store.reopen();
    push_bytes(store, 1000);
    store.spy.fail_writes = false;
    store->sync();
    CHECK(commits_of(*store) == "first_change=1");

    rig<> in_memory{{.on = medium::memory}};
    push_bytes(in_memory, 1000);
    in_memory->sync();
    CHECK(commits_of(*in_memory) == "no_log=1");
}

TEST_CASE("a store that is killed more often than hourly still makes its hourly commit") {
    rig<> store;
    push_bytes(store, 1000);
    store->sync();
    store.kill_and_reopen();
    store->sync();
    CHECK(commits_of(*store) == "hourly=1");
    push_bytes(store, 1000);
    store->sync();
    CHECK(commits_of(*store) == "hourly=1");
}

TEST_CASE("the background thread looks for a due commit however long the commit interval is") {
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

} // namespace commit
