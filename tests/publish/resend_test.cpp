// Messages that may have gone into a dead connection.

#include "support/keeping_server.hpp"

using namespace testing;
namespace status = duraq::status;
using numbers = std::vector<std::uint32_t>;

namespace {

/// A client that has been sent 1, 2 and 3, each in its own message, and has acknowledged nothing. 4 is queued.
struct cut_off : keeping_server {
    explicit cut_off(const std::function<void(server&)>& configure = {}) {
        if (configure) configure(*this);
        start();
        who = connect({.max_notifications = 1});
        item = watch(who, "a");
        sample(who.id, item, {1, 2, 3, 4});
        for (int count = 0; count < 3; ++count) sent.push_back(publish(who.session).message);
    }

    client who;
    std::uint32_t item = 0;
    std::vector<engine_type::message> sent;
};

} // namespace

TEST_SUITE_BEGIN("resend");

TEST_CASE("on a new channel, Publish repeats what was neither acknowledged nor republished, before anything newer") {
    cut_off at;
    SUBCASE("reactivated") {
        at.reactivate(at.who);
    }
    SUBCASE("transferred") {
        at.who.session = at.take_over(at.who.id);
    }
    SUBCASE("transferred after a kill") {
        at.kill_and_start();
        at.who.session = at.take_over(at.who.id);
    }
    CHECK(at->republish(at.who.session, at.who.id, 2).value == at.sent[1]);
    const auto reply = at.publish(at.who.session, {{at.who.id, 1}});
    CHECK(reply.message == at.sent[2]);
    CHECK(reply.available_sequence_numbers == numbers{2, 3});
    CHECK(at.drain(at.who) == "4");
}

TEST_CASE("nothing is repeated on the same channel, or for a subscription that is not kept") {
    cut_off same_channel;
    same_channel->update_session(same_channel.who.session, alice);
    CHECK(same_channel.drain(same_channel.who) == "4");

    keeping_server at;
    at.limits.keep = {};
    at.start();
    const client durable = at.connect();
    REQUIRE(at->set_subscription_durable(durable.session, durable.id, 0));
    at.sample(durable.id, at.watch(durable, "a"), {1});
    at.publish(durable.session);
    at.reactivate(durable);
    CHECK(at.drain(durable) == "");
}

TEST_CASE("a closed channel's requests are answered, and use up no message") {
    cut_off at;
    at->publish(at.who.session, 1);
    at->channel_closed(at.who.session);
    at->publish(at.who.session, 2);
    const auto replies = at.settle();
    REQUIRE(replies.size() == 2);
    for (const auto& reply : replies) CHECK(reply.status == status::bad_secure_channel_closed);
    CHECK(at.available(at.who) == numbers{1, 2, 3});
    CHECK(at->channel_closed(duraq::session_id{99}) == status::bad_session_id_invalid);
}

TEST_CASE("a republished message is not repeated once a message that followed it is acknowledged") {
    cut_off at;
    at.reactivate(at.who);
    for (const std::uint32_t number : {1U, 2U, 3U}) REQUIRE(at->republish(at.who.session, at.who.id, number));
    CHECK(at.drain(at.who) == "4");
    at.sample(at.who.id, at.item, {5});
    at.kill_and_start();
    SUBCASE("by Publish") {
        at.who.session = at.take_over(at.who.id);
        CHECK(at.available(at.who) == numbers{1, 2, 3});
        CHECK(at->republish(at.who.session, at.who.id, 1).value == at.sent[0]);
    }
    SUBCASE("by a take-over") {
        at.who = at.connect();
        at.watch(at.who, "a");
    }
    CHECK(at.drain(at.who) == "5");
}

TEST_CASE("a late acknowledgement of a repeated message proves nothing, and the present value comes last") {
    cut_off at;
    at.drain(at.who);
    at.reactivate(at.who);
    REQUIRE(at->republish(at.who.session, at.who.id, 1));
    CHECK(at.drain(at.who) == "2 3 4");
    at.sample(at.who.id, at.item, {5});
    CHECK(notation(at.next_message(at.who)) == "5");
    REQUIRE(at->republish(at.who.session, at.who.id, 6));
    at.reactivate(at.who);
    REQUIRE(at->republish(at.who.session, at.who.id, 6));
    at.sample(at.who.id, at.item, {6});
    CHECK(notation(at.next_message(at.who)) == "6");
    at.reactivate(at.who);
    REQUIRE(at->republish(at.who.session, at.who.id, 6));
    CHECK(at.drain(at.who) == "6");
    at.reactivate(at.who);
    CHECK(at.drain(at.who) == "5 6");
}

TEST_CASE("retention spares as many sent messages as can be under way") {
    cut_off at{[](server& limited) { limited.limits.max_retained_bytes = 1, limited.limits.max_publish_requests = 3; }};
    at.reactivate(at.who);
    CHECK(at.drain(at.who) == "1 2 3 4");
    CHECK(at->statistics().messages_evicted == 0);
}

TEST_CASE("a message that cannot be read now holds newer ones back, and is tried again") {
    cut_off at;
    at.reactivate(at.who);
    at.disk.spy.fail_reads = true;
    at->publish(at.who.session, 0);
    for (int seconds = 0; seconds < 3; ++seconds, at.pass_ms(1000)) CHECK(at.settle().empty());
    at.disk.spy.fail_reads = false;
    CHECK(at.settle().at(0).message == at.sent[0]);
    CHECK(at.disk.log.has("injected read fault"));
}

TEST_CASE("for a stack, a transfer to the session that has the subscription is Good") {
    cut_off at;
    at.drain(at.who);
    CHECK(at->transfer(at.who.session, at.who.id, true).status == status::bad_nothing_to_do);
    CHECK(at->transfer_or_confirm(at.who.session, at.who.id, true).value == numbers{1, 2, 3});
    CHECK(at.drain(at.who) == "");
    const auto stranger = at->open_session({duraq::token_type::user_name, "bob"});
    CHECK(at->transfer_or_confirm(stranger, at.who.id, true).status == status::bad_user_access_denied);
}

TEST_SUITE_END();
