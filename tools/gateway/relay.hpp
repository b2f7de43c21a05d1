#pragma once

#include "front_server.hpp"
#include "receiver.hpp"
#include "reception.hpp"
#include "shared_parts.hpp"
#include "subscriber.hpp"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gateway {

/// Joins the two sides, and tells each what has become of the upstream server.
class relay {
public:
    /// The store must be open and restored.
    relay(shared_parts parts, front_server& front) : parts_{parts}, clients_{parts, front} {
        parts.link->on_up = [this](bool is_new_session) { come_up(is_new_session); };
        parts.link->on_down = [this] { go_down(); };
        parts.link->on_checked = [this] { follow_namespaces(); };
        // The upstream has sampled nothing since the last run for feeds that are not live.
        for (const shared_feed& one : parts.feeds->all()) {
            if (one->state != feed::phase::live) parts.state->begin_again(one);
        }
    }
    relay(const relay&) = delete;
    relay& operator=(const relay&) = delete;

    ~relay() {
        if (parts_.state->has_changed) parts_.state->save();
        parts_.counted->is_connected = 0;
    }

    /// After each turn of the event loop.
    void turn() {
        parts_.link->turn();
        // Twice, since the subscriber and the reception give each other work.
        for (int round = 0; round < 2; ++round) {
            items_.turn();
            clients_.turn();
        }
        messages_.turn();
        parts_.counted->is_connected = parts_.link->is_up() ? 1 : 0;
        parts_.counted->items = parts_.state->item_count();
    }

private:
    void come_up(bool is_new_session) {
        ++parts_.counted->connections;
        parts_.feeds->is_cut_off = false;
        upstream_state& state = *parts_.state;
        if (is_new_session) clients_.note_new_upstream_session();
        const UA_DateTime started = parts_.link->facts().start_time;
        if (is_new_session && started != state.start_time) {
            // By now, the ids of the gateway's subscriptions may be another client's.
            for (const shared_subscription& one : std::vector{state.subscriptions})
                state.lose(one, "the upstream server has restarted");
        }
        state.start_time = started;
        state.has_changed = true;
        messages_.note_connection(is_new_session);
        follow_namespaces();
        items_.retry_soon();
    }

    void go_down() const {
        parts_.feeds->is_cut_off = true;
        const duraq::ticks since = parts_.state->silent_since();
        for (const shared_feed& one : parts_.feeds->all()) {
            parts_.feeds->show(*one, UA_STATUSCODE_BADNOCOMMUNICATION, since);
            if (one->has_events() && one->state == feed::phase::wanted) parts_.feeds->mark_gap(*one);
        }
    }

    void follow_namespaces() {
        upstream_state& state = *parts_.state;
        const std::vector<std::string>& present = parts_.link->facts().namespaces;
        const auto shared =
            static_cast<std::size_t>(std::ranges::mismatch(present, state.namespaces).in1 - present.begin());
        if (shared == present.size() && shared == state.namespace_count) return;
        if (shared < state.namespace_count) {
            for (const shared_subscription& one : std::vector{state.subscriptions})
                parts_.give_up(one, "the upstream server has renumbered its namespaces");
        }
        const bool has_moved = shared < std::min(present.size(), state.namespaces.size());
        // Do not shorten the list: a starting server may add the rest soon, and a backlog needs their indexes.
        if (shared < present.size()) state.namespaces = present;
        state.namespace_count = present.size();
        state.has_changed = true;
        parts_.feeds->store().set_namespaces(state.namespaces);
        items_.retry_soon();
        if (!has_moved) return;
        (*parts_.log)(log_level::warning,
                      "the upstream server has other namespaces now, so each client must connect again");
        clients_.end_all_sessions();
    }

    shared_parts parts_;
    reception clients_;
    subscriber items_{parts_};
    receiver messages_{parts_, items_};
};

} // namespace gateway
