#pragma once

#include <duraq/publish/detail/dispatcher.hpp>
#include <duraq/publish/detail/item_services.hpp>
#include <duraq/subscription/keep.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace duraq::detail {

/// What keeps another session from proving that it is `who`, with the remedy. Null if nothing does.
[[nodiscard]] inline const char* missing_proof(const identity& who, const publish_options& options) noexcept {
    if (!who.storable()) return "its user has no id that can be stored; give its identity a user_id that is no secret";
    if (may_transfer(who, who, options.allow_insecure_transfer)) return nullptr;
    return "it is anonymous, and no signed channel proves its ApplicationUri; give the client a user name or a signed "
           "channel, or set allow_insecure_transfer";
}

/// Applies the keep rule: who is kept, what becomes of a subscription that its client leaves, and the taking over of
/// items.
template <any_subscription_store Store>
class keeper {
public:
    using scheduled = typename dispatcher<Store>::scheduled;
    using session = typename dispatcher<Store>::session;
    using item = monitored_item<Store>;

    /// An item that can be taken over, if `source` is set.
    struct match {
        scheduled* source = nullptr;
        item* old = nullptr;
    };

    keeper(shared_parts<Store>& parts, dispatcher<Store>& schedule) noexcept : parts_{&parts}, schedule_{&schedule} {}

    /// A rule that fails must not cost data, so the answer is then `after_failure`.
    [[nodiscard]] std::optional<keep_terms> terms_for(const identity& who,
                                                      std::optional<keep_terms> after_failure = keep_terms{}) const {
        if (!parts_->options.keep) return std::nullopt;
        std::optional<keep_terms> terms;
        try {
            terms = parts_->options.keep(who);
        } catch (...) {
            terms = after_failure;
            parts_->log.write(log_topic::failure, "the keep rule failed for {}, which {}: {}", logged_identity{&who},
                              terms ? "is kept for safety" : "stays as it is", current_failure());
        }
        const char* obstacle = parts_->store->supports_durable_queues()
                                   ? missing_proof(who, parts_->options)
                                   : "nothing can be stored; set durable_subscriptions_enabled, and restore the store";
        if (!terms || obstacle == nullptr) return terms;
        parts_->log.write(log_topic::advice, "the keep rule names {}, but it is not kept: {}", logged_identity{&who},
                          obstacle);
        return std::nullopt;
    }

    /// DeleteSubscriptions, and a CloseSession that deletes.
    void delete_or_leave(scheduled& one) const {
        if (!one.own.terms || one.own.items.size() == 0) return schedule_->erase(one);
        one.own.set_lifetime_used(0);
        one.own.leave();
        schedule_->assign(one, nullptr);
        parts_->log.write(log_topic::left, "subscription {} was deleted by its client, and its {} items are kept",
                          one.id(), one.own.items.size());
        if (parts_->options.on_left) parts_->options.on_left(one.id());
    }

    /// Before a kept client creates a subscription: erases those that its earlier sessions left without items.
    void erase_empty_ones(const session& client) const {
        std::vector<scheduled*> empty;
        for (auto& [id, one] : schedule_->subscriptions) {
            const bool disconnected = one.client == nullptr || !one.client->has_channel;
            if (disconnected && one.own.items.size() == 0 && is_open_to(client, one)) empty.push_back(&one);
        }
        for (scheduled* one : empty) schedule_->erase(*one, status::bad_timeout);
    }

    /// Whether the session may take items from this subscription.
    [[nodiscard]] bool is_open_to(const session& client, const scheduled& one) const {
        const subscription_record& record = one.own.record();
        return record.kept && one.client != &client && schedule_->is_abandoned(one) &&
               record.owner.application_uri == client.who.application_uri &&
               may_transfer(record.owner, client.who, parts_->options.allow_insecure_transfer);
    }

    /// Among equal items, the one whose client has been away longest: its backlog reaches furthest back.
    [[nodiscard]] match find(const scheduled& target, const item_record& wanted) const {
        match best;
        if (!target.own.terms || target.client == nullptr) return best;
        const std::string key = match_key(wanted);
        const auto away_ms = [](const scheduled& one) {
            return one.own.record().lifetime_used * one.own.record().settings.publishing_interval_ms;
        };
        const auto consider = [&](std::uint32_t id) {
            const scheduled& one = schedule_->subscriptions.at(id);
            return is_open_to(*target.client, one) && (best.source == nullptr || away_ms(one) > away_ms(*best.source));
        };
        parts_->kept_items.search(target.client->who, key, consider, [&](std::uint32_t id, std::uint32_t item_id) {
            scheduled& one = schedule_->subscriptions.at(id);
            item* old = one.own.items.find(item_id);
            if (match_key(old->record) != key) return false;
            best = {&one, old};
            return true;
        });
        return best;
    }

    /// Makes the item `record` around the old one's queue. All that is stored is one change.
    void take_over(scheduled& target, item_record& record, match found) const {
        scheduled& source = *found.source;
        const std::uint32_t old_id = found.old->record.id;
        const bool is_first = !source.unacknowledged;
        // Only a subscription that is left cannot send or acknowledge any more, so only its split stays true.
        std::optional<sent_by_item> fresh;
        const sent_by_item& sent = source.unacknowledged ? *source.unacknowledged : fresh.emplace(source.own);
        auto legacy = sent.of(old_id, found.old->carried);

        record.settings.queue_size = std::max(record.settings.queue_size, found.old->record.settings.queue_size);
        schedule_->hold_notifications(target);
        item& heir = target.own.items.add(record, found.old->queue);
        try {
            heir.listing = parts_->kept_items.add(target.own.record(), record);
            heir.carried = std::move(legacy.values);
            target.own.atomically([&] { store_change(source, *found.old, heir, legacy.gap_follows); });
        } catch (...) {
            target.own.items.remove(record.id);
            throw;
        }

        heir.succeed(*found.old);
        source.own.items.remove(old_id);
        if (fresh) source.unacknowledged = std::move(fresh);
        if (source.unacknowledged) source.unacknowledged->forget(old_id);
        if (!attempt([&] { heir.give_initial_value(legacy.may_be_stale); })) heir.forget_baseline();
        attempt([&] { target.own.items.refresh(heir); });
        if (is_first) {
            parts_->log.write(log_topic::taken_over, "subscription {} takes over items of subscription {}, for {}",
                              target.id(), source.id(), logged_identity{&target.own.record().owner});
        }
        tell_of_taking(source, old_id);
    }

    /// For the host: as if the item had been taken over by a client that then threw it away.
    void discard(scheduled& source, item& unwanted) const {
        if (source.own.items.size() == 1) return schedule_->erase(source, status::bad_timeout);
        const std::uint32_t item_id = unwanted.record.id;
        item_services<Store>{*parts_, source.own}.remove(unwanted, [&] { source.own.leave(); });
        if (source.unacknowledged) source.unacknowledged->forget(item_id);
        tell_of_taking(source, item_id);
    }

private:
    void store_change(scheduled& source, const item& old, item& heir, bool gap_follows) const {
        const item_record& record = heir.record;
        heir.move_queue({record.subscription_id, record.id});
        heir.resize_keeping_backlog(parts_->store->config().queue_options_for(record.settings));
        if (gap_follows) heir.mark_gap_before_queue();
        record_change added{record.subscription_id};
        added.put(record);
        heir.carried.save(added, record.id);
        parts_->records().write(std::move(added));

        const bool is_last = source.own.items.size() == 1;
        record_change removed{source.id()};
        is_last ? removed.erase_subscription() : removed.erase_item(old.record.id);
        if (!old.carried.empty()) removed.erase_carried(old.record.id);
        parts_->records().write(std::move(removed));
        // Last, since it changes the record in memory too.
        if (!is_last) source.own.leave();
    }

    void tell_of_taking(scheduled& source, std::uint32_t item_id) const {
        const std::uint32_t id = source.id();
        const bool had_session = source.client != nullptr;
        const bool is_empty = source.own.items.size() == 0;
        // Without memory for the notice, the old session learns it from its next request.
        if (!attempt([&] { schedule_->assign(source, nullptr, status::bad_timeout); }))
            schedule_->assign(source, nullptr);
        if (is_empty) schedule_->drop(source);
        const publish_options& options = parts_->options;
        if (options.on_taken_over) options.on_taken_over(id, item_id);
        if (is_empty && options.on_deleted) options.on_deleted(id);
        if (!is_empty && had_session && options.on_left) options.on_left(id);
    }

    shared_parts<Store>* parts_;
    dispatcher<Store>* schedule_;
};

} // namespace duraq::detail
