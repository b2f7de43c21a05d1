#pragma once

#include "shared_parts.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace gateway {

/// Gives each feed an item at the upstream server, within that server's limits. It has one request under way at a time.
class subscriber {
public:
    explicit subscriber(shared_parts parts) noexcept : parts_{parts} {}

    [[nodiscard]] bool is_busy() const noexcept { return is_busy_; }

    void retry_soon() noexcept { next_retry_ = {}; }

    /// For an item that reports that its node has gone. Many servers would stay silent when the node comes back.
    void lose_node(const shared_feed& one) {
        parts_.state->remove(one);
        one->last.reset();
        refuse(one, UA_STATUSCODE_BADNODEIDUNKNOWN);
    }

    void turn() {
        drop_idle_feeds();
        const time_point now = steady_clock::now();
        upstream_state& state = *parts_.state;
        if (state.has_changed && now >= next_save_) {
            state.save();
            // The whole list is written each time, so a long one is written less often.
            next_save_ = now + (state.item_count() * std::chrono::microseconds{50});
            is_saved_ = true;
        }
        if (is_busy_ || !parts_.link->is_up()) return;
        if (!std::ranges::all_of(state.subscriptions, is_ours)) return;
        for (const shared_subscription& parent : state.subscriptions) {
            if (parent->safe_notifications < parent->agreed_notifications) return shorten_messages(parent);
            if (!parent->unwanted.empty()) return delete_items(parent);
            if (parent->needs_review) return review(parent);
        }
        if (now >= next_retry_) retry_refused();
        create_items();
    }

private:
    static constexpr std::size_t largest_batch = 1000;

    [[nodiscard]] static bool is_ours(const shared_subscription& one) noexcept {
        return one->held_by == upstream_subscription::holder::this_session;
    }

    [[nodiscard]] std::size_t batch_size() const {
        return std::min(batch_size_, parts_.link->facts().limit(upstream_facts::max_items_per_call));
    }

    /// Some servers do not state their limits, but refuse a request that is over them.
    [[nodiscard]] bool shrinks_batch(UA_StatusCode status, std::size_t count) noexcept {
        const bool is_too_much =
            status == UA_STATUSCODE_BADTOOMANYOPERATIONS || status == UA_STATUSCODE_BADREQUESTTOOLARGE ||
            status == UA_STATUSCODE_BADRESPONSETOOLARGE || status == UA_STATUSCODE_BADENCODINGLIMITSEXCEEDED ||
            status == UA_STATUSCODE_BADTOOMANYMONITOREDITEMS;
        if (!is_too_much || count < 2) return false;
        batch_size_ = count / 2;
        return true;
    }

    void drop_idle_feeds() {
        for (const shared_feed& one : std::exchange(parts_.feeds->idle, {})) {
            if (one->has_queues() || one->askers != 0 || one->state == feed::phase::asked) continue;
            if (one->state == feed::phase::live) parts_.state->remove(one);
            parts_.feeds->drop(*one);
        }
    }

    void refuse(const shared_feed& one, UA_StatusCode status) {
        const bool is_news = std::exchange(one->refusal, status) != status;
        one->state = feed::phase::refused;
        refused_.push_back(one);
        parts_.feeds->show(*one, status, duraq::now());
        // Move waiting queues here, so that they show the refusal and do not silently go on with their old feed.
        parts_.feeds->take_joining(one);
        if (!is_news || !one->has_queues()) return;
        if (one->has_events()) parts_.state->mark_gap(*one);
        const bool is_own_limit = parts_.state->item_count() >= parts_.chosen->upstream.max_items;
        (*parts_.log)(log_level::warning, "{} is not monitored: {} ({}). The gateway keeps trying",
                      parts_.feeds->store().name_of(one->item),
                      is_own_limit ? "--max-items is reached" : "the upstream server refuses it",
                      UA_StatusCode_name(status));
    }

    void retry_refused() {
        std::erase_if(refused_, [](const shared_feed& one) { return one->state != feed::phase::refused; });
        parts_.counted->missing_items = refused_.size();
        next_retry_ = steady_clock::now() + std::chrono::milliseconds{std::max<std::size_t>(1000, refused_.size())};
        subscription_refusal_ = UA_STATUSCODE_GOOD;
        if (refused_.empty()) return;
        // Another client of the upstream's may have made room.
        for (const shared_subscription& parent : parts_.state->subscriptions) parent->is_full = false;
        for (const shared_feed& one : std::exchange(refused_, {})) {
            if (one->askers != 0) {
                refused_.push_back(one);
                continue;
            }
            one->state = feed::phase::wanted;
            parts_.feeds->wanted.push_back(one);
        }
    }

    /// The stored list must drop these items first. Otherwise a restart could wait for an item that has gone.
    void delete_items(const shared_subscription& parent) {
        if (parts_.state->has_changed) return;
        try {
            if (std::exchange(is_saved_, false)) parts_.feeds->store().sync();
        } catch (const std::runtime_error& failure) {
            (*parts_.log)(log_level::error, "the list of upstream items is not on disk: {}", failure.what());
        }
        const std::size_t count = std::min(parent->unwanted.size(), batch_size());
        std::vector<std::uint32_t> ids{parent->unwanted.end() - static_cast<std::ptrdiff_t>(count),
                                       parent->unwanted.end()};
        parent->unwanted.resize(parent->unwanted.size() - count);
        is_busy_ = true;
        parts_.link->send(UA_DeleteMonitoredItemsRequest{{}, parent->id, count, ids.data()},
                          [this, parent, ids](const UA_DeleteMonitoredItemsResponse& response) {
                              is_busy_ = false;
                              const UA_StatusCode status = response.responseHeader.serviceResult;
                              if (is_link_failure(status) || shrinks_batch(status, ids.size()))
                                  parent->unwanted.insert(parent->unwanted.end(), ids.begin(), ids.end());
                              for (const shared_subscription& one : parts_.state->subscriptions) one->is_full = false;
                          });
    }

    /// Compares the feeds with the upstream's own list, if it has the method for that.
    void review(const shared_subscription& parent) {
        UA_Variant id{};
        UA_Variant_setScalar(&id, &parent->id, type_of<UA_UInt32>());
        UA_CallMethodRequest call{standard_node(UA_NS0ID_SERVER), standard_node(UA_NS0ID_SERVER_GETMONITOREDITEMS), 1,
                                  &id};
        is_busy_ = true;
        parts_.link->send(UA_CallRequest{{}, 1, &call}, [this, parent](const UA_CallResponse& response) {
            is_busy_ = false;
            parent->needs_review = is_link_failure(response.responseHeader.serviceResult);
            if (response.resultsSize != 1 || response.results->statusCode != UA_STATUSCODE_GOOD ||
                response.results->outputArgumentsSize != 2)
                return;
            const auto ids = elements_of<UA_UInt32>(response.results->outputArguments[0], UA_TYPES_UINT32);
            std::set<std::uint32_t> strays{ids.begin(), ids.end()};
            for (const auto& [handle, one] : std::unordered_map{parent->feeds}) {
                if (strays.erase(one->item_id) != 0 || ids.empty()) continue;
                parts_.state->remove(one);
                parts_.state->begin_again(one);
            }
            parent->unwanted.insert(parent->unwanted.end(), strays.begin(), strays.end());
        });
    }

    [[nodiscard]] UA_CreateSubscriptionRequest subscription_settings() const {
        const upstream_settings& chosen = parts_.chosen->upstream;
        const auto count_in = [&](std::chrono::milliseconds span) {
            return std::max(static_cast<UA_UInt32>(span / chosen.publishing_interval), 1U);
        };
        return {{},
                static_cast<double>(chosen.publishing_interval.count()),
                count_in(chosen.lifetime),
                count_in(std::chrono::milliseconds{500}),
                upstream_subscription::usual_notifications,
                true,
                0};
    }

    void shorten_messages(const shared_subscription& parent) {
        const UA_CreateSubscriptionRequest usual = subscription_settings();
        const std::uint32_t count = parent->safe_notifications;
        is_busy_ = true;
        parts_.link->send(UA_ModifySubscriptionRequest{{},
                                                       parent->id,
                                                       usual.requestedPublishingInterval,
                                                       usual.requestedLifetimeCount,
                                                       usual.requestedMaxKeepAliveCount,
                                                       count,
                                                       0},
                          [this, parent, count](const UA_ModifySubscriptionResponse& response) {
                              is_busy_ = false;
                              if (!is_link_failure(response.responseHeader.serviceResult))
                                  parent->agreed_notifications = count;
                          });
    }

    void create_subscription() {
        is_busy_ = true;
        parts_.link->send(subscription_settings(), [this](const UA_CreateSubscriptionResponse& response) {
            is_busy_ = false;
            if (const UA_StatusCode status = response.responseHeader.serviceResult; status != UA_STATUSCODE_GOOD) {
                if (!is_link_failure(status)) subscription_refusal_ = status;
                return;
            }
            if (const shared_subscription earlier = parts_.state->find(response.subscriptionId))
                parts_.state->lose(earlier, "the upstream server has forgotten their subscription");
            const double keep_alive_ms = response.revisedPublishingInterval * response.revisedMaxKeepAliveCount;
            parts_.state->subscriptions.push_back(std::make_shared<upstream_subscription>(upstream_subscription{
                .id = response.subscriptionId,
                .keep_alive =
                    std::chrono::milliseconds{std::lround(keep_alive_ms > 0 ? std::min(keep_alive_ms, 1e8) : 0)},
                .held_by = upstream_subscription::holder::this_session,
                .heard_at = steady_clock::now()}));
            parts_.state->has_changed = true;
        });
    }

    void create_items() {
        std::deque<shared_feed>& wanted = parts_.feeds->wanted;
        while (!wanted.empty() && wanted.front()->state != feed::phase::wanted) wanted.pop_front();
        if (wanted.empty()) return;
        const upstream_facts& facts = parts_.link->facts();
        const std::size_t most =
            std::min<std::size_t>(parts_.chosen->upstream.max_items, facts.limit(upstream_facts::max_items));
        const std::size_t room = most - std::min(most, parts_.state->item_count());
        if (room == 0) return refuse_wanted(UA_STATUSCODE_BADTOOMANYMONITOREDITEMS);
        const std::size_t most_in_one = facts.limit(upstream_facts::max_items_per_subscription);
        for (const shared_subscription& parent : parts_.state->subscriptions) {
            if (!parent->is_full && parent->feeds.size() < most_in_one)
                return create_items(parent, std::min({room, most_in_one - parent->feeds.size(), batch_size()}));
        }
        if (subscription_refusal_ == UA_STATUSCODE_GOOD) return create_subscription();
        refuse_wanted(parts_.state->subscriptions.empty() ? subscription_refusal_
                                                          : UA_STATUSCODE_BADTOOMANYMONITOREDITEMS);
    }

    void refuse_wanted(UA_StatusCode status) {
        for (const shared_feed& one : std::exchange(parts_.feeds->wanted, {})) {
            if (one->state == feed::phase::wanted) refuse(one, status);
        }
    }

    void create_items(const shared_subscription& parent, std::size_t most) {
        std::vector<shared_feed> batch;
        std::vector<owned<UA_MonitoredItemCreateRequest>> originals;
        std::vector<UA_MonitoredItemCreateRequest> items;
        for (auto& wanted = parts_.feeds->wanted; !wanted.empty() && batch.size() < most; wanted.pop_front()) {
            const shared_feed& one = wanted.front();
            if (one->state != feed::phase::wanted) continue;
            UA_MonitoredItemCreateRequest& item = *originals.emplace_back();
            if (!parts_.feeds->store().fill_request(one->item, parts_.state->namespace_count, item)) {
                refuse(one, UA_STATUSCODE_BADNODEIDUNKNOWN);
                continue;
            }
            do {
                one->handle = ++last_handle_;
            } while (one->handle == 0 || parent->feeds.contains(one->handle));
            one->state = feed::phase::asked;
            // Register the feed now, since the item's first value can arrive before the response.
            parent->feeds.emplace(one->handle, one);
            item.monitoringMode = UA_MONITORINGMODE_REPORTING;
            item.requestedParameters.clientHandle = one->handle;
            item.requestedParameters.queueSize = parts_.chosen->upstream.queue_size;
            item.requestedParameters.discardOldest = true;
            items.push_back(item);
            batch.push_back(one);
        }
        if (batch.empty()) return;
        is_busy_ = true;
        parts_.link->send(
            UA_CreateMonitoredItemsRequest{{}, parent->id, UA_TIMESTAMPSTORETURN_BOTH, items.size(), items.data()},
            [this, parent, batch](UA_CreateMonitoredItemsResponse& response) {
                is_busy_ = false;
                take_answer(parent, batch, response);
            });
    }

    void take_answer(const shared_subscription& parent, const std::vector<shared_feed>& batch,
                     UA_CreateMonitoredItemsResponse& response) {
        UA_StatusCode status = response.responseHeader.serviceResult;
        if (status == UA_STATUSCODE_GOOD && response.resultsSize != batch.size())
            status = UA_STATUSCODE_BADUNKNOWNRESPONSE;
        if (status == UA_STATUSCODE_BADSUBSCRIPTIONIDINVALID)
            parts_.state->lose(parent, "the upstream server has forgotten their subscription");
        // Losing the subscription has put its feeds back in line.
        if (parent->held_by == upstream_subscription::holder::nobody) return;
        if (status == not_answered) parent->needs_review = true;
        const bool asks_again = is_link_failure(status) || shrinks_batch(status, batch.size());
        for (std::size_t index = 0; index < batch.size(); ++index) {
            if (status == UA_STATUSCODE_GOOD && response.results[index].statusCode == UA_STATUSCODE_GOOD) continue;
            parent->feeds.erase(batch[index]->handle);
        }
        for (std::size_t index = 0; index < batch.size(); ++index) {
            const shared_feed& one = batch[index];
            parts_.feeds->idle.push_back(one);
            UA_StatusCode outcome = status;
            if (status == UA_STATUSCODE_GOOD) {
                outcome = response.results[index].statusCode;
                one->filter_result = owned<UA_ExtensionObject>::taken_from(response.results[index].filterResult);
            }
            // The limit may be per subscription, so try another. If an empty subscription refuses too, it is not.
            const bool needs_another =
                outcome == UA_STATUSCODE_BADTOOMANYMONITOREDITEMS && !asks_again && !parent->feeds.empty();
            if (outcome == UA_STATUSCODE_GOOD) {
                grant(*parent, one, response.results[index]);
            } else if (asks_again || needs_another) {
                parent->is_full = parent->is_full || needs_another;
                one->state = feed::phase::wanted;
                parts_.feeds->wanted.push_back(one);
            } else {
                refuse(one, outcome);
            }
        }
    }

    void grant(upstream_subscription& parent, const shared_feed& one, const UA_MonitoredItemCreateResult& result) {
        one->state = feed::phase::live;
        one->refusal = UA_STATUSCODE_GOOD;
        one->subscription_id = parent.id;
        one->item_id = result.monitoredItemId;
        one->queue_size = result.revisedQueueSize;
        parts_.feeds->grant_interval(one, result.revisedSamplingInterval);
        parent.fresh.push_back(one);
        parts_.state->has_changed = true;
        if (one->queue_size == 1 && !std::exchange(has_warned_of_queue_, true)) {
            (*parts_.log)(log_level::warning,
                          "the upstream server holds only one value for an item, so it passes over changes that come "
                          "faster than --upstream-interval");
        }
    }

    shared_parts parts_;
    bool is_busy_ = false;
    std::size_t batch_size_ = largest_batch;
    /// Starts at random, so that no stray item of an earlier run can be taken for a new item.
    std::uint32_t last_handle_ = std::random_device{}();
    std::vector<shared_feed> refused_;
    time_point next_retry_;
    /// Why the upstream refused a new subscription. The next retry clears this.
    UA_StatusCode subscription_refusal_ = UA_STATUSCODE_GOOD;
    time_point next_save_;
    /// The list has been saved since the last sync.
    bool is_saved_ = false;
    bool has_warned_of_queue_ = false;
};

} // namespace gateway
