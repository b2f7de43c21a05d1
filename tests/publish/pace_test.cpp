// How fast, and in which order, a kept client gets its backlog.

#include "support/keeping_server.hpp"

#include <numeric>

using namespace testing;
using namespace std::chrono_literals;

namespace {

/// A client that takes whatever it is offered, ten times a second.
struct eager : keeping_server {
    /// Each node gets `count` values, spread over `span`.
    void record(const std::vector<std::string>& nodes, int count, std::chrono::seconds span) {
        start();
        for (const std::string& node : nodes) visit(node);
        for (const std::string& node : nodes) write(node, 1, count - 1);
        run_for(span);
        for (const std::string& node : nodes) write(node, count);
        who = connect({.publishing_interval_ms = 100, .keep_alive_count = 1});
        for (const std::string& node : nodes) watch(who, node);
    }

    /// How many values arrive in that time.
    std::size_t take_for(std::chrono::milliseconds span) {
        const std::size_t before = received.size();
        for (; span > 0ms; span -= 100ms) {
            pass_ms(100);
            for (bool more = true; more;) {
                (*this)->publish(who.session, 0);
                const response reply = (*this)->poll().at(0);
                for (const auto& change : reply.message.data_changes) received.push_back(change.content.value);
                (*this)->acknowledge(who.session, {who.id, reply.message.sequence_number});
                more = reply.more_notifications;
                ++messages;
            }
        }
        return received.size() - before;
    }

    client who;
    std::vector<double> received;
    std::size_t messages = 0;
};

doctest::Approx about(double count) {
    return doctest::Approx{count}.epsilon(0.03);
}

} // namespace

TEST_SUITE_BEGIN("pace");

TEST_CASE("a slow recording comes at 500 values a second for the whole session") {
    eager at;
    at.record({"a", "b", "c"}, 2000, 24h);
    CHECK(at.take_for(1s) < 1000);
    CHECK(at.take_for(4s) == about(2000));
    at.take_for(10s);
    CHECK(at.received.size() == 6000);
    CHECK(at.messages <= 160);
}

TEST_CASE("a fast one comes ten times as fast as it was recorded, in order, and new values add to that") {
    eager at;
    at.record({"a"}, 30'000, 300s);
    at.take_for(2s);
    CHECK(at.take_for(2s) == about(2000));
    at.write("a", 30'001, 35'000);
    CHECK(at.take_for(2s) == about(7000));
    at.take_for(26s);
    std::vector<double> all(35'000);
    std::iota(all.begin(), all.end(), 1);
    CHECK(at.received == all);
}

TEST_CASE("a burst is not sent as one") {
    eager at;
    at.record({"a"}, 4000, 0s);
    at.take_for(1s);
    CHECK(at.take_for(2s) == about(1000));
}

TEST_CASE("what piles up while a client does not publish is paced too") {
    eager at;
    at.record({"a"}, 2, 0s);
    at.take_for(1s);
    SUBCASE("it sends no requests") {
        at.write("a", 3, 5000);
        at.run_for(1s);
        at.run_for(30s);
    }
    SUBCASE("it has switched publishing off") {
        at->set_publishing_mode(at.who.session, at.who.id, false);
        at.write("a", 3, 5000);
        at.take_for(1s);
        at->set_publishing_mode(at.who.session, at.who.id, true);
    }
    CHECK(at.take_for(1s) == about(950));
}

TEST_CASE("a client that always takes its time keeps up") {
    eager at;
    at.record({"a"}, 2, 0s);
    at.take_for(1s);
    for (int round = 0; round < 10; ++round) {
        at.write("a", 3 + (2000 * round), 2002 + (2000 * round));
        at.run_for(1s);
        at.run_for(9s);
        at.take_for(100ms);
    }
    CHECK(at.received.size() == 20'002);
}

TEST_CASE("the terms can set another pace, or none") {
    eager at;
    std::size_t expected = 5000;
    SUBCASE("another") {
        at.terms.pace = duraq::backlog_pace{.speed = 1, .min_values_per_second = 50};
        expected = 120;
    }
    SUBCASE("none") {
        at.terms.pace.reset();
    }
    at.record({"a"}, 5000, 1h);
    CHECK(at.take_for(2s) == about(static_cast<double>(expected)));
}

TEST_CASE("with live_first, new values overtake the backlog, and the newest is also the last") {
    eager at;
    at.terms.live_first = true;
    at.record({"a"}, 2000, 1h);
    at.take_for(1s);
    CHECK(at.received.at(0) == 2000);
    at.write("a", 2001);
    const std::size_t before = at.received.size();
    at.take_for(100ms);
    CHECK(at.received.at(before) == 2001);
    CHECK(at.received.size() < 1000);
    at.take_for(4s);
    CHECK(at.received.back() == 2001);
    CHECK(at.received.size() == 2002);
    CHECK(std::set<double>{at.received.begin(), at.received.end()}.size() == 2001);
    CHECK(at.disk->store().queues().at(0).size == 0);
}

TEST_SUITE_END();
