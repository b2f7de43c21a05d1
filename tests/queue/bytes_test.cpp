// The bytes that each queue is said to hold, against those that its storage has.

#include "support/rig.hpp"

#include <lmdb.h>

using namespace testing;

namespace bytes {
namespace {

using namespace duraq::detail;

/// Everything must be committed.
void check_bytes(engine& owner) {
    for (const queue_image& queue : [&] { return transaction{owner}.queues({}, {~0U, ~0U}, true); }()) {
        std::uint64_t stored = 0;
        owner.storage().scan_unchecked(keys::block(queue.number, 0), keys::block(queue.number, no_index),
                                       [&](std::string_view /*key*/, std::string_view value) {
                                           stored += value.size();
                                           return true;
                                       });
        CAPTURE(queue.about.key.id);
        const std::uint64_t held = queue.status.head < queue.tail.first ? stored : 0;
        REQUIRE(queue.backlog_bytes == (queue.status.size() == 0 ? 0 : held + queue.tail.bytes.size()));
    }
}

template <class Queue>
engine& owner_of(const Queue& queue) {
    return queue_access::handle_of(queue).owner();
}

void change_somehow(duraq::event_queue<std::string>& queue, dice& random) {
    const auto push_some = [&] {
        const std::size_t length = random.one_in(9) ? 9000 : random.below(200);
        const bool is_steady = random.one_in(2);
        for (std::uint32_t left = random.below(length > 200 ? 4 : 150); left != 0; --left)
            queue.push(is_steady ? "steady" : std::to_string(random.word()).append(length, '.'));
    };
    switch (random.below(12)) {
    case 0: queue.pop(random.below(200)); break;
    case 1: queue.skip(random.below(100)); break;
    case 2: queue.resize({50 + random.below(900), static_cast<duraq::discard>(random.below(2))}); break;
    case 3: queue.overwrite_newest("again"); break;
    case 4:
        queue.begin_restore();
        push_some();
        queue.resize({50 + random.below(900), duraq::discard::newest});
        queue.commit_restore();
        break;
    case 5:
        if (random.one_in(4)) queue.clear();
        break;
    default: push_some();
    }
}

} // namespace

TEST_SUITE_BEGIN("bytes");

TEST_CASE("after each commit a queue's bytes are those in storage and in its tail, through every change and stop") {
    on_every_setup<rig<>>([](rig<>& store) {
        dice random{3};
        store.options.log = nullptr;
        for (int run = 0; run < 12; ++run) {
            {
                std::array queues{store->event_queue<std::string>(1), store->event_queue<std::string>(2)};
                for (int step = 0; step < 14; ++step) {
                    // The second queue is mostly idle, so the journal is trimmed past its last change.
                    change_somehow(queues.at(run % 6 == 0 && step % 2 == 1 ? 1U : 0U), random);
                    if (random.one_in(2)) continue;
                    store.spy.fail_after_writing = random.one_in(8);
                    store->commit();
                    store.spy.fail_after_writing = false;
                    owner_of(queues[0]).flush();
                    check_bytes(owner_of(queues[0]));
                }
            }
            random.one_in(2) ? store.kill_and_reopen() : store.reopen();
        }
    });
}

TEST_CASE("opening counts no block") {
    rig<> store;
    store->event_queue<int>(1).push_all(std::vector<int>(50'000));
    store.close();
    store.spy.blocks_read = 0;
    store.reopen();
    CHECK(store.spy.blocks_read == 0);
    check_bytes(owner_of(store->event_queue<int>(1)));
}

TEST_CASE("the blocks of earlier formats are measured") {
    if (MDB_VERSION_MAJOR != 0 || sizeof(void*) != 8) return;
    for (const char* format : {"format-1", "format-2"}) {
        CAPTURE(format);
        const scratch place;
        copy_files(fs::path{__FILE__}.parent_path().parent_path() / "release" / format / "store", place.root());
        engine owner{std::make_shared<checked_storage>(duraq::lmdb_storage{place.root()}), {.log = nullptr}};
        owner.flush();
        check_bytes(owner);
        owner.close();
    }
}

TEST_CASE("the bytes are exact again after consumed blocks were erased ahead of a commit") {
    rig<> store;
    {
        auto queue = store->event_queue<std::string>(1);
        for (int count = 0; count < 100; ++count) queue.push(std::string(3000, 'x'));
        store->commit();
        queue.pop(50);
    }
    store.kill();
    const std::string first = keys::block(0, 0);
    const std::string end = keys::block(0, 40);
    const duraq::storage_write erase{.what = duraq::storage_write::action::erase, .key = first, .end_key = end};
    store.storage().apply({&erase, 1});
    store.reopen();
    store->commit();
    check_bytes(owner_of(store->event_queue<std::string>(1)));
}

TEST_SUITE_END();

} // namespace bytes
