#include "support/rig.hpp"

#include <future>

using namespace testing;

namespace readers_thread {
namespace {

constexpr auto for_ever = std::chrono::hours::max();
constexpr int last = 5000;

/// Takes values up to the last. Returns how many it got, or -1 for a wrong order or a jump without a flag.
int drain(duraq::data_queue<int>::reader_type reader, std::size_t batch, bool pops) {
    int count = 0;
    for (int previous = 0; previous != last && reader.wait_for_data(for_ever);) {
        const auto values = pops ? reader.pop(batch) : reader.read(batch);
        for (const auto& one : values) {
            if (one.value <= previous || (one.value != previous + 1 && !one.overflow())) return -1;
            previous = one.value;
            ++count;
        }
        if (!pops) reader.consume(values.size());
    }
    return count;
}

} // namespace

TEST_SUITE_BEGIN("readers_thread");

TEST_CASE("readers on threads of their own get each value, or a flag and a count") {
    using enum duraq::discard;
    for (const duraq::queue_options options : {duraq::queue_options{}, {50, oldest}, {50, newest}}) {
        CAPTURE(options.capacity);
        CAPTURE(options.discard);
        rig<> store{{medium::lmdb, true, duraq::commit_mode::background}};
        auto queue = store->data_queue<int>(1, options);
        std::array counts{std::async(std::launch::async, drain, queue.reader("one"), 1, true),
                          std::async(std::launch::async, drain, queue.reader("many"), 40, true),
                          std::async(std::launch::async, drain, queue.reader("careful"), 7, false)};
        push_range(queue, 1, last);
        for (std::size_t slot = 0; slot < counts.size(); ++slot) {
            const int count = counts.at(slot).get();
            const auto total = static_cast<std::uint64_t>(count) + queue.readers().at(slot).missed;
            CHECK(count > 0);
            // A newest value that is dropped between a read and its consume counts as missed.
            CHECK((total == last || (total > last && slot == 2 && options.discard == newest)));
            CHECK((count == last || options.capacity == 50));
        }
    }
}

TEST_CASE("a reader waits for its own values, and the store lists a queue that has some for any reader") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    auto fast = queue.reader("fast");
    auto slow = queue.reader("slow");
    queue.push({1});
    fast.pop();
    CHECK_FALSE(fast.wait_for_data(std::chrono::milliseconds{1}));
    CHECK(store->wait_for_data({}).size() == 1);
    slow.pop();
    CHECK(store->wait_for_data({}).empty());
    check_error(duraq::errc::invalid_state, {"atomically"},
                [&] { store->atomically([&] { std::ignore = fast.wait_for_data(for_ever); }); });

    std::stop_source stop;
    auto waiter = std::async(std::launch::async, [&] { return fast.wait_for_data(for_ever, stop.get_token()); });
    // Long enough, as a rule, for the wait to have begun. The outcome is the same if it has not.
    CHECK(waiter.wait_for(std::chrono::milliseconds{20}) == std::future_status::timeout);
    SUBCASE("a push") {
        queue.push({2});
        CHECK(waiter.get());
    }
    SUBCASE("a stop") {
        stop.request_stop();
        CHECK_FALSE(waiter.get());
    }
    SUBCASE("the reader's erasure") {
        queue.erase_reader("fast");
        check_error(duraq::errc::invalid_state, {"erased"}, [&] { waiter.get(); });
    }
    SUBCASE("the close") {
        store->close();
        check_error(duraq::errc::closed, {}, [&] { waiter.get(); });
    }
}

TEST_SUITE_END();

} // namespace readers_thread
