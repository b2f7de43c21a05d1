#include "../support/child.hpp"
#include "../support/server.hpp"
#include "../support/soak.hpp"

#include <sched.h>
#include <sys/mount.h>

using namespace testing;
using duraq::errc;

namespace {

constexpr std::uint64_t room_bytes = 6 << 20;

void expect(bool holds, const char* what) {
    if (!holds) throw std::logic_error{what};
}

/// Events that count up, and a reader that accepts a jump only after a marker.
class feed {
public:
    explicit feed(duraq::event_queue<std::string> own) : queue{std::move(own)} {}

    /// False if it was refused.
    bool push(std::size_t bytes) {
        try {
            queue.push(std::to_string(++last_pushed_).append(bytes, '.'));
            return true;
        } catch (const duraq::error& failure) {
            if (failure.code() != errc::no_space) throw;
            return false;
        }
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
        expect(fs::file_size(path + "/data.mdb") <= room_bytes, "the file is over the quota");
        expect(greedy.drain() > 0 && modest.drain() == 0, "the marks are wrong");
        store.sync();
    }
    expect(store.statistics().commit_failures == 0, "a commit failed");
}

/// Takes all that is left of a file system.
void crowd_out(const std::string& directory) {
    std::ofstream file{directory + "/other", std::ios::app};
    while (file.write(std::string(4096, 'x').data(), 4096).flush()) {}
}

/// Runs `test` in a child with a small file system of its own, which needs root or user namespaces.
void on_small_disk(const std::function<void(const std::string&)>& test) {
    constexpr int cannot_mount = 77;
    const scratch directory;
    child user{[&] {
        const auto ids = std::pair{getuid(), getgid()};
        if (unshare(ids.first == 0 ? CLONE_NEWNS : CLONE_NEWNS | CLONE_NEWUSER) != 0) return cannot_mount;
        if (ids.first != 0) {
            write_file("/proc/self/setgroups", "deny");
            write_file("/proc/self/uid_map", fmt::format("0 {} 1", ids.first));
            write_file("/proc/self/gid_map", fmt::format("0 {} 1", ids.second));
        }
        if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) return cannot_mount;
        if (mount("small", directory.root().c_str(), "tmpfs", 0, fmt::format("size={}", room_bytes).c_str()) != 0)
            return cannot_mount;
        try {
            return test(directory.root()), 0;
        } catch (const std::exception& failure) {
            return fmt::print(stderr, "{}\n", failure.what()), 98;
        }
    }};
    const int outcome = user.wait();
    if (outcome == cannot_mount && std::getenv("CI") == nullptr)
        return fmt::print("SKIPPED: this user cannot mount a small file system\n");
    CHECK(outcome == 0);
}

} // namespace

TEST_SUITE_BEGIN("full_disk");

TEST_CASE("at its quota or on a full disk a store discards or refuses, starves no queue, and can be drained and filled "
          "again") {
    for (const auto rule : {duraq::when_full::discard, duraq::when_full::refuse}) {
        CHECK_NOTHROW(fill_and_drain(scratch{}.root(), room_bytes, rule, cases(2, 100)));
        on_small_disk([rule](const std::string& disk) { fill_and_drain(disk + "/store", 0, rule, cases(2, 100)); });
    }
}

TEST_CASE(
    "when another program takes the last of the disk, pushes are refused, and draining and reopening still work") {
    on_small_disk([](const std::string& disk) {
        std::optional<duraq::store> store{std::in_place, disk + "/store", duraq::store_options{.log = nullptr}};
        feed only{store->event_queue<std::string>(1)};
        for (std::uint32_t cycle = 0; cycle < cases(3, 100); ++cycle) {
            for (int count = 0; count < 20'000; ++count) expect(only.push(10), "a push was refused with room to spare");
            crowd_out(disk);
            for (int count = 0; only.push(400); ++count) {
                // The store may still give up old values for new ones.
                if (count == 10'000) break;
            }
            store->sync();
            if (cycle % 2 == 1) {
                store->close();
                crowd_out(disk);
                store.emplace(disk + "/store", duraq::store_options{.log = nullptr});
                only.queue = store->event_queue<std::string>(1);
            }
            expect(only.drain() > 0, "the loss has no marker");
            store->sync();
            expect(only.push(10), "a drained store takes nothing");
            fs::remove(disk + "/other");
            store->sync();
            expect(store->statistics().commit_failures == 0, "a commit failed");
        }
    });
}

TEST_CASE("a subscription on a full disk refuses samples, marks that, and is drained through its messages") {
    on_small_disk([](const std::string& disk) {
        using store_type = duraq::subscription_store<std::string, std::string>;
        store_type store{
            {true},
            disk + "/store",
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
        crowd_out(disk);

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

TEST_CASE("a quota is refused where it cannot work") {
    check_error(errc::invalid_argument, {"quota_bytes"},
                [] { const duraq::store store{scratch{}.root(), {.quota_bytes = 1000}}; });
    check_error(errc::not_supported, {"quota_bytes"}, [] {
        const duraq::basic_store<duraq::policies<duraq::memory_storage>> store{duraq::memory_storage{},
                                                                               {.quota_bytes = room_bytes}};
    });
}

TEST_SUITE_END();
