#pragma once

#include <duraq/maintenance/metrics.hpp>
#include <duraq/open62541/detail/hook_table.hpp>
#include <duraq/subscription/detail/opcua_reader.hpp>
#include <duraq/subscription/detail/reader_presence.hpp>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

// For the host of a running server. Nothing here checks who asks.
//
// Threads: call these wherever UA_Server_write may be called, a method's callback included, but not from a callback
// that sampling or duraq's options run. Any thread may call statistics() and prometheus_metrics().
//
// Errors: errc::invalid_state if the server has no durable subscriptions, and those of basic_store. An erasure is
// synced, and throws errc::not_synced if that fails.
namespace duraq::open62541 {

struct item_summary {
    std::uint32_t id = 0;
    /// Such as `ns=1;s=Level`. A client chose it, so pass it through printable() for a log or a terminal.
    std::string node{};
    /// How many wait in its queue or recording, or for a kept client's item how many it has yet to acknowledge.
    std::uint32_t values = 0;
    std::uint32_t capacity = 0;
};

struct subscription_summary {
    std::uint32_t id = 0;
    identity owner{};
    /// A keep rule applies to it.
    bool kept = false;
    /// A client is publishing for it.
    bool connected = false;
    /// 0 if it is not known.
    ticks last_seen = 0;
    /// If the server keeps running. 0 while it is connected.
    ticks expires = 0;
    /// In the order of their ids.
    std::vector<item_summary> items{};
    /// The subscription belongs to no client: its items are a kept user's recordings. It counts as connected while a
    /// client reads any of them, and it expires with the first backlog of an absent client.
    bool holds_recordings = false;
};

namespace detail {

[[nodiscard]] inline UA_Server* existing(UA_Server* server) {
    if (server == nullptr || adapter_of(server) == nullptr)
        fail(errc::invalid_state, "this server has no durable subscriptions");
    return server;
}

/// The server's adapter, locked, and up to date about which clients are there.
struct host_access {
    explicit host_access(UA_Server* server) : held{existing(server)}, state{*adapter_of(server)} {
        for (auto& [session, one] : state.clients) state.notice_lost_channel(one);
    }

    /// Tells open62541 and the client, and waits until a power cut cannot bring back what was erased.
    [[nodiscard]] bool after_erasing(bool erased) const {
        // First, since open62541 refuses a session's waiting requests when its last subscription goes.
        state.logging_failure([this] { state.pump.lend_needed_requests(); });
        state.follow_engine();
        state.pump.run_soon();
        if (erased && state.sync_before_answering() != status::good)
            duraq::detail::fail(errc::not_synced, "it was erased, but that is not on disk yet; the log has the cause");
        return erased;
    }

    server_lock held;
    adapter& state;
};

[[nodiscard]] inline subscription_summary summary_of(recorder<store_type>& recordings,
                                                     const duraq::detail::kept_user& user) {
    using access = duraq::detail::recorder_access;
    subscription_summary made{.id = user.id, .owner = user.owner, .kept = true, .holds_recordings = true};
    duraq::detail::presence_of_readers readers{user.lifetime(), access::parts(recordings).clock.running_time(), now()};
    for (const auto& [key, id] : user.recordings) {
        auto& one = *access::find(recordings, id);
        made.items.push_back({id, duraq::detail::opcua::target_text(one.record().target, true),
                              one.handle().status().size(), one.record().settings.queue_size});
        for (const auto& bookmark : one.bookmarks().all) readers.add(bookmark);
    }
    made.connected = readers.total.connected;
    made.last_seen = readers.total.last_seen;
    made.expires = readers.total.expires;
    return made;
}

} // namespace detail

/// The statistics of the server's store, with a mirror's lag.
[[nodiscard]] inline store_statistics statistics(UA_Server* server) {
    return detail::adapter_of(detail::existing(server))->store.store().statistics();
}

/// duraq::prometheus_metrics() of the server's store. It does not lock the server.
[[nodiscard]] inline std::string prometheus_metrics(UA_Server* server) {
    return duraq::prometheus_metrics(detail::adapter_of(detail::existing(server))->store.store());
}

/// The durable and kept subscriptions, and one for each user's recordings, in the order of their ids.
[[nodiscard]] inline std::vector<subscription_summary> list_subscriptions(UA_Server* server) {
    const detail::host_access access{server};
    std::vector<subscription_summary> found;
    access.state.engine.for_each_durable([&](auto& one, const duraq::detail::presence& client) {
        const subscription_record& record = one.record();
        auto& items = found
                          .emplace_back(subscription_summary{record.id, record.owner, record.kept.has_value(),
                                                             client.connected, client.last_seen, client.expires})
                          .items;
        found.back().owner.issued_token.clear();
        one.items.for_each([&](const auto& item) {
            items.push_back({item.record.id, duraq::detail::opcua::target_text(item.record.target, true),
                             access.state.engine.backlog_of(record.owner, item), item.record.settings.queue_size});
        });
    });
    auto& recordings = access.state.engine.recordings();
    for (const auto& [key, user] : duraq::detail::recorder_access::users(recordings))
        found.push_back(detail::summary_of(recordings, user));
    for (subscription_summary& one : found) std::ranges::sort(one.items, {}, &item_summary::id);
    std::ranges::sort(found, {}, &subscription_summary::id);
    return found;
}

/// Erases a durable subscription with all its data, also one that could not be restored. A kept client's takes its
/// bookmarks with it, and a user's recordings take all that user's kept subscriptions. A connected client is told
/// Bad_Timeout, as when it expires. Returns false if there is none.
inline bool erase_subscription(UA_Server* server, std::uint32_t subscription_id) {
    const detail::host_access access{server};
    return access.after_erasing(access.state.engine.erase_for_host(subscription_id));
}

/// Erases a recording, or an absent kept client's item with its bookmark. That client's other bookmarks stay, but its
/// subscription ends. Returns false if there is none. Throws errc::in_use if a client of it is connected, and
/// errc::invalid_argument if no keep rule applies: that client would not notice that the item is gone.
inline bool erase_kept_item(UA_Server* server, std::uint32_t subscription_id, std::uint32_t item_id) {
    const detail::host_access access{server};
    return access.after_erasing(access.state.engine.erase_kept_item(subscription_id, item_id));
}

} // namespace duraq::open62541
