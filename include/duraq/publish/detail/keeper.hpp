#pragma once

#include <duraq/publish/detail/dispatcher.hpp>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Ends kept subscriptions. Their data is in recordings, so data is lost only when the operator erases it.
template <any_subscription_store Store>
class keeper {
public:
    using scheduled = typename dispatcher<Store>::scheduled;

    keeper(shared_parts<Store>& parts, dispatcher<Store>& schedule) noexcept : parts_{&parts}, schedule_{&schedule} {}

    /// Deletes any subscription. If its items feed recordings, it stays for the host until other items take over.
    void end(scheduled& one, std::optional<status_code> farewell = {}) const {
        if (!parts_->feeds.has_feeds_in(one.id())) return schedule_->erase(one, farewell);
        one.own.leave();
        schedule_->assign(one, nullptr, farewell);
        if (parts_->options.on_left) parts_->options.on_left(one.id());
    }

    /// Ends the user's absent subscriptions whose bookmarks have all gone to newer items. Call this before a kept
    /// client creates a subscription.
    void end_superseded(const identity& who) const {
        for (scheduled* one : absent_of(who)) {
            const bool has_asked = one->own.stores_messages();
            const bool is_of_use = one->own.items.any_of([&](const auto& item) {
                auto* source = recorder_access::find(parts_->recordings, who, item.record);
                if (item.record.mode == monitoring_mode::disabled && (has_asked || source == nullptr)) return true;
                return source != nullptr && source->bookmarks().of_item({one->id(), item.record.id}) != nullptr;
            });
            if (!is_of_use && !(has_asked && one->own.items.size() == 0)) end(*one, status::bad_timeout);
        }
    }

    /// Makes room at a limit of subscriptions. Returns false if the user has no absent subscription.
    [[nodiscard]] bool end_longest_absent(const identity& who) const {
        const std::vector<scheduled*> absent = absent_of(who);
        if (absent.empty()) return false;
        const auto rank = [](const scheduled* one) {
            const subscription_record& record = one->own.record();
            return std::pair{record.lifetime_used * record.settings.publishing_interval_ms, ~record.id};
        };
        end(**std::ranges::max_element(absent, {}, rank), status::bad_timeout);
        return true;
    }

    /// Tells the host which items it need not sample any more.
    void stop_spare_feeds() const noexcept {
        const publish_options& options = parts_->options;
        while (!parts_->feeds.spare.empty()) {
            const queue_key ids = parts_->feeds.spare.back();
            parts_->feeds.spare.pop_back();
            scheduled* one = find(ids.subscription);
            if (one != nullptr && !one->own.is_left()) continue;
            if (one != nullptr) one->own.items.remove(ids.id);
            if (options.on_taken_over) options.on_taken_over(ids.subscription, ids.id);
            const bool has_more =
                std::ranges::count(parts_->feeds.spare, ids.subscription, &queue_key::subscription) != 0;
            if (has_more || parts_->feeds.has_feeds_in(ids.subscription)) continue;
            if (one != nullptr) {
                parts_->log.logging_failure("erase an unused subscription", [&] { schedule_->erase(*one); });
            } else if (options.on_deleted) {
                options.on_deleted(ids.subscription);
            }
        }
    }

    /// For the operator. Erasing a user's recordings also erases all kept subscriptions of that user. Returns false if
    /// neither the subscription nor a bookmark of it exists.
    [[nodiscard]] bool erase_with_data(std::uint32_t subscription_id) const {
        const bool is_stored = parts_->records().is_stored(subscription_id);
        const kept_user* user = parts_->find_user(subscription_id);
        if (is_stored && user == nullptr) {
            scheduled* one = find(subscription_id);
            one != nullptr ? schedule_->erase(*one, status::bad_timeout)
                           : parts_->store->erase_subscription(subscription_id);
        }
        if (user == nullptr) return parts_->recordings.erase_bookmarks(subscription_id) || is_stored;
        std::vector<scheduled*> readers;
        for (auto& [id, one] : schedule_->subscriptions) {
            if (one.own.record().kept && same_owner(one.own.record().owner, user->owner)) readers.push_back(&one);
        }
        for (scheduled* one : readers) schedule_->erase(*one, status::bad_timeout);
        recorder_access::erase_user(parts_->recordings, *user);
        return true;
    }

    /// For the operator: erases a recording, or an absent client's bookmark. Returns false if there is neither.
    [[nodiscard]] bool erase_item_with_data(queue_key ids) const {
        if (parts_->find_recording(ids) != nullptr) return parts_->recordings.erase_recording(ids.id);
        scheduled* one = find(ids.subscription);
        const auto* item = one != nullptr ? one->own.items.find(ids.id) : nullptr;
        if (item == nullptr) return parts_->recordings.erase_bookmarks(ids.subscription, ids.id);
        if (!item->kept)
            fail(errc::invalid_argument, "no keep rule applies to subscription {}; erase it as a whole",
                 ids.subscription);
        if (one->is_connected()) {
            fail(errc::in_use,
                 "the client of subscription {} is connected; have it delete the item, or erase the subscription",
                 ids.subscription);
        }
        parts_->recordings.erase_bookmarks(ids.subscription, ids.id);
        // End the subscription, since a client that transferred it would not notice that the item is gone.
        end(*one, status::bad_timeout);
        return true;
    }

private:
    [[nodiscard]] scheduled* find(std::uint32_t id) const noexcept {
        const auto found = schedule_->subscriptions.find(id);
        return found != schedule_->subscriptions.end() ? &found->second : nullptr;
    }

    [[nodiscard]] std::vector<scheduled*> absent_of(const identity& who) const {
        std::vector<scheduled*> found;
        for (auto& [id, one] : schedule_->subscriptions) {
            const subscription_record& record = one.own.record();
            if (record.kept && !record.kept->left && !one.is_connected() && same_owner(record.owner, who))
                found.push_back(&one);
        }
        return found;
    }

    shared_parts<Store>* parts_;
    dispatcher<Store>* schedule_;
};

} // namespace duraq::detail
