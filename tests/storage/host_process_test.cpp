// A store among its host's descriptors, users and disks.

#include "support/child.hpp"
#include "support/rig.hpp"

#include <duraq/maintenance.hpp>

#include <grp.h>

using namespace testing;

namespace {

/// Pushes 1 to 100 to queue 1, and is killed.
void push_and_die(const std::string& path,
                  const duraq::store_options& options = {.commits = duraq::commit_mode::manual}) {
    child writer{[&] {
        duraq::store store{path, options};
        auto queue = store.event_queue<int>(1);
        push_range(queue, 1, 100);
        if (options.commits == duraq::commit_mode::background)
            store.commit(), push_range(queue, 101, 30'000), store.sync();
        return std::raise(SIGKILL);
    }};
    REQUIRE(writer.wait() == -SIGKILL);
}

bool ends_in_a_gap(const std::string& path) {
    duraq::store store{path, {.log = nullptr}};
    return notation(store.event_queue<int>(1).peek_newest()) == "OVF";
}

} // namespace

TEST_SUITE_BEGIN("host_process");

TEST_CASE("no file of a store becomes a standard stream") {
    const scratch place;
    child host{[&] {
        const auto close_streams = [] { close(0), close(1), close(2); };
        const auto writes_somewhere = [] {
            return write(0, "oops", 4) > 0 || write(1, "oops", 4) > 0 || write(2, "oops", 4) > 0;
        };
        close_streams();
        {
            duraq::store store{place / "store"};
            auto queue = store.event_queue<int>(1);
            push_range(queue, 1, 3);
            if (writes_somewhere()) return 50;
            close_streams();
            queue.push_all(std::vector<int>(30'000));
            store.sync();
            if (writes_somewhere()) return 51;
        }
        close_streams();
        const duraq::store_reader reader{place / "store"};
        return writes_somewhere() ? 52 : 0;
    }};
    CHECK(host.wait() == 0);
    CHECK(duraq::verify_store(place / "store").empty());
}

TEST_CASE("the store's thread does not take a signal that the host waits for") {
    const scratch place;
    child host{[&] {
        const duraq::store store{place.root()};
        sigset_t awaited{};
        sigaddset(&awaited, SIGUSR1);
        pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
        kill(getpid(), SIGUSR1);
        return sigwaitinfo(&awaited, nullptr) == SIGUSR1 ? 0 : 50;
    }};
    CHECK(host.wait() == 0);
}

TEST_CASE("file_permissions lets the group read, also what was there before") {
    const scratch place;
    const std::string path = place / "store";
    check_error(duraq::errc::invalid_argument, {"file_permissions", "0640"},
                [&] { const duraq::store store{path, {.file_permissions = 640}}; });
    const auto as_group_member = [&] {
        // Another user needs root. Without that, the modes below are the test.
        child reader{[&] {
            const gid_t group = getegid();
            if (geteuid() == 0 && (setgroups(1, &group) != 0 || setuid(65534) != 0)) return 98;
            return duraq::store_reader{path}.queues().at(0).info.size >= 100 && duraq::verify_store(path).empty() ? 0
                                                                                                                  : 97;
        }};
        return reader.wait();
    };
    fs::permissions(place.root(), fs::perms{0755});
    push_and_die(path);
    CHECK(as_group_member() == (geteuid() == 0 ? static_cast<int>(duraq::errc::bad_path) : 0));
    push_and_die(path, {.commit_interval = std::chrono::hours{1}, .file_permissions = 0640});
    CHECK(as_group_member() == 0);
    CHECK(fs::status(path).permissions() == fs::perms{0750});
    for (const auto& file : fs::directory_iterator{path})
        CHECK(file.status().permissions() == fs::perms{file.path().filename() == "lock.mdb" ? 0660U : 0640U});
}

TEST_CASE("side files that are deleted after a kill leave a mark, even if nothing was committed since a clean close") {
    const scratch place;
    std::ignore = duraq::store{place.root()}.event_queue<int>(1);
    push_and_die(place.root());
    for (const char* name : {"side.0", "side.1"}) fs::remove(place / name);
    CHECK_FALSE(duraq::verify_store(place.root()).empty());
    CHECK(ends_in_a_gap(place.root()));
}

TEST_SUITE_END();
