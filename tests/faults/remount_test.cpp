// A killed store whose disk is mounted again. It runs in the private namespace of `on-file-system`.

#include "small_disk.hpp"

using namespace testing;

namespace remount {
namespace {

void run(const std::string& command) {
    REQUIRE_MESSAGE(std::system(("set -e; d=$SMALL_DISK; w=${d%/*}; " + command).c_str()) == 0, command);
}

/// Pushes 20 events, syncs after 10, and is killed. The disk's image at that sync is kept.
void push_and_die(const std::string& path) {
    child writer{[&] {
        duraq::store store{path, {.commits = duraq::commit_mode::manual, .log = nullptr}};
        auto queue = store.event_queue<int>(1);
        queue.clear();
        push_range(queue, 1, 10);
        store.sync();
        run("sync -f $d; cp --sparse=always $w/image $w/earlier");
        push_range(queue, 11, 20);
        return std::raise(SIGKILL);
    }};
    REQUIRE(writer.wait() == -SIGKILL);
}

void go_back_to_the_sync() {
    run("umount $d; mv $w/earlier $w/image; mount -o loop $w/image $d");
}

std::string newest_in(const std::string& path) {
    duraq::store store{path, {.log = nullptr}};
    auto queue = store.event_queue<int>(1);
    return fmt::format("{} {}", queue.size(), notation(queue.peek_newest()));
}

std::string beside(const small_disk& disk, const char* name) {
    return fs::path{disk.store()}.parent_path().parent_path() / name;
}

} // namespace

TEST_SUITE_BEGIN("remount");

TEST_CASE("a disk that comes back as it was gives a mark, and another view of the same mount does not") {
    const small_disk disk;
    push_and_die(disk.store());
    run("mkdir $w/view; mount --bind $d/store $w/view");
    CHECK(newest_in(beside(disk, "view")) == "20 e20");
    run("umount $w/view");
    push_and_die(disk.store());
    go_back_to_the_sync();
    CHECK(newest_in(disk.store()) == "10 OVF");
}

TEST_CASE("the same under an overlay, which a restart of its container mounts anew") {
    const small_disk disk;
    const std::string store = beside(disk, "merged/store");
    const std::string mount = "mount -t overlay -o lowerdir=$d/lower,upperdir=$d/upper,workdir=$d/work none $w/merged";
    run("mkdir $d/lower $d/upper $d/work $w/merged; " + mount);
    push_and_die(store);
    run("umount $w/merged; " + mount);
    CHECK(newest_in(store) == "20 e20");
    push_and_die(store);
    run("umount $w/merged");
    go_back_to_the_sync();
    run(mount);
    CHECK(newest_in(store) == "10 OVF");
    run("umount $w/merged");
}

TEST_CASE("a disk that comes back as it was gives a mark without /sys too") {
    const small_disk disk;
    run("mount -t tmpfs none /sys");
    push_and_die(disk.store());
    run("umount /sys");
    go_back_to_the_sync();
    run("mount -t tmpfs none /sys");
    CHECK(newest_in(disk.store()) == "10 OVF");
    run("umount /sys");
}

TEST_SUITE_END();

} // namespace remount
