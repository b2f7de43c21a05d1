// Work on many items is spread over several polls, and a subscription without a client costs none.

#include "support/keeping_server.hpp"

#include <duraq/maintenance.hpp>

using namespace testing;
using namespace std::chrono_literals;

namespace many_items {
namespace {

constexpr int item_count = 600;
constexpr std::string_view nothing = "0 subscriptions, 0 items, 0 queues, 0 readers, 0 other";

/// Each look at its steady clock takes 0.1 ms, so a slice of 5 ms ends after at most 50 items.
class slow_server : public keeping_server {
public:
    slow_server() {
        limits.steady_clock = [this, clock = limits.steady_clock] { return clock() + (delay_ += 1000); };
    }

    /// It has left, and has not deleted its subscription.
    client absent_client(bool is_kept) {
        const auto session = (*this)->open_session(is_kept ? alice : display);
        const client who{session, subscribe(session, !is_kept)};
        for (int node = 0; node < item_count; ++node) watch(who, std::to_string(node));
        REQUIRE((*this)->close_session(session, false) == 0);
        return who;
    }

    std::size_t queue_count() { return disk->store().queues().size(); }

    void finish_erasing() {
        for (int polls = 0; polls < 4 * item_count && queue_count() != 0; ++polls) std::ignore = (*this)->poll();
    }

    const duraq::identity display{alice.token, "display", alice.application_uri, alice.security};

private:
    duraq::ticks delay_ = 0;
};

} // namespace

TEST_SUITE_BEGIN("many_items");

TEST_CASE("an erasure is final at once, and its queues go over several polls or at the next start") {
    for (const std::string_view what : {"a durable subscription", "a kept subscription", "a user"}) {
        for (const bool is_killed : {false, true}) {
            CAPTURE(what);
            CAPTURE(is_killed);
            slow_server at;
            at.start();
            std::uint32_t id = at.absent_client(what != "a durable subscription").id;
            if (what == "a user") id = at.recordings_of("0").at(0).subscription_id;
            REQUIRE(at->erase_for_host(id));
            CHECK(at->find_subscription(id) == nullptr);
            CHECK(at.recordings_of("0").empty());
            for (int polls = 0; polls < 2 * item_count && at.queue_count() == item_count; ++polls)
                std::ignore = at->poll();
            CHECK(at.queue_count() >= item_count - 50);
            CHECK(at.queue_count() < item_count);
            const scratch copy;
            copy_as_killed(at.disk.path(), copy.root());
            CHECK(duraq::verify_store(copy.root()).empty());
            is_killed ? at.kill_and_start() : at.finish_erasing();
            CHECK(at.stored() == nothing);
        }
    }
}

TEST_CASE("a user who returns while its recordings are being erased starts anew") {
    slow_server at;
    at.start();
    at.absent_client(true);
    at.write("7", 1, 3);
    REQUIRE(at->erase_for_host(at.recordings_of("7").at(0).subscription_id));
    const client back = at.watching("7");
    at.write("7", 4, 5);
    for (int polls = 0; polls < item_count; ++polls) std::ignore = at->poll();
    CHECK(at.queue_count() == 1);
    CHECK(at.drain(back) == "4 5");
}

TEST_CASE("many recordings expire over several polls") {
    slow_server at;
    at.terms.lifetime = 2h;
    at.start();
    at.absent_client(true);
    at.write("0", 1);
    at.write("599", 1);
    const auto sampled = [&] { return at.recordings_of("0").size() + at.recordings_of("599").size(); };
    at.pass_ms(3 * 3'600'000LL);
    int polls = 0;
    for (; polls < 4 * item_count && sampled() != 0; ++polls) {
        std::ignore = at->poll();
        at.pass_ms(10);
    }
    CHECK(polls > 2);
    CHECK(at.lost() == duraq::detail::lost_values{0, 2, 0});
}

TEST_CASE("a subscription without a client sleeps, and expires on time") {
    server at;
    at.start();
    const auto session = at->open_session(alice);
    const std::uint32_t id = at.subscribe(session, true, {.publishing_interval_ms = 100});
    const duraq::ticks lifetime =
        at->find_subscription(id)->settings.lifetime_count * (100 * duraq::ticks_per_millisecond);
    const duraq::ticks start = at.limits.steady_clock();
    REQUIRE(at->close_session(session, false) == 0);
    duraq::ticks polls = 0;
    for (; at->find_subscription(id) != nullptr; ++polls) {
        at.pass_ms((at->next_deadline().value() - at.limits.steady_clock()) / duraq::ticks_per_millisecond);
        std::ignore = at->poll();
    }
    CHECK(at.limits.steady_clock() - start == lifetime);
    CHECK(polls <= (lifetime / (10 * duraq::ticks_per_second)) + 3);
}

TEST_SUITE_END();

} // namespace many_items
