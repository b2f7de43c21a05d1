#pragma once

#include "feeds.hpp"
#include "fields.hpp"
#include "figures.hpp"
#include "log.hpp"
#include "settings.hpp"
#include "ua.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gateway {

/// A subscription that the gateway has at the upstream server.
struct upstream_subscription {
    enum class holder : std::uint8_t { earlier_session, moving, this_session, nobody };

    static constexpr std::uint32_t usual_notifications = 20'000;

    struct early_message {
        owned<UA_NotificationMessage> message;
        bool has_more = false;
    };

    std::uint32_t id = 0;
    std::chrono::milliseconds keep_alive{};
    holder held_by = holder::earlier_session;
    /// By their handles.
    std::unordered_map<std::uint32_t, shared_feed> feeds{};

    /// Items that are yet to be deleted.
    std::vector<std::uint32_t> unwanted{};
    /// The upstream has refused to add a further item to this subscription.
    bool is_full = false;
    /// An answer was lost, so the upstream may have other items than `feeds`.
    bool needs_review = false;
    /// A restart has forgotten the present values.
    bool needs_values = false;

    /// The next message to record, and the next that the upstream will make.
    std::uint32_t next_number = 1;
    std::uint32_t announced_number = 1;
    std::vector<std::uint32_t> available{};
    std::map<std::uint32_t, early_message> early{};
    bool is_fetching = false;
    /// Connections that have ended while the next message was fetched.
    unsigned failed_fetches = 0;
    /// The most notifications in one message: as the upstream was told, and as our size limit needs.
    std::uint32_t agreed_notifications = usual_notifications;
    std::uint32_t safe_notifications = usual_notifications;
    /// The subscription has been transferred, and has sent nothing since.
    bool is_mute = false;
    /// Since an outage, no message has shown that the upstream holds nothing more.
    bool is_behind = false;
    /// Feeds that do not flow yet.
    std::vector<shared_feed> fresh{};
    time_point heard_at{};

    /// Lowers safe_notifications by halving, so that slowly growing values cause few ModifySubscription requests.
    void make_room_for(std::size_t notification_bytes) noexcept {
        while (safe_notifications > 1 && notification_bytes > max_upstream_message_bytes / 2 / safe_notifications)
            safe_notifications /= 2;
    }
};

using shared_subscription = std::shared_ptr<upstream_subscription>;

/// What the gateway has at the upstream server. It is stored, so that a restart can go on where the last run stopped.
class upstream_state {
public:
    upstream_state(feed_table& feeds, figures& counted, event_log& log) noexcept
        : feeds_{&feeds}, counted_{&counted}, log_{&log} {}

    std::vector<shared_subscription> subscriptions;
    /// The namespaces as clients know them. A server that is starting may have only the first `namespace_count`.
    std::vector<std::string> namespaces;
    std::size_t namespace_count = 0;
    UA_DateTime start_time = 0;
    /// The publish time of the last message, by the upstream's clock, or 0.
    UA_DateTime publish_time = 0;
    /// Something that save() writes has changed.
    bool has_changed = false;

    [[nodiscard]] shared_subscription find(std::uint32_t id) const {
        const auto found = std::ranges::find(subscriptions, id, &upstream_subscription::id);
        return found != subscriptions.end() ? *found : nullptr;
    }

    [[nodiscard]] std::size_t item_count() const noexcept {
        std::size_t count = 0;
        for (const shared_subscription& one : subscriptions) count += one->feeds.size();
        return count;
    }

    /// The time from which nothing is known.
    [[nodiscard]] duraq::ticks silent_since() const noexcept {
        return publish_time != 0 ? publish_time + 1 : duraq::now();
    }

    void mark_gap(feed& one) const {
        feeds_->mark_gap(one);
        ++counted_->gaps;
    }

    /// Takes a live feed out of its subscription, and has its item deleted.
    void remove(const shared_feed& one) {
        if (const shared_subscription parent = find(one->subscription_id)) {
            parent->unwanted.push_back(one->item_id);
            parent->feeds.erase(one->handle);
        }
        one->is_flowing = false;
        one->state = feed::phase::wanted;
        has_changed = true;
    }

    /// For a feed that has no item upstream any more. The gap is marked, and the item will be made again.
    void begin_again(const shared_feed& one) const {
        one->state = feed::phase::wanted;
        one->is_flowing = false;
        feeds_->show(*one, UA_STATUSCODE_BADNOCOMMUNICATION, silent_since());
        one->last.reset();
        mark_gap(*one);
        feeds_->wanted.push_back(one);
        feeds_->idle.push_back(one);
    }

    void lose(shared_subscription lost, std::string_view cause) {
        if (std::erase(subscriptions, lost) == 0) return;
        lost->held_by = upstream_subscription::holder::nobody;
        has_changed = true;
        if (lost->feeds.empty()) return;
        (*log_)(log_level::warning, "{} items have a gap, and are monitored anew: {}", lost->feeds.size(), cause);
        for (const auto& [handle, one] : std::exchange(lost->feeds, {})) begin_again(one);
    }

    /// Call this after each message, so that a restart asks for the next message.
    void save_progress() const {
        field_writer note;
        note.add(publish_time);
        for (const shared_subscription& one : subscriptions) {
            note.add(one->id);
            note.add(one->next_number);
        }
        write(progress_note, std::move(note.bytes));
    }

    void save() {
        has_changed = false;
        field_writer note;
        note.add(note_version);
        note.add(start_time);
        note.add(namespace_count);
        note.add(namespaces.size());
        for (const std::string& uri : namespaces) note.add(uri);
        for (const shared_subscription& parent : subscriptions) {
            note.add(parent->id);
            note.add(parent->keep_alive.count());
            const auto is_live = [](const auto& one) { return one.second->state == feed::phase::live; };
            note.add(std::ranges::count_if(parent->feeds, is_live));
            for (const auto& [handle, one] : parent->feeds) {
                if (one->state != feed::phase::live) continue;
                note.add(one->item);
                note.add(one->interval_ms);
                for (const std::uint32_t number : {handle, one->item_id, one->queue_size}) note.add(number);
            }
        }
        // A new subscription can get an earlier subscription's id, and must not inherit the stored progress.
        save_progress();
        if (write(items_note, std::move(note.bytes))) return;
        // Clear the old list, or a restart would wait for items that have been deleted.
        write(items_note, {});
    }

    void load() {
        const std::string items = feeds_->store().load_note(items_note);
        field_reader note{items};
        if (note.at_end()) return;
        if (note.next<unsigned>() != note_version) throw std::runtime_error{"a later gateway has written this store"};
        note.take(start_time);
        note.take(namespace_count);
        for (auto left = note.next<std::size_t>(); left > 0; --left) note.take(namespaces.emplace_back());
        feeds_->store().set_namespaces(namespaces);
        while (!note.at_end()) load_subscription(note);

        const std::string numbers = feeds_->store().load_note(progress_note);
        field_reader progress{numbers};
        if (!progress.at_end()) progress.take(publish_time);
        while (!progress.at_end()) {
            const shared_subscription one = find(progress.next<std::uint32_t>());
            const auto number = progress.next<std::uint32_t>();
            if (one) one->next_number = one->announced_number = number;
        }
    }

private:
    static constexpr std::string_view items_note = "gateway.items";
    static constexpr std::string_view progress_note = "gateway.progress";
    static constexpr unsigned note_version = 1;

    /// A store that fails must not stop the forwarding.
    bool write(std::string_view name, std::string bytes) const {
        try {
            feeds_->store().save_note(name, std::move(bytes));
            return true;
        } catch (const std::runtime_error& failure) {
            (*log_)(log_level::error, "a restart will have a gap, since {} cannot be stored: {}", name, failure.what());
            return false;
        }
    }

    void load_subscription(field_reader& note) {
        upstream_subscription& parent = *subscriptions.emplace_back(std::make_shared<upstream_subscription>());
        note.take(parent.id);
        parent.keep_alive = std::chrono::milliseconds{note.next<std::int64_t>()};
        parent.needs_review = parent.needs_values = true;
        for (auto left = note.next<std::size_t>(); left > 0; --left) {
            const shared_feed one = feeds_->open(note.next<sampled_item>());
            const auto interval_ms = note.next<double>();
            const auto handle = note.next<std::uint32_t>();
            const auto item_id = note.next<std::uint32_t>();
            const auto queue_size = note.next<std::uint32_t>();
            if (one->state == feed::phase::live) {
                parent.unwanted.push_back(item_id);
                continue;
            }
            feeds_->grant_interval(one, interval_ms);
            one->state = feed::phase::live;
            one->subscription_id = parent.id;
            one->handle = handle;
            one->item_id = item_id;
            one->queue_size = queue_size;
            one->is_flowing = one->expects_repeat = true;
            parent.feeds.emplace(handle, one);
        }
    }

    feed_table* feeds_;
    figures* counted_;
    event_log* log_;
};

} // namespace gateway
