#pragma once

#include "shared_parts.hpp"
#include "subscriber.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace gateway {

/// Runs the Publish loop at the upstream server. It records each message once and in order, fetches those that did not
/// arrive, and marks those that it cannot get. open62541's own loop neither transfers nor republishes.
class receiver {
public:
    receiver(shared_parts parts, subscriber& items) noexcept : parts_{parts}, items_{&items} {}

    void note_connection(bool is_new_session) {
        most_requests_ = max_requests;
        for (const shared_subscription& one : parts_.state->subscriptions) {
            if (is_new_session) one->held_by = holder::earlier_session;
            one->is_behind = true;
            one->is_mute = false;
            one->heard_at = steady_clock::now();
            // A queue of 1 drops values without a flag.
            for (const auto& [handle, each] : one->feeds) {
                if (each->queue_size == 1) parts_.state->mark_gap(*each);
            }
        }
    }

    void turn() {
        if (!parts_.link->is_up()) return;
        const time_point now = steady_clock::now();
        const bool is_held_up = std::ranges::any_of(parts_.state->subscriptions, [](const shared_subscription& one) {
            return one->early.size() >= max_early_messages;
        });
        std::size_t ours = 0;
        for (const shared_subscription& one : std::vector{parts_.state->subscriptions}) {
            if (one->held_by == holder::earlier_session) transfer(one);
            if (one->held_by != holder::this_session) continue;
            if (is_missing_messages(*one)) fetch(one);
            if (is_held_up) one->heard_at = now;
            if (one->is_mute && now > one->heard_at + std::chrono::seconds{1} + (3 * one->keep_alive)) {
                // asyncua's server publishes for a transferred subscription only once the session has a new channel.
                return parts_.link->reconnect();
            }
            // A silent line makes the link give up sooner, so here only the subscription is silent.
            if (now > one->heard_at + (2 * parts_.chosen->upstream.timeout) + (3 * one->keep_alive)) {
                parts_.give_up(one, "their subscription has fallen silent");
                continue;
            }
            ++ours;
        }
        wanted_requests_ =
            ours == 0 || is_held_up || now < paused_until_ ? 0 : std::min(ours + spare_requests, most_requests_);
        while (requests_ < wanted_requests_ && parts_.link->is_up()) publish();
    }

private:
    using holder = upstream_subscription::holder;

    static constexpr std::size_t max_requests = 100;
    /// Extra Publish requests, so that the upstream need not wait for a request while the gateway records.
    static constexpr std::size_t spare_requests = 4;
    static constexpr std::size_t max_early_messages = 16;
    static constexpr unsigned max_failed_fetches = 6;
    static constexpr std::size_t max_unacknowledged = 10'000;
    static constexpr std::size_t max_acknowledgements_a_request = 100;
    static constexpr UA_UInt32 publish_timeout_ms = 3'600'000;

    struct receipt {
        UA_SubscriptionAcknowledgement message;
        duraq::change_id change;
    };

    /// Sequence numbers wrap.
    [[nodiscard]] static bool is_after(std::uint32_t number, std::uint32_t other) noexcept {
        return static_cast<std::int32_t>(number - other) > 0;
    }

    [[nodiscard]] static bool is_missing_messages(const upstream_subscription& one) noexcept {
        return is_after(one.announced_number, one.next_number);
    }

    static void announce(upstream_subscription& one, std::uint32_t number) noexcept {
        if (is_after(number, one.announced_number)) one.announced_number = number;
    }

    void transfer(const shared_subscription& one) {
        one->held_by = holder::moving;
        parts_.link->send(UA_TransferSubscriptionsRequest{{}, 1, &one->id, one->needs_values},
                          [this, one](const UA_TransferSubscriptionsResponse& response) {
                              if (one->held_by != holder::moving) return;
                              UA_StatusCode status = response.responseHeader.serviceResult;
                              one->held_by = holder::earlier_session;
                              if (is_link_failure(status)) return;
                              if (status == UA_STATUSCODE_GOOD)
                                  status = response.resultsSize == 1 ? response.results->statusCode
                                                                     : UA_STATUSCODE_BADUNKNOWNRESPONSE;
                              if (status != UA_STATUSCODE_GOOD && status != UA_STATUSCODE_BADNOTHINGTODO) {
                                  return parts_.state->lose(
                                      one, fmt::format("the upstream server does not hand their subscription over ({})",
                                                       UA_StatusCode_name(status)));
                              }
                              one->held_by = holder::this_session;
                              one->heard_at = steady_clock::now();
                              one->needs_values = false;
                              one->is_mute = true;
                              ++parts_.counted->transfers;
                          });
    }

    void publish() {
        std::vector<UA_SubscriptionAcknowledgement> safe;
        while (!receipts_.empty() && safe.size() < max_acknowledgements_a_request &&
               parts_.feeds->store().is_synced(receipts_.front().change)) {
            // The upstream may have given a lost subscription's id to a new subscription.
            if (const shared_subscription one = parts_.state->find(receipts_.front().message.subscriptionId);
                one && is_after(one->next_number, receipts_.front().message.sequenceNumber))
                safe.push_back(receipts_.front().message);
            receipts_.pop_front();
        }
        UA_PublishRequest request{{}, safe.size(), safe.data()};
        request.requestHeader.timeoutHint = publish_timeout_ms;
        std::vector<shared_subscription> served = parts_.state->subscriptions;
        std::erase_if(served, [](const shared_subscription& one) { return one->held_by != holder::this_session; });
        ++requests_;
        parts_.link->send(request, [this, served](UA_PublishResponse& response) {
            --requests_;
            const UA_StatusCode status = response.responseHeader.serviceResult;
            if (status == UA_STATUSCODE_GOOD) {
                // Send the next request first, so that the upstream makes its next message while this is recorded.
                if (response.moreNotifications && requests_ < wanted_requests_) publish();
                return take(response);
            }
            if (status == UA_STATUSCODE_BADTOOMANYPUBLISHREQUESTS) most_requests_ = std::max<std::size_t>(requests_, 1);
            if (!is_link_failure(status)) paused_until_ = steady_clock::now() + std::chrono::milliseconds{100};
            if (status != UA_STATUSCODE_BADNOSUBSCRIPTION) return;
            for (const shared_subscription& one : served)
                parts_.give_up(one, "the upstream server has forgotten their subscription");
        });
    }

    void take(UA_PublishResponse& response) {
        const shared_subscription one = parts_.state->find(response.subscriptionId);
        if (!one) {
            // An unknown subscription: its CreateSubscription response was lost, or is still on its way.
            if (!items_->is_busy()) parts_.link->send(UA_DeleteSubscriptionsRequest{{}, 1, &response.subscriptionId});
            return;
        }
        one->heard_at = steady_clock::now();
        one->is_mute = false;
        UA_NotificationMessage& message = response.notificationMessage;
        const std::uint32_t number = message.sequenceNumber;
        one->available.assign(response.availableSequenceNumbers,
                              response.availableSequenceNumbers + response.availableSequenceNumbersSize);
        if (one->is_behind) acknowledge_again(*one);
        if (message.notificationDataSize == 0) {
            // A keep-alive has the number of the next message.
            announce(*one, number);
            if (is_missing_messages(*one)) return;
            parts_.state->publish_time = std::max(parts_.state->publish_time, message.publishTime);
            return settle(*one);
        }
        if (is_after(one->next_number, number)) return queue_receipt(*one, number);
        announce(*one, duraq::sequence_number_after(number));
        one->early[number] = {owned<UA_NotificationMessage>::taken_from(message), response.moreNotifications};
        record_early(one);
    }

    /// Acknowledges recorded messages again, since acknowledgements can be lost with a connection.
    void acknowledge_again(const upstream_subscription& one) {
        if (std::ranges::count(receipts_, one.id, [](const receipt& each) { return each.message.subscriptionId; }) != 0)
            return;
        for (const std::uint32_t number : one.available) {
            if (is_after(one.next_number, number)) queue_receipt(one, number);
        }
    }

    void queue_receipt(const upstream_subscription& one, std::uint32_t number) {
        if (receipts_.size() == max_unacknowledged) receipts_.pop_front();
        receipts_.push_back({{one.id, number}, parts_.feeds->store().last_change()});
    }

    void fetch(const shared_subscription& one) {
        if (std::exchange(one->is_fetching, true)) return;
        const std::uint32_t number = one->next_number;
        parts_.link->send(UA_RepublishRequest{{}, one->id, number},
                          [this, one, number](UA_RepublishResponse& response) {
                              one->is_fetching = false;
                              if (one->held_by != holder::nobody && one->next_number == number)
                                  take_fetched(one, response);
                          });
    }

    void take_fetched(const shared_subscription& one, UA_RepublishResponse& response) {
        const UA_StatusCode status = response.responseHeader.serviceResult;
        if (status == not_answered) ++one->failed_fetches;
        if (is_link_failure(status) && one->failed_fetches < max_failed_fetches) return;
        // A message that is too large for us or for the line ends each connection, and would hold up all later ones.
        if (is_link_failure(status) || status == UA_STATUSCODE_BADRESPONSETOOLARGE) {
            (*parts_.log)(log_level::warning,
                          "a message of the upstream server's cannot be fetched; it may be over {} MiB. Shorter ones "
                          "are asked for",
                          max_upstream_message_bytes >> 20U);
            one->safe_notifications = std::max(one->safe_notifications / 16, 1U);
        }
        // Some servers answer Good with an empty message.
        UA_NotificationMessage& message = response.notificationMessage;
        if (message.sequenceNumber == one->next_number && message.notificationDataSize != 0) {
            ++parts_.counted->republished;
            one->early[one->next_number] = {owned<UA_NotificationMessage>::taken_from(message), true};
        } else {
            skip_lost_messages(*one);
        }
        record_early(one);
    }

    void skip_lost_messages(upstream_subscription& one) {
        std::uint32_t next = one.announced_number;
        const auto consider = [&](std::uint32_t number) {
            if (is_after(number, one.next_number) && is_after(next, number)) next = number;
        };
        for (const std::uint32_t number : one.available) consider(number);
        for (const auto& [number, message] : one.early) consider(number);
        (*parts_.log)(log_level::warning, "{} items have a gap: {} messages of the upstream server are lost",
                      one.feeds.size(), next - one.next_number);
        for (const auto& [handle, each] : one.feeds) {
            parts_.feeds->show(*each, UA_STATUSCODE_BADNOCOMMUNICATION, parts_.state->silent_since());
            // A lost message may have had the last change, so settle() must get the present value.
            each->last.reset();
            parts_.state->mark_gap(*each);
        }
        one.is_behind = true;
        one.next_number = next;
        one.failed_fetches = 0;
    }

    void record_early(const shared_subscription& one) {
        while (one->held_by != holder::nobody) {
            auto next = one->early.extract(one->next_number);
            if (!next) return;
            const std::optional<UA_StatusCode> ending = record(*one, *next.mapped().message);
            one->next_number = duraq::sequence_number_after(one->next_number);
            one->failed_fetches = 0;
            parts_.state->save_progress();
            queue_receipt(*one, next.key());
            if (ending)
                return parts_.give_up(one,
                                      fmt::format("their subscription has ended ({})", UA_StatusCode_name(*ending)));
            if (!next.mapped().has_more && !is_missing_messages(*one)) settle(*one);
        }
    }

    /// Returns the status with which the message ends the subscription, if it does.
    std::optional<UA_StatusCode> record(upstream_subscription& one, const UA_NotificationMessage& message) {
        parts_.state->publish_time = message.publishTime;
        std::optional<UA_StatusCode> ending;
        for (const UA_ExtensionObject& part : std::span{message.notificationData, message.notificationDataSize}) {
            if (const auto* values = body_of<UA_DataChangeNotification>(part))
                record(one, std::span{values->monitoredItems, values->monitoredItemsSize});
            if (const auto* events = body_of<UA_EventNotificationList>(part))
                record(one, std::span{events->events, events->eventsSize});
            // Only a Bad status ends the subscription: the gateway's own transfer can cause a Good status.
            if (const auto* news = body_of<UA_StatusChangeNotification>(part);
                news != nullptr && UA_StatusCode_isBad(news->status))
                ending = news->status;
        }
        return ending;
    }

    template <class Notification>
        requires requires(Notification one) { one.clientHandle; }
    void record(upstream_subscription& one, std::span<Notification> notifications) {
        parts_.counted->notifications += notifications.size();
        targets_.clear();
        for (const Notification& each : notifications) {
            const auto found = one.feeds.find(each.clientHandle);
            feed* target = targets_.emplace_back(found != one.feeds.end() ? found->second.get() : nullptr);
            // Some servers drop from a full queue without the flag.
            if (target != nullptr && ++target->count_in_message == target->queue_size && target->queue_size > 1)
                parts_.state->mark_gap(*target);
        }
        for (std::size_t index = 0; index < notifications.size(); ++index) {
            feed* target = targets_[index];
            if (target == nullptr) continue;
            target->count_in_message = 0;
            try {
                if (target->state != feed::phase::refused) record(one, *target, notifications[index]);
            } catch (const std::runtime_error& failure) {
                (*parts_.log)(log_level::error, "a value cannot be recorded, and is marked as a gap: {}",
                              failure.what());
                parts_.state->mark_gap(*target);
            }
        }
    }

    void record(upstream_subscription& one, feed& target, const UA_MonitoredItemNotification& change) const {
        const UA_Variant& value = change.value.value;
        if (value.type != nullptr && (value.arrayLength != 0 || !value.type->pointerFree))
            one.make_room_for(encoded_size(change.value));
        const bool has_gone = change.value.status == UA_STATUSCODE_BADNODEIDUNKNOWN ||
                              change.value.status == UA_STATUSCODE_BADNODEIDINVALID;
        if (has_gone && target.state == feed::phase::live)
            return items_->lose_node(shared_feed{one.feeds.at(target.handle)});
        parts_.feeds->take(target, change.value);
    }

    void record(upstream_subscription& one, const feed& target, const UA_EventFieldList& event) const {
        one.make_room_for(encoded_size(event));
        parts_.feeds->take(target, event);
    }

    /// Called when the upstream holds no more notifications for this subscription.
    void settle(upstream_subscription& one) const {
        if (std::exchange(one.is_behind, false)) {
            for (const auto& [handle, each] : std::unordered_map{one.feeds}) {
                if (each->shown != UA_STATUSCODE_BADNOCOMMUNICATION || each->state != feed::phase::live ||
                    each->has_events())
                    continue;
                if (each->last) {
                    parts_.feeds->show_last(*each);
                    continue;
                }
                // Create the item again, since a new item begins with the present value.
                parts_.state->remove(each);
                parts_.state->begin_again(each);
            }
        }
        for (const shared_feed& each : std::exchange(one.fresh, {})) {
            if (each->state != feed::phase::live || each->subscription_id != one.id) continue;
            each->is_flowing = true;
            parts_.feeds->take_joining(each);
        }
    }

    shared_parts parts_;
    subscriber* items_;
    std::size_t requests_ = 0;
    std::size_t wanted_requests_ = 0;
    std::size_t most_requests_ = max_requests;
    time_point paused_until_;
    std::deque<receipt> receipts_;
    /// The feed of each notification that is being recorded, or null.
    std::vector<feed*> targets_;
};

} // namespace gateway
