#pragma once

#include <duraq/open62541/detail/core.hpp>
#include <duraq/open62541/detail/messages.hpp>
#include <duraq/open62541/detail/sampling.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

namespace duraq::open62541::detail {

/// Runs the engine from the server's event loop. Publish requests wait in open62541's queue, where ordinary
/// subscriptions find them, and are lent to the engine only while it has something to send.
class publisher {
public:
    publisher(core& state, sampling& samplers) noexcept : state_{&state}, samplers_{&samplers} {}
    publisher(const publisher&) = delete;
    publisher& operator=(const publisher&) = delete;
    ~publisher() { cancel_timer(); }

    /// After the response to the present request has gone out.
    void run_soon() noexcept { run_at(state_->steady_time()); }

    /// It throws only before the request has been queued.
    UA_StatusCode publish(client& caller, const UA_PublishRequest& request, std::uint32_t request_id) {
        const bool wanted = state_->engine.needs_request(caller.id) || !caller.lent.empty();
        UA_StatusCode status = UA_STATUSCODE_GOOD;
        if (wanted && caller.stack.subscription_count() == 0) {
            caller.stack.put_back(caller.stack.accept(request, request_id));
        } else {
            // By turns, so that a backlog on one side does not starve the other.
            if (wanted) caller.durable_turn = !caller.durable_turn;
            status = caller.stack.queue(request, request_id, wanted && caller.durable_turn);
        }
        if (wanted) attempt([&] { lend_requests(caller); });
        if (wanted) run_soon();
        return status;
    }

    /// Several at once, so that their messages share a commit.
    void lend_requests(client& owner) {
        while (owner.lent.size() < max_lent_requests) {
            auto request = owner.stack.take_request();
            if (!request) return;
            owner.lent.emplace(++last_handle_, std::move(*request));
            state_->engine.publish(owner.id, last_handle_);
        }
    }

private:
    static constexpr std::size_t max_lent_requests = 32;
    /// No thread can wake open62541's loop, so it asks for the disk's progress. It spins on a wait below 1 ms.
    static constexpr ticks disk_poll_interval = ticks_per_millisecond * 11 / 10;

    [[nodiscard]] UA_EventLoop* loop() const noexcept { return state_->config().eventLoop; }

    void cancel_timer() noexcept {
        if (timer_ != 0) loop()->removeCyclicCallback(loop(), std::exchange(timer_, 0));
    }

    void run_at(ticks time) noexcept {
        if (timer_ != 0 && timer_due_ <= time) return;
        cancel_timer();
        timer_due_ = time;
        // Not a one-shot timer: open62541 divides by the interval of each timer that is near a new one.
        const double delay_ms =
            std::max(static_cast<double>(time - state_->steady_time()) / ticks_per_millisecond, 0.001);
        if (loop()->addCyclicCallback(loop(), on_timer, this, nullptr, delay_ms, nullptr,
                                      UA_TIMER_HANDLE_CYCLEMISS_WITH_BASETIME, &timer_) != UA_STATUSCODE_GOOD)
            state_->log(log_level::error, "there is no memory for a timer, so publishing waits for the next request");
    }

    static void on_timer(void* application, void* /*data*/) noexcept {
        auto& self = *static_cast<publisher*>(application);
        const server_lock held{self.state_->server};
        self.cancel_timer();
        try {
            self.run();
        } catch (...) {
            self.state_->log(log_level::error, "publishing failed: {}", current_failure());
            self.run_at(self.state_->steady_time() + ticks_per_second);
        }
    }

    void run() {
        send_responses();
        for (auto& [session, owner] : state_->clients) {
            if (state_->engine.needs_request(owner.id)) lend_requests(owner);
        }
        send_responses();
        for (auto& [session, owner] : state_->clients) {
            while (const auto handle = state_->engine.withdraw_request(owner.id))
                owner.stack.put_back(std::move(owner.lent.extract(*handle).mapped()));
            if (!owner.lent.empty()) run_at(state_->steady_time() + disk_poll_interval);
        }
        if (const auto next = samplers_->retry()) run_at(*next);
        if (const auto next = state_->engine.next_deadline()) run_at(*next);
    }

    void send_responses() {
        const auto responses = state_->engine.poll();
        state_->remove_deleted_twins();
        for (const engine_type::response& reply : responses) {
            const auto owner =
                std::ranges::find(state_->clients, reply.session, [](const auto& entry) { return entry.second.id; });
            if (owner == state_->clients.end()) continue;
            if (auto request = owner->second.lent.extract(reply.request_handle))
                send(owner->second, reply, std::move(request.mapped()));
        }
    }

    void send(const client& owner, const engine_type::response& reply, publish_request request) noexcept {
        // The engine does not know of the session's ordinary subscriptions.
        if (reply.status == status::bad_no_subscription && owner.stack.subscription_count() != 0)
            return owner.stack.put_back(std::move(request));
        UA_PublishResponse& response = request.response();
        status_code outcome = reply.status;
        try {
            response.subscriptionId = reply.subscription_id;
            response.moreNotifications = reply.more_notifications;
            const std::size_t room = owner.list_bytes() / sizeof(std::uint32_t);
            const std::span available{reply.available_sequence_numbers};
            assign(response.availableSequenceNumbers, response.availableSequenceNumbersSize,
                   available.last(std::min(available.size(), room - std::min(room, response.resultsSize))));
            render(*state_, reply.message, response.notificationMessage);
        } catch (...) {
            state_->log(log_level::error, "message {} of subscription {} was not sent, and awaits Republish: {}",
                        reply.message.sequence_number, reply.subscription_id, current_failure());
            outcome = status::bad_internal_error;
        }
        owner.stack.respond(std::move(request), outcome);
    }

    core* state_;
    sampling* samplers_;
    std::uint64_t last_handle_ = 0;
    UA_UInt64 timer_ = 0;
    ticks timer_due_ = 0;
};

} // namespace duraq::open62541::detail
