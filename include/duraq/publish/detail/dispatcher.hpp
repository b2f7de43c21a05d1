#pragma once

#include <duraq/publish/detail/subscription.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Sessions, timers, and the matching of Publish requests with what subscriptions have to say.
template <any_subscription_store Store>
class dispatcher {
public:
    using response = publish_response<typename Store::value_type, typename Store::event_type>;
    struct session;

    /// A subscription, and its place in the schedule.
    struct scheduled {
        subscription<Store> own;
        session* client = nullptr;
        /// When the present interval ends, and when the timer next fires. Without a client, the timer may fire later.
        ticks next_tick = 0;
        ticks wakes_at = 0;
        std::uint64_t idle_intervals = 0;
        /// The client's count of requests at the last tick.
        std::uint64_t requests_seen = 0;
        /// The subscription owes its client a message or a keep-alive.
        bool due = false;
        /// The first message or keep-alive has gone out. OPC UA wants one at the end of the first interval.
        bool greeted = false;
        /// The client has been told that more notifications wait, and sends several requests at once.
        bool draining = false;
        /// The subscription is in its client's `active` list.
        bool active = false;
        std::uint64_t turn = 0;
        /// The last time at which the subscription owed its client nothing, or sent something.
        ticks served_at = 0;
        /// The subscription's longest recent wait for a Publish request.
        ticks last_wait = 0;

        [[nodiscard]] std::uint32_t id() const noexcept { return own.record().id; }
        [[nodiscard]] bool is_connected() const noexcept { return client != nullptr && client->has_channel; }
    };

    struct request {
        std::uint64_t handle = 0;
        std::vector<status_code> acknowledgement_results;
    };

    /// A status change for a subscription that the session no longer has.
    struct notice {
        std::uint32_t subscription_id;
        std::uint32_t sequence_number;
        status_code status;
    };

    struct session {
        session_id id;
        identity who;
        std::uint32_t max_bytes = 0;
        std::set<scheduled*> subscriptions{};
        /// The subscriptions that are due or have unsent messages.
        std::vector<scheduled*> active{};
        std::deque<request> requests{};
        std::uint64_t requests_received = 0;
        std::list<notice> notices{};
        /// The session may have something to send, and is in `awake_`.
        bool awake = false;
        bool has_channel = true;
        /// Shared by the session's kept items. Null until the first kept subscription connects.
        std::shared_ptr<kept_session> kept{};
    };

    dispatcher(shared_parts<Store>& parts, overflow_renderer<Store> render_overflow)
        : parts_{&parts}, render_overflow_{std::move(render_overflow)} {}

    std::unordered_map<session_id, session> sessions;
    std::unordered_map<std::uint32_t, scheduled> subscriptions;
    publish_statistics totals;
    /// How many messages one poll() may store ahead of requests. A low limit avoids delaying responses that are ready.
    std::size_t most_ahead_per_poll = SIZE_MAX;
    /// A subscription may have gained or lost its client, which the next poll() notes.
    bool clients_changed = false;
    /// For the responses whose messages are not decoded: the request's handle, and the message's bytes.
    std::vector<std::pair<std::uint64_t, std::string>> stored_messages;

    void open(session client) {
        if (awake_.capacity() <= sessions.size()) awake_.reserve((2 * sessions.size()) + 1);
        sessions.emplace(session_id{client.id}, std::move(client));
    }

    scheduled& add(subscription_record record, bool durable) {
        const std::uint32_t id = record.id;
        scheduled added{{*parts_, std::move(record), durable}};
        added.wakes_at = added.next_tick = parts_->options.steady_clock() + interval_of(added);
        timers_.emplace(added.next_tick, id);
        clients_changed = true;
        return subscriptions.emplace(id, std::move(added)).first->second;
    }

    /// Call this after the subscription's publishing interval has changed.
    void restart_timer(scheduled& one) {
        const ticks when = parts_->options.steady_clock() + interval_of(one);
        wake_at(one, when);
        one.next_tick = when;
    }

    /// Moves the subscription to `client`, or detaches it if that is null. The former session gets `farewell`, if set.
    void assign(scheduled& one, session* client, std::optional<status_code> farewell = {}) {
        // The allocations come first, since they can throw.
        std::list<notice> told;
        if (farewell && one.client != nullptr) told.push_back({one.id(), one.own.next_number(), *farewell});
        if (client != nullptr) {
            client->active.reserve(client->subscriptions.size() + 1);
            client->subscriptions.insert(&one);
            std::erase_if(client->notices, [&](const notice& old) { return old.subscription_id == one.id(); });
        }
        clients_changed = true;
        one.draining = false;
        deactivate(one);
        if (session* previous = std::exchange(one.client, client)) {
            previous->subscriptions.erase(&one);
            previous->notices.splice(previous->notices.end(), told);
            wake(*previous);
        }
        one.own.disconnect();
        connect(one);
        refresh(one);
    }

    /// If the subscription has a client: resumes its timer, and gives its kept items their bookmarks. Each publishing
    /// interval retries what failed.
    void connect(scheduled& one) noexcept {
        if (!one.is_connected()) return;
        try {
            wake_at(one, one.next_tick);
            if (!one.own.record().kept || one.own.link.is_complete()) return;
            if (!one.client->kept) one.client->kept = std::make_shared<kept_session>(kept_session{one.client->who});
            one.served_at = parts_->options.steady_clock();
            one.own.link.open(one.own.items, one.client->kept, one.own.stores_messages());
        } catch (...) {
            one.own.log_once(current_failure());
        }
    }

    /// Call this after anything that may change whether the subscription has messages to send.
    void refresh(scheduled& one) { one.due || one.own.unsent_count() != 0 ? activate(one) : deactivate(one); }

    /// The subscription will be served at the next request, without waiting for its interval.
    void make_due(scheduled& one) {
        one.due = true;
        activate(one);
    }

    /// No answer can reach the client, so its requests must not use up messages.
    void close_channel(session& client) {
        client.has_channel = false;
        clients_changed = true;
        for (scheduled* one : client.subscriptions) {
            one->draining = false;
            one->own.disconnect();
        }
        while (!client.requests.empty()) answer(client, {.status = status::bad_secure_channel_closed});
    }

    /// Removes the subscription from the schedule, but not from the store. The returned node owns the subscription.
    auto drop(scheduled& one, std::optional<status_code> farewell = {}) {
        assign(one, nullptr, farewell);
        timers_.erase({one.wakes_at, one.id()});
        return subscriptions.extract(one.id());
    }

    /// Deletes the subscription and its data.
    void erase(scheduled& one, std::optional<status_code> farewell = {}) {
        const std::uint32_t id = one.id();
        const auto gone = std::make_shared<typename decltype(subscriptions)::node_type>();
        const auto let_go = [&] {
            one.own.disconnect();
            parts_->feeds.release_all(one.own.items);
            std::erase_if(parts_->feeds.spare, [id](queue_key ids) { return ids.subscription == id; });
            *gone = drop(one, farewell);
        };
        recorder_access::parts(parts_->recordings)
            .erase_subscription(id, one.own.durable(), one.own.items.size(), let_go,
                                [gone] { return gone->mapped().own.items.remove_any(); });
        if (parts_->options.on_deleted) parts_->options.on_deleted(id);
    }

    void enqueue(session& client, request next) {
        make_room_for_answer();
        client.requests.push_back(std::move(next));
        ++client.requests_received;
        if (!client.has_channel) return answer(client, {.status = status::bad_secure_channel_closed});
        if (client.requests.size() > most_requests(client))
            answer(client, {.status = status::bad_too_many_publish_requests});
        wake(client);
    }

    void refuse(session_id id, std::uint64_t request_handle, status_code reason) {
        outbox_.push_back({id, request_handle, reason});
    }

    /// The session must have no subscriptions left.
    void close(session& client) {
        while (!client.requests.empty()) answer(client, {.status = status::bad_session_closed});
        DURAQ_ASSERT(client.subscriptions.empty() && client.active.empty());
        std::erase(awake_, &client);
        sessions.erase(session_id{client.id});
    }

    [[nodiscard]] static bool needs_request(const session& client) noexcept {
        std::size_t wanted = client.notices.size();
        for (const scheduled* one : client.active) wanted += std::max<std::size_t>(one->own.unsent_count(), 1);
        return wanted > client.requests.size();
    }

    [[nodiscard]] static std::optional<std::uint64_t> withdraw_request(session& client) noexcept {
        std::size_t spoken_for = client.notices.size();
        for (const scheduled* one : client.active) spoken_for += one->own.unsent_count();
        if (client.requests.size() <= spoken_for) return std::nullopt;
        const std::uint64_t handle = client.requests.back().handle;
        client.requests.pop_back();
        return handle;
    }

    [[nodiscard]] std::optional<ticks> next_deadline() const {
        if (has_work_ || !outbox_.empty()) return parts_->options.steady_clock();
        const std::optional<ticks> sweep = parts_->recordings.next_deadline();
        if (timers_.empty()) return sweep;
        return std::min(timers_.begin()->first, sweep.value_or(timers_.begin()->first));
    }

    [[nodiscard]] bool waits_for_disk() const noexcept { return !awake_.empty(); }

    [[nodiscard]] std::vector<response> poll() {
        const ticks time = parts_->options.steady_clock();
        parts_->log.end_minutes(time);
        parts_->recordings.poll();
        while (!timers_.empty() && timers_.begin()->first <= time) {
            const auto found = subscriptions.find(timers_.begin()->second);
            if (found != subscriptions.end() && found->second.wakes_at == timers_.begin()->first) {
                tick(found->second, time);
            } else {
                timers_.erase(timers_.begin());
            }
        }
        if (std::exchange(clients_changed, false)) {
            for (auto& [id, one] : subscriptions) one.own.note_presence(one.is_connected());
        }
        ahead_left_ = most_ahead_per_poll;
        for (std::size_t index = 0; index < awake_.size();) {
            if (serve(*awake_[index]) || ahead_left_ == 0) {
                ++index;
            } else {
                std::exchange(awake_[index], awake_.back())->awake = false;
                awake_.pop_back();
            }
        }
        has_work_ = ahead_left_ == 0;
        return std::exchange(outbox_, {});
    }

private:
    using unsent_message = typename subscription<Store>::unsent_message;

    /// If a kept client takes nothing for this long, the values that piled up are paced like a backlog.
    static constexpr ticks longest_stall = 5 * ticks_per_second;

    /// OPC 10000-4, 5.14.5.1: a session may queue more requests than it has subscriptions.
    [[nodiscard]] std::size_t most_requests(const session& client) const noexcept {
        return std::max<std::size_t>(parts_->options.max_publish_requests, client.subscriptions.size() + 1);
    }

    [[nodiscard]] static ticks interval_of(const scheduled& one) noexcept {
        return static_cast<ticks>(
            within(one.own.record().settings.publishing_interval_ms * ticks_per_millisecond, 1, 1e16));
    }

    void wake_at(scheduled& one, ticks when) {
        if (when == one.wakes_at) return;
        timers_.emplace(when, one.id());
        timers_.erase({one.wakes_at, one.id()});
        one.wakes_at = when;
    }

    /// A subscription without a client only needs its lifetime checked. All of them wake together, every few seconds.
    void sleep(scheduled& one, ticks time) {
        constexpr ticks longest_sleep = 10 * ticks_per_second;
        const subscription_record& record = one.own.record();
        const std::uint32_t left =
            record.settings.lifetime_count - std::min(record.lifetime_used, record.settings.lifetime_count);
        // Wake early enough to expire on time, and to store the used lifetime at each hundredth.
        const ticks skipped = std::min<ticks>(left - 1, record.settings.lifetime_count / 100);
        const ticks latest = one.next_tick + (std::min(skipped, longest_sleep / interval_of(one)) * interval_of(one));
        wake_at(one, std::clamp(((time / longest_sleep) + 1) * longest_sleep, one.next_tick, latest));
    }

    /// Cannot fail, since open() reserved a place.
    void wake(session& client) noexcept {
        if (!std::exchange(client.awake, true)) awake_.push_back(&client);
        has_work_ = true;
    }

    void activate(scheduled& one) {
        if (one.client == nullptr || std::exchange(one.active, true)) return;
        one.turn = ++turns_;
        one.client->active.push_back(&one);
        wake(*one.client);
    }

    static void deactivate(scheduled& one) noexcept {
        if (std::exchange(one.active, false)) std::erase(one.client->active, &one);
    }

    void tick(scheduled& one, ticks time) {
        const ticks intervals = ((time - one.next_tick) / interval_of(one)) + 1;
        wake_at(one, one.next_tick + (intervals * interval_of(one)));
        one.next_tick = one.wakes_at;
        const subscription_record& record = one.own.record();
        one.idle_intervals += static_cast<std::uint64_t>(intervals);
        connect(one);
        try {
            one.own.start_interval(time);
        } catch (const error& failure) {
            one.own.log_once(failure.what());
        }
        if (!one.due) one.served_at = time;
        if (one.own.has_notifications() || !one.greeted || one.idle_intervals >= record.settings.keep_alive_count)
            make_due(one);

        session* client = one.client;
        const bool present = client != nullptr && (std::exchange(one.requests_seen, client->requests_received) !=
                                                       client->requests_received ||
                                                   !client->requests.empty());
        const std::uint64_t used = present ? 0 : record.lifetime_used + static_cast<std::uint64_t>(intervals);
        try {
            if (used < record.settings.lifetime_count) {
                one.own.set_lifetime_used(static_cast<std::uint32_t>(used));
                if (!one.is_connected()) sleep(one, time);
                return one.own.note_presence(one.is_connected());
            }
            const std::uint32_t id = one.id();
            const std::size_t items = one.own.items.size();
            const identity owner = record.owner;
            erase(one, status::bad_timeout);
            ++totals.subscriptions_expired;
            parts_->log.write(log_topic::expired, "subscription {} has expired, with {} items of {}", id, items,
                              logged_identity{&owner});
        } catch (const error& failure) {
            one.own.log_once(failure.what());
        }
    }

    void make_room_for_answer() {
        if (outbox_.size() == outbox_.capacity()) outbox_.reserve((2 * outbox_.size()) + 1);
    }

    void answer(session& client, response reply) {
        DURAQ_ASSERT(!client.requests.empty());
        make_room_for_answer();
        reply.session = client.id;
        reply.request_handle = client.requests.front().handle;
        reply.acknowledgement_results = std::move(client.requests.front().acknowledgement_results);
        outbox_.push_back(std::move(reply));
        client.requests.pop_front();
    }

    /// The eligible subscription with the highest priority. Among equals, the longest wait wins.
    template <std::predicate<const scheduled&> Eligible>
    [[nodiscard]] static scheduled* first_of(const session& client, const Eligible& eligible) {
        const auto rank = [](const scheduled* one) {
            return std::pair{-int{one->own.record().settings.priority}, one->turn};
        };
        scheduled* best = nullptr;
        for (scheduled* one : client.active) {
            if ((best == nullptr || rank(one) < rank(best)) && eligible(*one)) best = one;
        }
        return best;
    }

    /// Says whether requests are left waiting for the disk.
    bool serve(session& client) {
        for (; !client.requests.empty() && !client.notices.empty(); client.notices.pop_front()) {
            const notice& next = client.notices.front();
            answer(client, {.subscription_id = next.subscription_id,
                            .message = {.sequence_number = next.sequence_number,
                                        .publish_time = parts_->options.wall_clock(),
                                        .status_change = next.status}});
        }
        while (!client.requests.empty() && client.subscriptions.empty())
            answer(client, {.status = status::bad_no_subscription});
        while (send_one(client) || prepare_one(client)) {}
        return !client.requests.empty() && !client.active.empty();
    }

    bool send_one(session& client) {
        scheduled* one = client.requests.empty()
                             ? nullptr
                             : first_of(client, [](const scheduled& each) { return each.own.can_send(); });
        if (one == nullptr) return false;
        make_room_for_answer();
        if (!parts_->decodes_messages) stored_messages.reserve(stored_messages.size() + 1);
        auto available = one->own.available_sequence_numbers();
        available.push_back(one->own.next_number());
        unsent_message message = one->own.send();
        const bool more = one->own.unsent_count() != 0 || (one->due && one->own.has_notifications());
        deliver(*one, std::move(message), std::move(available), more);
        return true;
    }

    /// Starts a message, or sends a keep-alive, for a request that no unsent message will take.
    bool prepare_one(session& client) {
        std::size_t unsent = 0;
        for (const scheduled* each : client.active) unsent += each->own.unsent_count();
        const bool has_request = client.requests.size() > unsent;
        scheduled* one = first_of(client, [&](const scheduled& each) {
            const bool ahead = ahead_left_ != 0 && each.draining &&
                               (each.own.stores_messages() || !each.own.record().kept) &&
                               each.own.has_notifications() && each.own.unsent_count() < parts_->options.messages_ahead;
            return each.due && each.own.can_prepare() && (has_request || ahead);
        });
        if (one == nullptr) return false;
        if (!has_request) --ahead_left_;
        if (one->own.record().kept) {
            const ticks time = parts_->options.steady_clock();
            const ticks wait = time - one->served_at;
            // Restart the pace only after an unusual wait. Otherwise a client that is always slow would never catch up.
            if (wait >= std::max(longest_stall, 3 * one->last_wait)) one->own.restart_pace();
            one->served_at = time;
            one->last_wait = std::max(wait, one->last_wait - (one->last_wait / 16));
        }

        bool prepared = false;
        try {
            prepared = one->own.has_notifications() &&
                       one->own.prepare_message(client.max_bytes, most_requests(client), render_overflow_, totals);
        } catch (...) {
            one->own.log_once(current_failure());
        }
        one->due = prepared && one->own.has_notifications();
        one->turn = ++turns_;
        if (one->own.unsent_count() != 0) return true;
        deactivate(*one);
        if (has_request && (!one->greeted || one->idle_intervals >= one->own.record().settings.keep_alive_count)) {
            deliver(*one, {{.sequence_number = one->own.next_number(), .publish_time = parts_->options.wall_clock()}},
                    one->own.available_sequence_numbers(), false);
        }
        return true;
    }

    void deliver(scheduled& one, unsent_message next, std::vector<std::uint32_t>&& available, bool more) {
        one.greeted = true;
        one.draining = more && (one.draining || one.client->requests.size() > 1);
        one.idle_intervals = 0;
        one.turn = ++turns_;
        refresh(one);
        if (!next.stored.empty())
            stored_messages.emplace_back(one.client->requests.front().handle, std::move(next.stored));
        answer(*one.client, {.subscription_id = one.id(),
                             .message = std::move(next.message),
                             .more_notifications = more,
                             .available_sequence_numbers = std::move(available)});
    }

    shared_parts<Store>* parts_;
    overflow_renderer<Store> render_overflow_;
    std::set<std::pair<ticks, std::uint32_t>> timers_;
    std::vector<session*> awake_;
    bool has_work_ = false;
    std::size_t ahead_left_ = 0;
    std::uint64_t turns_ = 0;
    std::vector<response> outbox_;
};

} // namespace duraq::detail
