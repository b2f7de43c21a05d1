// What a kept subscription sends on a new channel or session.

#include "support/keeping_server.hpp"

using namespace testing;
namespace status = duraq::status;

namespace {

using sent_numbers = std::vector<std::uint32_t>;

/// Three messages of one value each are not acknowledged, and a fourth value waits.
struct cut_off : keeping_server {
    explicit cut_off(bool asks_for_durability = false) {
        start();
        who = connect({.max_notifications = 1});
        if (asks_for_durability) REQUIRE((*this)->set_subscription_durable(who.session, who.id, 0));
        watch(who, "a");
        write("a", 1, 4);
        for (int count = 0; count < 3; ++count) publish(who.session);
    }

    std::string fetch(std::uint32_t number) { return story((*this)->republish(who.session, who.id, number).value); }

    client who;
};

} // namespace

TEST_SUITE_BEGIN("resend");

TEST_CASE("what was neither acknowledged nor republished comes again, before anything newer") {
    cut_off at;
    SUBCASE("on a new channel") {
        at.reactivate(at.who);
    }
    SUBCASE("after a transfer") {
        at.who.session = at.take_over(at.who.id);
    }
    CHECK(at.available(at.who) == sent_numbers{1, 2, 3});
    CHECK(at->acknowledge(at.who.session, {at.who.id, 1}) == 0);
    CHECK(at.fetch(2) == "2");
    CHECK(at.drain(at.who) == "3 4");
    // A later message proves that the answer to Republish arrived.
    at.reactivate(at.who);
    CHECK(at.drain(at.who) == "");
    CHECK(at.available(at.who).empty());
}

TEST_CASE("a republished message comes again unless a later one is acknowledged") {
    cut_off at;
    at.reactivate(at.who);
    CHECK(at.fetch(1) == "1");
    CHECK(at->acknowledge(at.who.session, {at.who.id, 2}) == 0);
    at.leave(at.who);
    CHECK(at.visit("a") == "1 2 3 4");
}

TEST_CASE("one acknowledgement that never comes costs one repeat, and holds nothing back") {
    bool asks_for_durability = false;
    SUBCASE("with messages in memory") {}
    SUBCASE("with stored messages") {
        asks_for_durability = true;
    }
    cut_off at{asks_for_durability};
    for (const std::uint32_t number : {1U, 3U}) at->acknowledge(at.who.session, {at.who.id, number});
    CHECK(at.drain(at.who) == "4 2 4");
    CHECK(at.disk->store().queues().at(0).size == 0);
}

TEST_CASE("the present value comes last, also when an older one had to be repeated") {
    cut_off at;
    at.publish(at.who.session);
    at.reactivate(at.who);
    for (const std::uint32_t number : {1U, 3U, 4U}) CHECK(at->acknowledge(at.who.session, {at.who.id, number}) == 0);
    CHECK(at.drain(at.who) == "2 4");
}

TEST_CASE("nothing is repeated on the same channel, or for a subscription that is not kept") {
    cut_off same_channel;
    same_channel->update_session(same_channel.who.session, alice);
    CHECK(notation(same_channel.publish(same_channel.who.session)) == "4");
    CHECK(same_channel.next_message(same_channel.who).message.is_keep_alive());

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
    CHECK(at.available(at.who) == sent_numbers{1, 2, 3});
    CHECK(at->channel_closed(duraq::session_id{99}) == status::bad_session_id_invalid);
}

TEST_CASE("a kept message waits for no disk, and after a restart its values come under a number that was never used") {
    cut_off at;
    at->publish(at.who.session, 0);
    CHECK(notation(at->poll().at(0)) == "4");
    CHECK_FALSE(at->waits_for_disk());
    CHECK(at.stored() == "2 subscriptions, 2 items, 1 queues, 1 readers, 1 other");
    std::uint32_t most = 5 + 256;
    SUBCASE("a kill") {
        at.kill();
    }
    SUBCASE("a clean stop") {
        most = 5;
    }
    at.start();
    at.who.session = at.take_over(at.who.id);
    CHECK(at.available(at.who).empty());
    const auto reply = at.next_message(at.who);
    CHECK(notation(reply) == "1");
    CHECK((reply.message.sequence_number >= 5 && reply.message.sequence_number <= most));
}

TEST_CASE("a kept client that asked for durability gets its stored messages by Republish, and no value twice") {
    cut_off at{true};
    at->acknowledge(at.who.session, {at.who.id, 1});
    at.kill_and_start();
    at.who.session = at.take_over(at.who.id);
    CHECK(at.available(at.who) == sent_numbers{2, 3});
    SUBCASE("it fetches them") {
        CHECK(notation(at.publish(at.who.session)) == "4");
        CHECK(at.fetch(2) + at.fetch(3) == "23");
        for (const std::uint32_t number : {2U, 3U, 4U}) at->acknowledge(at.who.session, {at.who.id, number});
        CHECK(at.drain(at.who) == "down");
        CHECK(at.stored() == "2 subscriptions, 2 items, 1 queues, 1 readers, 1 other");
    }
    SUBCASE("it does not, and their values come in the end") {
        CHECK(at.drain(at.who) == "4 down 2 3 down");
    }
    SUBCASE("it subscribes anew") {
        at.leave(at.who);
        CHECK(at.visit("a") == "2 3 4 down");
    }
}

TEST_CASE("a message that retention has dropped is still in the recording") {
    keeping_server at;
    at.limits.max_retained_messages = 2;
    at.start();
    const client who = at.connect({.max_notifications = 1});
    at.watch(who, "a");
    at.write("a", 1, 5);
    for (int count = 0; count < 5; ++count) at.publish(who.session);
    CHECK(at.next_message(who).message.is_keep_alive());
    at.reactivate(who);
    CHECK(at.drain(who) == "1 2 3 4 5");
}

TEST_CASE("for a stack, a transfer to the session that has the subscription is Good") {
    cut_off at;
    at.publish(at.who.session);
    CHECK(at->transfer(at.who.session, at.who.id, true).status == status::bad_nothing_to_do);
    CHECK(at->transfer_or_confirm(at.who.session, at.who.id, true).value == sent_numbers{1, 2, 3, 4});
    CHECK(at.drain(at.who) == "");
    const auto stranger = at->open_session({duraq::token_type::user_name, "bob"});
    CHECK(at->transfer_or_confirm(stranger, at.who.id, true).status == status::bad_user_access_denied);
}

TEST_CASE("ResendData and a transfer's initial values repeat the last value, and store nothing") {
    keeping_server at;
    at.start();
    client who = at.watching("a");
    at.write("a", 1);
    at.drain(who);
    CHECK(at->resend_data(who.session, who.id) == 0);
    CHECK(at.drain(who) == "1");
    who.session = at->open_session(alice);
    CHECK(at->transfer(who.session, who.id, true));
    CHECK(at.disk->store().queues().at(0).size == 0);
    CHECK(at.drain(who) == "1");
}

TEST_SUITE_END();
