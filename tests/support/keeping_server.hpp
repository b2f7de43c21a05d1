#pragma once

#include "server.hpp"

namespace testing {

/// A session, and the subscription that it created.
struct client {
    duraq::session_id session{};
    std::uint32_t id = 0;
};

/// A server whose rule keeps every user but "display". Its clients know nothing of that.
class keeping_server : public server {
public:
    keeping_server() {
        limits.keep = [this](const duraq::identity& who) {
            return who.user_id != "display" ? std::optional{terms} : std::nullopt;
        };
        limits.on_left = [this](std::uint32_t id) { note("left", id); };
        limits.on_deleted = [this](std::uint32_t id) { note("deleted", id); };
        limits.on_taken_over = [this](std::uint32_t /*id*/, std::uint32_t item_id) { note("taken", item_id); };
        told_.reserve(4096);
    }

    client connect(const duraq::subscription_settings& settings = {}, const duraq::identity& who = alice) {
        const auto session = (*this)->open_session(who);
        return {session, subscribe(session, false, settings)};
    }

    /// The node "events" gives an event item.
    static duraq::item_record item_for(const std::string& node, const duraq::item_settings& settings = {}) {
        return {.target = {.node = node, .attribute_id = node == "events" ? 12U : 13U}, .settings = settings};
    }

    std::uint32_t watch(const client& who, const duraq::item_record& wanted) {
        const auto created = (*this)->create_item(who.session, who.id, wanted);
        REQUIRE(created.status == 0);
        return created.value.id;
    }

    std::uint32_t watch(const client& who, const std::string& node) { return watch(who, item_for(node)); }

    /// Skips keep-alives, but not for ever.
    response next_message(const client& who) {
        response reply = publish(who.session);
        for (int tries = 0; tries < 2 && reply.message.is_keep_alive(); ++tries) reply = publish(who.session);
        return reply;
    }

    /// Takes and acknowledges all that there is.
    std::string drain(const client& who) {
        std::string seen;
        for (response reply = next_message(who); !notation(reply).empty(); reply = next_message(who)) {
            seen += (seen.empty() ? "" : " ") + notation(reply);
            REQUIRE((*this)->acknowledge(who.session, {who.id, reply.message.sequence_number}) == 0);
        }
        return seen;
    }

    std::vector<std::uint32_t> available(const client& who) {
        return (*this)->transfer_or_confirm(who.session, who.id, false).value;
    }

    void reactivate(const client& who) {
        REQUIRE((*this)->channel_closed(who.session) == 0);
        REQUIRE((*this)->update_session(who.session, alice) == 0);
    }

    /// What the host's callbacks have heard since the last call.
    std::string told() {
        std::string text = told_;
        told_.clear();
        return text;
    }

    /// Counts the records in storage. Pieces of what items inherited count as messages.
    std::string stored() {
        disk->store().commit();
        std::map<char, int> count;
        duraq::detail::store_access::engine_of(disk->store())
            ->storage()
            .scan("r", "s", [&](std::string_view key, std::string_view /*value*/) { return ++count[key[1]], true; });
        CHECK(disk->store().queues().size() == count['t']);
        CHECK(duraq::detail::subscription_access::records(*disk).size() == count['s']);
        return fmt::format("{} subscriptions, {} items, {} messages", count['s'], count['t'], count['m']);
    }

    duraq::keep_terms terms;

private:
    // Within the reserve, since a callback must not throw even when a test makes allocations fail.
    void note(std::string_view what, std::uint32_t id) {
        if (told_.size() < 4000) told_.append(what).append(" ").append(std::to_string(id)).append("; ");
    }

    std::string told_;
};

} // namespace testing
