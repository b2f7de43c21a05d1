#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/messages.hpp>
#include <duraq/open62541/detail/sampling.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace duraq::open62541::detail {

/// Runs the engine from the server's event loop. Publish requests wait in open62541's queue, where ordinary
/// subscriptions find them, and are lent to the engine only while it has something to send.
class publisher {
public:
    publisher(core& state, sampling& samplers) noexcept : state_{&state}, samplers_{&samplers} {}
    publisher(const publisher&) = delete;
    publisher& operator=(const publisher&) = delete;
    ~publisher() { cancel_timer(); }

    /// Runs the engine after the response to the present request has gone out.
    void run_soon() noexcept { run_at(state_->steady_time()); }

    /// Whether durable subscriptions get the arriving Publish request before ordinary subscriptions do.
    [[nodiscard]] bool claims_request(const duraq_ua_session* session) noexcept {
        client* caller = state_->find_client(session);
        if (caller == nullptr || !wants_requests(*caller)) return false;
        // Durable and ordinary subscriptions take turns, so that a backlog of one kind does not starve the other.
        caller->durable_turn = !caller->durable_turn;
        return caller->durable_turn || caller->stack.facts().subscription_count == 0;
    }

    void note_request(const duraq_ua_session* session) noexcept {
        client* caller = state_->find_client(session);
        if (caller == nullptr) return;
        caller->has_published = true;
        caller->first_publish_due.reset();
        if (!wants_requests(*caller)) return;
        state_->logging_failure([&] { lend_requests(*caller); });
        run_soon();
    }

    /// Some clients come back to their subscription and then never publish. See reconnect_idle_clients().
    void await_first_publish(client& returned) noexcept {
        if (!returned.has_published) returned.first_publish_due = state_->steady_time() + longest_wait_for_publish;
    }

    void note_new_channel(client& moved) noexcept {
        moved.has_published = false;
        moved.has_moved = true;
        const auto is_own = [&](const auto& one) { return one.second.stack.session() == moved.stack.get(); };
        if (std::ranges::any_of(state_->durables, is_own)) await_first_publish(moved);
    }

    /// Lends several requests at once, so that their messages share a sync.
    void lend_requests(client& owner) {
        while (owner.lent.size() < max_lent_requests) {
            auto request = owner.stack.take_request();
            if (!request) return;
            owner.lent.emplace(++last_handle_, std::move(*request));
            state_->engine.publish(owner.id, last_handle_);
        }
    }

    void lend_needed_requests() {
        for (auto& [session, owner] : state_->clients) {
            if (state_->engine.needs_request(owner.id)) lend_requests(owner);
        }
    }

private:
    static constexpr std::size_t max_lent_requests = 32;
    static constexpr ticks longest_wait_for_publish = 15 * ticks_per_second;
    /// No thread can wake open62541's loop, so the publisher polls for syncs. That loop spins on a wait below 1 ms.
    static constexpr ticks disk_poll_interval = ticks_per_millisecond * 11 / 10;

    [[nodiscard]] bool wants_requests(const client& caller) const noexcept {
        return !caller.lent.empty() || state_->engine.needs_request(caller.id);
    }

    void cancel_timer() noexcept {
        if (timer_ != 0) UA_Server_removeCallback(state_->server, std::exchange(timer_, 0));
    }

    void run_at(ticks time) noexcept {
        if (timer_ != 0 && timer_due_ <= time) return;
        cancel_timer();
        timer_due_ = time;
        // Not a one-shot timer: open62541 divides by the interval of each timer that is near a new one.
        const double delay_ms =
            std::max(static_cast<double>(time - state_->steady_time()) / ticks_per_millisecond, 0.001);
        if (duraq_ua_add_timer(state_->config().eventLoop, on_timer, this, delay_ms, &timer_) != UA_STATUSCODE_GOOD)
            state_->log(log_topic::failure, "there is no memory for a timer, so publishing waits for the next request");
    }

    static void on_timer(void* application, void* /*data*/) noexcept {
        auto& self = *static_cast<publisher*>(application);
        const server_lock held{self.state_->server};
        self.cancel_timer();
        try {
            self.run();
        } catch (...) {
            self.state_->log(log_topic::failure, "publishing failed: {}", current_failure());
            self.run_at(self.state_->steady_time() + ticks_per_second);
        }
    }

    /// asyncua does not publish after it has transferred a subscription to a new session, but it does on a new channel.
    /// gopcua does not publish after it has moved its session to a new channel, but it does in a new session.
    void reconnect_idle_clients() {
        // Search from the start each time, since closing one session can remove others.
        while (client* idle = find_idle_client()) {
            idle->first_publish_due.reset();
            state_->log(
                log_topic::refused, "{} has come back but does not publish, so its {} closed; its subscriptions stay",
                duraq::detail::logged_identity{&idle->who}, idle->has_moved ? "session and channel are" : "channel is");
            duraq_ua_close_channel(idle->stack.get());
            if (idle->has_moved) UA_Server_closeSession(state_->server, idle->stack.facts().id);
        }
    }

    [[nodiscard]] client* find_idle_client() {
        for (auto& [session, one] : state_->clients) {
            state_->notice_lost_channel(one);
            const auto is_own = [own = session](const auto& each) { return each.second.stack.session() == own; };
            if (one.first_publish_due && (one.channel == 0 || std::ranges::none_of(state_->durables, is_own)))
                one.first_publish_due.reset();
            if (!one.first_publish_due) continue;
            if (*one.first_publish_due <= state_->steady_time()) return &one;
            run_at(*one.first_publish_due);
        }
        return nullptr;
    }

    void run() {
        reconnect_idle_clients();
        send_responses();
        lend_needed_requests();
        send_responses();
        for (auto& [session, owner] : state_->clients) {
            while (const auto handle = state_->engine.withdraw_request(owner.id))
                owner.stack.put_back(std::move(owner.lent.extract(*handle).mapped()));
            if (!owner.lent.empty()) run_at(state_->steady_time() + disk_poll_interval);
        }
        if (samplers_->remove_ended()) run_soon();
        if (const auto next = samplers_->review_rights()) run_at(*next);
        if (const auto next = samplers_->retry()) run_at(*next);
        if (const auto next = state_->engine.next_deadline()) run_at(*next);
    }

    void send_responses() {
        auto responses = state_->engine.poll();
        samplers_->follow_engine();
        for (engine_type::response& reply : responses) {
            const std::string stored = state_->engine.take_stored_message(reply.request_handle);
            const auto owner =
                std::ranges::find(state_->clients, reply.session, [](const auto& entry) { return entry.second.id; });
            if (owner == state_->clients.end()) continue;
            if (auto request = owner->second.lent.extract(reply.request_handle))
                send(owner->second, reply, stored, std::move(request.mapped()));
        }
    }

    void send(const client& owner, engine_type::response& reply, std::string_view stored,
              publish_request request) noexcept {
        // The engine does not know of the session's ordinary subscriptions.
        if (reply.status == status::bad_no_subscription && owner.stack.facts().subscription_count != 0)
            return owner.stack.put_back(std::move(request));
        UA_PublishResponse& response = request.response();
        status_code outcome = reply.status;
        const std::uint32_t number = reply.message.sequence_number;
        const bool is_status_change = reply.message.status_change.has_value();
        rendered_counts sent;
        try {
            response.subscriptionId = reply.subscription_id;
            response.moreNotifications = reply.more_notifications;
            const std::size_t room = owner.list_bytes() / sizeof(std::uint32_t);
            const std::span available{reply.available_sequence_numbers};
            assign(response.availableSequenceNumbers, response.availableSequenceNumbersSize,
                   available.last(std::min(available.size(), room - std::min(room, response.resultsSize))));
            sent = render(*state_, std::move(reply.message), response.notificationMessage, stored);
        } catch (...) {
            state_->log(log_topic::failure, "message {} of subscription {} was not sent, and awaits Republish: {}",
                        number, reply.subscription_id, current_failure());
            outcome = status::bad_internal_error;
        }
        owner.stack.respond(std::move(request), outcome);
        if (durable* one = state_->find_durable(reply.subscription_id); one != nullptr && !is_status_change) {
            ++one->counted.responses;
            one->counted.data_changes += sent.data_changes;
            one->counted.events += sent.events;
        }
    }

    core* state_;
    sampling* samplers_;
    std::uint64_t last_handle_ = 0;
    UA_UInt64 timer_ = 0;
    ticks timer_due_ = 0;
};

} // namespace duraq::open62541::detail
