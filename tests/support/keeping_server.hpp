#pragma once

#include "server.hpp"

#include <sstream>

namespace testing {

/// A session, and the subscription that it created.
struct client {
    duraq::session_id session{};
    std::uint32_t id = 0;
};

inline duraq::identity alice_at(const std::string& application_uri) {
    return {alice.token, alice.user_id, application_uri, alice.security};
}

inline std::size_t lines_with(const log_capture& log, std::string_view phrase) {
    std::istringstream lines{log.text()};
    std::size_t count = 0;
    for (std::string line; std::getline(lines, line);) count += line.find(phrase) != std::string::npos ? 1U : 0U;
    return count;
}

/// As notation(), with "down" and "denied" for the statuses that say why nothing was sampled.
inline std::string story(const server::engine_type::message& message) {
    std::string text;
    for (const auto& change : message.data_changes) {
        const duraq::status_code code = change.content.status & ~duraq::status::overflow;
        const std::string mark = change.content.overflow() ? "*" : "";
        text += text.empty() ? "" : " ";
        if (code == duraq::status::bad_no_communication) {
            text += "down" + mark;
        } else {
            text += code == duraq::status::bad_user_access_denied ? "denied" + mark : notation(change.content);
        }
    }
    return text + (text.empty() || message.events.empty() ? "" : " ") + notation(message.events);
}

/// A server whose rule keeps every user but "display". Its clients know nothing of that.
class keeping_server : public server {
public:
    keeping_server() {
        limits.keep = [this](const duraq::identity& who) {
            return who.user_id != "display" ? std::optional{terms} : std::nullopt;
        };
        limits.on_sampling = [this](const duraq::identity& /*owner*/, const duraq::item_record& recording) {
            // Within the reserve, since a callback must not throw even when a test makes allocations fail.
            if (changed_.size() < changed_.capacity()) changed_.push_back({recording.subscription_id, recording.id});
        };
        changed_.reserve(100'000);
    }

    void start() {
        launch();
        sampled_.clear();
        recording_host<> host;
        host.on_recreate = [this](const restored& one) {
            if (!one.record.kept || !one.record.kept->left) return;
            for (const auto& item : one.items) sampled_.insert({one.record.id, item.record.id});
        };
        const std::string error = (*this)->restore(host).error;
        if (!error.empty()) throw std::runtime_error{error};
    }

    void kill_and_start() {
        kill();
        start();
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

    /// A new client with one item.
    client watching(const std::string& node, const duraq::identity& who = alice,
                    const duraq::item_settings& settings = {}) {
        const client made = connect({}, who);
        watch(made, item_for(node, settings));
        return made;
    }

    /// The recordings of a node that the host has been told to sample.
    std::vector<duraq::item_record> recordings_of(const std::string& node) {
        sampled_.insert(changed_.begin(), changed_.end());
        changed_.clear();
        std::vector<duraq::item_record> found;
        for (const auto [user, id] : sampled_) {
            const duraq::item_record* one = (*this)->find_item(user, id);
            if (one != nullptr && one->mode != duraq::monitoring_mode::disabled && one->target.node == node)
                found.push_back(*one);
        }
        return found;
    }

    /// The node takes each value in turn, at the present time.
    void write(const std::string& node, int first, int last) {
        for (const duraq::item_record& one : recordings_of(node)) {
            for (int value = first; value <= last; ++value) REQUIRE(offer(one, value) == 0);
        }
    }

    void write(const std::string& node, int value) { write(node, value, value); }

    duraq::status_code offer(const duraq::item_record& recording, int value) {
        const duraq::ticks time = limits.wall_clock();
        if (recording.kind() == duraq::queue_kind::event)
            return (*this)->report_event(recording.subscription_id, recording.id, std::to_string(value));
        return (*this)->sample(recording.subscription_id, recording.id, {1.0 * value, 0, time, time});
    }

    /// The server runs for so long, without requests.
    void run_for(std::chrono::seconds span) {
        pass_ms(span.count() * 1000);
        settle();
    }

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
            seen += (seen.empty() ? "" : " ") + story(reply.message);
            REQUIRE((*this)->acknowledge(who.session, {who.id, reply.message.sequence_number}) == 0);
        }
        return seen;
    }

    void leave(const client& who) { REQUIRE((*this)->close_session(who.session, true) == 0); }

    /// A new client takes all that waits, and leaves.
    std::string visit(const std::string& node, const duraq::identity& who = alice,
                      const duraq::item_settings& settings = {}) {
        const client visitor = watching(node, who, settings);
        std::string seen = drain(visitor);
        leave(visitor);
        return seen;
    }

    std::vector<std::uint32_t> available(const client& who) {
        return (*this)->transfer_or_confirm(who.session, who.id, false).value;
    }

    void reactivate(const client& who) {
        REQUIRE((*this)->channel_closed(who.session) == 0);
        REQUIRE((*this)->update_session(who.session, alice) == 0);
    }

    /// Counts what is in storage.
    std::string stored() {
        disk->store().commit();
        std::map<char, std::size_t> count;
        duraq::detail::store_access::engine_of(disk->store())
            ->storage()
            .scan("r", "s", [&](std::string_view key, std::string_view /*value*/) { return ++count[key[1]], true; });
        CHECK(duraq::detail::subscription_access::records(*disk).size() == count['s']);
        std::size_t readers = 0;
        const auto queues = disk->store().queues();
        for (const duraq::queue_info& queue : queues) readers += queue.readers.size();
        return fmt::format("{} subscriptions, {} items, {} queues, {} readers, {} other", count['s'], count['t'],
                           queues.size(), readers, count['m']);
    }

    /// By overflow, expiry and refusal, as the metric has them.
    duraq::detail::lost_values lost() {
        settle();
        disk->store().commit();
        return duraq::detail::read_running_note(duraq::detail::store_access::engine_of(disk->store())->storage()).lost;
    }

    duraq::keep_terms terms;

private:
    std::set<duraq::detail::queue_key> sampled_;
    std::vector<duraq::detail::queue_key> changed_;
};

} // namespace testing
