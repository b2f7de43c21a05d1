#pragma once

#include "fields.hpp"
#include "ua.hpp"

#include <duraq/core/status.hpp>
#include <duraq/core/time.hpp>
#include <duraq/open62541/item_source.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gateway {

using duraq::open62541::encoded_sample;
using duraq::open62541::item_key;
using duraq::open62541::sampled_item;
using duraq::open62541::source_link;

/// One item of the upstream server's, and the queues here that it fills.
struct feed {
    enum class phase : std::uint8_t { wanted, asked, refused, live, dropped };

    sampled_item item;
    phase state = phase::wanted;
    UA_StatusCode refusal = UA_STATUSCODE_GOOD;
    owned<UA_ExtensionObject> filter_result{};

    /// What the upstream has granted.
    double interval_ms = 0;
    std::uint32_t queue_size = 0;
    std::uint32_t subscription_id = 0;
    std::uint32_t item_id = 0;
    std::uint32_t handle = 0;
    /// A whole message has come since the item was granted, so no earlier feed holds anything that this feed lacks.
    bool is_flowing = false;

    std::vector<item_key> queues{};
    /// Queues that stay with their earlier feeds until this feed flows.
    std::vector<item_key> joining{};
    /// How many requests wait for the upstream's answer about this item.
    unsigned askers = 0;

    std::optional<encoded_sample> last{};
    /// The gateway's own Bad status, which stands in place of `last`.
    UA_StatusCode shown = UA_STATUSCODE_GOOD;
    /// The time of that status, and the source time of the value before it.
    duraq::ticks shown_at = 0;
    duraq::ticks shown_over = 0;
    /// After a restart, the upstream is asked to send the present value again.
    bool expects_repeat = false;
    /// How many notifications this feed has in the message that is being recorded.
    std::uint32_t count_in_message = 0;

    [[nodiscard]] bool has_events() const noexcept { return item.target.attribute_id == UA_ATTRIBUTEID_EVENTNOTIFIER; }
    [[nodiscard]] bool has_queues() const noexcept { return !queues.empty() || !joining.empty(); }
};

using shared_feed = std::shared_ptr<feed>;

/// Gives equal items one feed, and passes what a feed gets on to its queues.
class feed_table final : public duraq::open62541::item_source {
public:
    /// Called when the store is open.
    std::function<void()> on_attached;
    /// Feeds that are to be created upstream, in order. Some entries may no longer be in the phase `wanted`.
    std::deque<shared_feed> wanted;
    /// Feeds that may have no use any more.
    std::vector<shared_feed> idle;
    /// While this is set, new feeds show Bad_NoCommunication.
    bool is_cut_off = false;

    [[nodiscard]] source_link& store() const noexcept { return *store_; }

    [[nodiscard]] shared_feed open(const sampled_item& item) {
        shared_feed& found = by_item_[key_of(item)];
        if (found) return found;
        found = std::make_shared<feed>(feed{.item = item, .interval_ms = item.interval_ms});
        if (is_cut_off) found->shown = UA_STATUSCODE_BADNOCOMMUNICATION;
        wanted.push_back(found);
        idle.push_back(found);
        return found;
    }

    /// An item is stored with its revised interval, so that interval must lead to the same feed.
    void grant_interval(const shared_feed& one, double interval_ms) {
        if (one->has_events() || !(interval_ms >= 0)) return;
        if (one->interval_ms != one->item.interval_ms) forget_name(*one, one->interval_ms);
        one->interval_ms = interval_ms;
        by_item_.try_emplace(key_of({one->item.target, interval_ms, one->item.filter}), one);
    }

    void drop(feed& one) {
        one.state = feed::phase::dropped;
        forget_name(one, one.interval_ms);
        forget_name(one, one.item.interval_ms);
    }

    /// Each feed once.
    [[nodiscard]] std::vector<shared_feed> all() const {
        std::vector<shared_feed> found;
        found.reserve(by_item_.size());
        for (const auto& [key, one] : by_item_) found.push_back(one);
        std::ranges::sort(found);
        found.erase(std::unique(found.begin(), found.end()), found.end());
        return found;
    }

    void take(feed& one, const UA_DataValue& value) const {
        encoded_sample sample = store_->encode(value);
        if (duraq::status::has_overflow(sample.status)) {
            // Turn the overflow flag into a gap mark, which is not lost when a filter drops this value.
            sample.status &= ~duraq::status::overflow;
            mark_gap(one);
        }
        const bool is_repeat = one.expects_repeat && one.shown == UA_STATUSCODE_GOOD && one.last &&
                               sample.value == one.last->value && sample.status == one.last->status &&
                               sample.source_time == one.last->source_time;
        one.expects_repeat = false;
        const bool ends_status = std::exchange(one.shown, UA_STATUSCODE_GOOD) != UA_STATUSCODE_GOOD;
        if (ends_status) {
            push(one, after_status(one, sample));
        } else if (!is_repeat) {
            push(one, sample);
        }
        one.last = std::move(sample);
    }

    void take(const feed& one, const UA_EventFieldList& event) const {
        for (const item_key key : one.queues) store_->report_event(key, event);
    }

    void mark_gap(feed& one) const {
        one.expects_repeat = false;
        for (const item_key key : one.queues) store_->mark_gap(key);
    }

    /// Reports a Bad status of the gateway's own, once.
    void show(feed& one, UA_StatusCode status, duraq::ticks time) const {
        if (one.has_events() || std::exchange(one.shown, status) == status) return;
        if (one.last) one.shown_over = one.last->source_time;
        one.shown_at = std::max({time, one.shown_over + 1, one.shown_at + (2 * millisecond)});
        push(one, mark(status, one.shown_at));
    }

    /// Ends a Bad status of the gateway's own, for a feed that has its last value.
    void show_last(feed& one) const {
        one.shown = UA_STATUSCODE_GOOD;
        if (one.last) push(one, after_status(one, *one.last));
    }

    /// Moves the queues that waited for this feed.
    void take_joining(const shared_feed& one) {
        for (const item_key key : std::exchange(one->joining, {})) join(key, one);
    }

    void attach(source_link& link) override {
        store_ = &link;
        on_attached();
    }

    void check(const sampled_item& item, UA_MonitoredItemCreateResult& result) override {
        result.revisedSamplingInterval = item.interval_ms;
        if (places_.size() >= max_queues) result.statusCode = UA_STATUSCODE_BADTOOMANYMONITOREDITEMS;
        const auto found = by_item_.find(key_of(item));
        // Without an answer the item is accepted, so that a client can fetch its backlog while the upstream is down.
        if (found == by_item_.end()) return;
        feed& one = *found->second;
        result.revisedSamplingInterval = one.interval_ms;
        assign(result.filterResult, *one.filter_result);
        // A refused item is also accepted if queues already use its feed: the node was recorded, and is missing now.
        if (one.state == feed::phase::refused && !one.has_queues()) result.statusCode = one.refusal;
    }

    void restore(item_key key, const sampled_item& item, const std::optional<encoded_sample>& last) override {
        const shared_feed one = open(item);
        places_[key].present = one;
        one->queues.push_back(key);
        if (!last || one->state != feed::phase::live) return;
        encoded_sample sample = *last;
        if (duraq::status::has_overflow(sample.status)) sample.status &= ~duraq::status::overflow;
        if (sample.status == UA_STATUSCODE_BADNOCOMMUNICATION && sample.value.bytes.empty()) {
            one->shown = sample.status;
        } else if (!one->last || one->last->server_time < sample.server_time) {
            one->last = std::move(sample);
        }
    }

    void start(item_key key, const sampled_item& item) override {
        const shared_feed one = open(item);
        place& own = places_[key];
        leave(key, own.next, &feed::joining);
        if (own.present == one) return;
        const bool can_wait = own.present && own.present->state == feed::phase::live;
        if (!can_wait || one->is_flowing) return join(key, one);
        own.next = one;
        one->joining.push_back(key);
    }

    void stop(item_key key) noexcept override {
        const auto found = places_.find(key);
        if (found == places_.end()) return;
        leave(key, found->second.next, &feed::joining);
        leave(key, found->second.present, &feed::queues);
        places_.erase(found);
    }

    void stop_all(std::uint32_t subscription_id) noexcept override {
        for (auto next = places_.lower_bound({subscription_id, 0});
             next != places_.end() && next->first.subscription_id == subscription_id;)
            stop((next++)->first);
    }

private:
    static constexpr std::size_t max_queues = 1'000'000;
    static constexpr duraq::ticks millisecond = duraq::ticks_per_second / 1000;

    struct place {
        shared_feed present;
        shared_feed next;
    };

    [[nodiscard]] static std::string key_of(const sampled_item& item) {
        field_writer key;
        key.add(item);
        return std::move(key.bytes);
    }

    [[nodiscard]] static encoded_sample mark(UA_StatusCode status, duraq::ticks time) {
        return {.status = status, .source_time = time, .server_time = time};
    }

    /// A value that has not changed during an outage gets a time after the gateway's Bad status. With its old time, a
    /// historian would take it for a repeat, and show that status until the next change.
    [[nodiscard]] static encoded_sample after_status(const feed& one, encoded_sample sample) {
        if (sample.source_time == 0 || sample.source_time != one.shown_over) return sample;
        sample.source_time = one.shown_at + millisecond;
        if (sample.server_time != 0) sample.server_time = std::max(sample.server_time, sample.source_time);
        return sample;
    }

    void forget_name(const feed& one, double interval_ms) {
        const auto found = by_item_.find(key_of({one.item.target, interval_ms, one.item.filter}));
        if (found != by_item_.end() && found->second.get() == &one) by_item_.erase(found);
    }

    void push(const feed& one, const encoded_sample& sample) const {
        for (const item_key key : one.queues) store_->sample(key, sample);
    }

    void leave(item_key key, shared_feed& one, std::vector<item_key> feed::* list) {
        if (!one) return;
        std::erase((*one).*list, key);
        idle.push_back(std::exchange(one, nullptr));
    }

    void join(item_key key, const shared_feed& one) {
        place& own = places_[key];
        own.next.reset();
        leave(key, own.present, &feed::queues);
        own.present = one;
        one->queues.push_back(key);
        if (one->has_events()) {
            if (one->state == feed::phase::refused || (is_cut_off && one->state != feed::phase::live))
                store_->mark_gap(key);
        } else if (one->shown != UA_STATUSCODE_GOOD) {
            store_->sample(key, mark(one->shown, duraq::now()));
        } else if (one->last) {
            store_->sample(key, *one->last);
        }
    }

    source_link* store_ = nullptr;
    /// Lists each feed under the interval that was asked for, and under the interval that was granted.
    std::unordered_map<std::string, shared_feed> by_item_;
    std::map<item_key, place> places_;
};

} // namespace gateway
