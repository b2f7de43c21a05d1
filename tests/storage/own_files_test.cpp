// What operators do to a store's directory: copy, restore, overlay and move it.

#include "support/child.hpp"
#include "support/soak.hpp"

using namespace testing;

namespace own_files {
namespace {

/// Each step pushes its number to three queues, as one change.
class counting_store {
public:
    explicit counting_store(const std::string& path)
        : store{path, {.commits = duraq::commit_mode::manual, .log = nullptr}} {}

    void step() {
        store.atomically([&] {
            for (std::uint32_t id = 0; id < 3; ++id) {
                auto queue = store.event_queue<std::string>(id);
                queue.push(text_of(queue.size() + 1));
            }
        });
    }

    /// It throws for a state that the store was never in.
    [[nodiscard]] std::size_t steps() {
        const std::size_t count = store.event_queue<std::string>(0).size();
        for (std::uint32_t id = 0; id < 3; ++id) {
            std::size_t found = 0;
            for (const auto& event : store.event_queue<std::string>(id).read(duraq::max_capacity)) {
                if (!event.overflow && event.value != text_of(++found)) throw std::logic_error{"a wrong value"};
            }
            if (found != count) throw std::logic_error{"a mixture"};
        }
        return count;
    }

    duraq::store store;

private:
    static std::string text_of(std::size_t number) { return std::to_string(number).append(500, '.'); }
};

/// Such as "3 marked".
std::string state_of(const std::string& path) {
    counting_store found{path};
    return fmt::format("{}{}", found.steps(), found.store.statistics().opened_after_possible_loss ? " marked" : "");
}

void work_and_die(const std::string& path, const std::function<void(counting_store&)>& work) {
    child writer{[&] {
        counting_store running{path};
        work(running);
        return std::raise(SIGKILL);
    }};
    REQUIRE(writer.wait() == -SIGKILL);
}

/// As cp does: into the files that are there.
void overlay(const fs::path& from, const fs::path& to) {
    fs::copy(from, to, fs::copy_options::overwrite_existing | fs::copy_options::recursive);
}

/// As rsync does: into a new file, which then takes the name.
void replace_file(const fs::path& from, const fs::path& to) {
    fs::copy_file(from, to.string() + ".new");
    fs::rename(to.string() + ".new", to);
}

} // namespace

TEST_SUITE_BEGIN("own_files");

TEST_CASE("a copy of a running store is marked, however it is put back") {
    const scratch place;
    const std::string path = place / "store";
    work_and_die(path, [&](counting_store& running) {
        running.step();
        fs::copy(path, place / "backup");
        running.step();
        running.store.sync();
    });
    SUBCASE("after a close") {
        CHECK(state_of(path) == "2");
        overlay(place / "backup", path);
    }
    SUBCASE("by a rename") {
        fs::remove_all(path);
        fs::rename(place / "backup", path);
    }
    SUBCASE("by a copy into an empty place") {
        fs::remove_all(path);
        fs::copy(place / "backup", path);
    }
    SUBCASE("over the files that are there") {
        overlay(place / "backup", path);
    }
    SUBCASE("file by file, but for those that are equal") {
        replace_file(place / "backup/side.1", path + "/side.1");
    }
    CHECK(state_of(path) == "1 marked");
}

TEST_CASE("an older copy that is written into a killed store's files, but not into its seal, is marked") {
    const scratch place;
    const std::string path = place / "store";
    std::function<void(duraq::store&)> make_durable;
    SUBCASE("after a sync") {
        make_durable = [](duraq::store& store) { store.sync(); };
    }
    SUBCASE("after a commit") {
        make_durable = [](duraq::store& store) { store.commit(); };
    }
    work_and_die(path, [&](counting_store& running) {
        running.step();
        running.store.sync();
        fs::copy(path, place / "backup");
    });
    work_and_die(path, [&](counting_store& running) {
        running.step();
        make_durable(running.store);
    });
    for (const std::string name : {"/data.mdb", "/side.0", "/side.1"}) overlay(place / "backup" + name, path + name);
    // The manual names this limit of a file system that sets no room aside.
    const bool notices = duraq::detail::os::file::for_reading(path + "/running").allocated_bytes() != 0;
    CHECK(state_of(path) == (notices ? "1 marked" : "1"));
}

TEST_CASE("a killed store that is renamed, or given another mode, is not marked") {
    const scratch place;
    work_and_die(place / "store", [](counting_store& running) { running.step(); });
    fs::rename(place / "store", place / "moved");
    // Where a file system sets no room aside, a new mode cannot be told from an overlay.
    if (duraq::detail::os::file::for_reading(place / "moved/running").allocated_bytes() != 0) {
        for (const auto& file : fs::directory_iterator{place / "moved"}) fs::permissions(file, fs::perms{0660});
    }
    work_and_die(place / "moved", [](counting_store& running) { running.step(); });
    CHECK(state_of(place / "moved") == "2");
    CHECK_FALSE(fs::exists(place / "moved/running"));
}

TEST_CASE("a store that is renamed while it runs leaves another in its old place alone") {
    const scratch place;
    const std::string path = place / "store";
    child host{[&] {
        counting_store old{path};
        old.step();
        fs::rename(path, place / "moved");
        counting_store running{path};
        // More than a close leaves of a side file.
        for (int step = 0; step < 300; ++step) running.step();
        old.store.close();
        running.step();
        return std::raise(SIGKILL);
    }};
    REQUIRE(host.wait() == -SIGKILL);
    CHECK(state_of(path) == "301");
    CHECK(state_of(place / "moved") == "1");
}

TEST_CASE("a queue that went with a missing side file is marked when it is made again") {
    const scratch place;
    const std::string path = place / "store";
    work_and_die(path, [](counting_store& running) {
        running.step();
        running.store.sync();
    });
    fs::remove(path + "/side.1");
    counting_store found{path};
    found.step();
    CHECK(found.store.event_queue<std::string>(0).read(1).at(0).overflow);
}

TEST_CASE("a closed store is not marked wherever it is copied, but its side files do not vouch for a later run") {
    const scratch place;
    counting_store{place / "store"}.step();
    fs::copy(place / "store", place / "backup");
    work_and_die(place / "store", [](counting_store& running) { running.step(); });
    for (const std::string name : {"/side.0", "/side.1"}) overlay(place / "backup" + name, place / "store" + name);
    CHECK(state_of(place / "store") == "1 marked");
    CHECK(state_of(place / "backup") == "1");
}

TEST_CASE("a closed store with one side file of a later run is marked") {
    const scratch place;
    counting_store{place / "store"}.step();
    counting_store{place / "store"}.step();
    fs::copy(place / "store", place / "backup");
    work_and_die(place / "store", [](counting_store& running) { running.step(); });
    overlay(place / "store/side.1", place / "backup/side.1");
    CHECK(state_of(place / "backup") == "3 marked");
}

TEST_CASE("files from any moments give one true point, marked unless it is that of a close, or a refusal") {
    constexpr std::uint32_t lives = 3;
    constexpr std::uint32_t steps_each = 8;
    for (std::uint64_t seed = 0; seed < cases(3, 100); ++seed) {
        CAPTURE(seed);
        const scratch place;
        const std::string path = place / "store";
        const auto moment = [&](std::uint32_t number) { return place / std::to_string(number); };
        dice luck{seed};
        for (std::uint32_t life = 0; life < lives; ++life) {
            work_and_die(path, [&, own = dice{luck.word()}](counting_store& running) mutable {
                for (std::uint32_t step = 0; step < steps_each; ++step) {
                    running.step();
                    if (own.one_in(2)) own.one_in(2) ? running.store.sync() : void(running.store.commit());
                    if (life == 0 && step + 1 == steps_each) running.store.close();
                    fs::copy(path, moment((life * steps_each) + step));
                }
            });
        }
        for (int mixture = 0; mixture < 40; ++mixture) {
            // Mostly from moments that lie close together, as a slow copy would take them.
            const std::uint32_t first = luck.below((lives * steps_each) - 3);
            const std::uint32_t spread = luck.one_in(4) ? (lives * steps_each) - first : 3;
            fs::remove_all(path);
            fs::create_directory(path);
            for (const std::string name : {"/data.mdb", "/side.0", "/side.1", "/running"}) {
                const std::string source = moment(first + luck.below(spread)) + name;
                if (fs::exists(source) && !luck.one_in(12)) fs::copy_file(source, path + name);
            }
            if (!fs::exists(path + "/data.mdb") && !fs::exists(path + "/side.0")) continue;
            try {
                const std::string state = state_of(path);
                CHECK_MESSAGE((state.ends_with("marked") || state == std::to_string(steps_each)), state);
            } catch (const duraq::error& failure) {
                CHECK_MESSAGE(failure.code() == duraq::errc::damaged, failure.what());
            }
        }
    }
}

TEST_CASE("a slow copy of a data file that is being written gives one true point or a refusal") {
    for (std::uint64_t seed = 0; seed < cases(3, 100); ++seed) {
        CAPTURE(seed);
        const scratch place;
        dice luck{seed};
        std::vector<std::string> moments;
        for (counting_store running{place / "store"}; moments.size() < 30;) {
            for (std::uint32_t left = 1 + luck.below(12); left > 0; --left) running.step();
            running.store.commit();
            moments.push_back(read_file(place / "store/data.mdb"));
        }
        for (int copy = 0; copy < 60; ++copy) {
            // From its start to its end, while the store goes on.
            std::size_t moment = luck.below(moments.size());
            std::string bytes;
            while (bytes.size() < moments[moment].size()) {
                bytes += moments[moment].substr(bytes.size(), std::size_t{4096} * (1 + luck.below(30)));
                moment = std::min<std::size_t>(moment + luck.below(3), moments.size() - 1);
            }
            fs::remove_all(place / "copy");
            fs::copy(place / "store", place / "copy");
            write_file(place / "copy/data.mdb", bytes);
            const int outcome = child{[&] { return state_of(place / "copy").ends_with("marked") ? 0 : 50; }}.wait();
            CHECK_MESSAGE((outcome == 0 || outcome == static_cast<int>(duraq::errc::damaged)), outcome);
        }
    }
}

TEST_SUITE_END();

} // namespace own_files
