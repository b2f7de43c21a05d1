#pragma once

#include <duraq/publish/detail/service_scope.hpp>
#include <duraq/subscription/restore.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace duraq::detail {

/// The restore host that puts each subscription into the engine, and then hands it to the server's own host.
/// It repeats no check of creation. Only limits and the keep rule apply again, as they may have changed.
template <any_subscription_store Store, restore_host<Store> Host>
class restorer {
public:
    restorer(service_scope<Store>& engine, Host& host) noexcept : engine_{&engine}, host_{&host} {}

    restore_result run(const restore_options& how) {
        restore_result result = duraq::restore(*engine_->store, *this, how);
        for (auto& [id, one] : engine_->schedule.subscriptions) {
            one.own.items.for_each([&items = one.own.items](item& each) { items.refresh(each); });
            if (one.own.durable()) log_restored(one.own);
        }
        return result;
    }

    void recreate(restored_subscription<Store>& restored) const {
        subscription<Store>& added = engine_->schedule.add(restored.record, true).own;
        added.watch.resume(read_presence(engine_->records().engine_for(true)->storage(), restored.record.id));
        // Empty terms leave every size as it is.
        const auto as_stored = restored.record.kept ? std::optional{keep_terms{{}, 0}} : std::nullopt;
        added.terms = engine_->keeping.terms_for(restored.record.owner, as_stored);
        added.update([&](subscription_record& record) {
            if (added.terms && !record.kept) record.kept = keep_state{};
            record.settings = engine_->revised(record.settings, true, added.terms);
        });
        restored.record = added.record();
        for (auto& [record, queue] : restored.items) add_item(added, record, queue);
        if (restored.record.kept) load_carried(added);
        link_items(added.items);
        engine_->stops.report(restored);
        host_->recreate(restored);
    }

    void remove(std::uint32_t id) const {
        if (auto* one = engine_->find(id)) engine_->schedule.drop(*one);
        host_->remove(id);
    }

private:
    using item = monitored_item<Store>;

    void add_item(subscription<Store>& parent, item_record& record, const typename Store::item_queue& queue) const {
        const std::uint32_t before = record.settings.queue_size;
        const std::uint32_t size = record.settings.queue_size = parent.revise_queue_size(record.kind(), before);
        if (size != before) parent.save(record);
        item& added = parent.items.add(record, queue);
        added.listing = engine_->kept_items.add(parent.record(), record);
        const queue_options wanted = engine_->store->config().queue_options_for(record.settings);
        if (size >= before) {
            // Earlier reports of a stop or of a missing node may have been given extra places.
            added.resize_keeping_backlog(wanted);
        } else {
            if (added.backlog() > size) {
                engine_->log.write(log_topic::loss, "a lowered queue size drops {} values of subscription {}",
                                   added.backlog() - size, record.subscription_id);
            }
            with_queue(queue, [&](auto& own) { own.resize(wanted); });
        }
        // So that the next sample is queued, and carries the mark.
        if (after_possible_loss()) added.forget_baseline();
    }

    void load_carried(subscription<Store>& parent) const {
        engine_->records().read_carried(parent.record().id,
                                        [&](std::uint32_t item_id, std::uint32_t number, std::string_view piece) {
                                            if (item* heir = parent.items.find(item_id))
                                                heir->carried.add(number, std::string{piece});
                                        });
    }

    static void link_items(item_set<Store>& items) {
        items.for_each([&](const item& source) {
            for (const std::uint32_t id : source.record.links) {
                if (item* linked = items.find(id)) linked->triggered_by.push_back(source.record.id);
            }
            // Releases are not stored: a notification that is still queued stands for them.
            if (!source.record.links.empty() && source.record.mode != monitoring_mode::disabled && !source.is_empty())
                items.trigger_links(source);
        });
    }

    [[nodiscard]] bool after_possible_loss() const {
        if (!after_loss_) after_loss_ = engine_->store->store().statistics().opened_after_possible_loss;
        return *after_loss_;
    }

    void log_restored(const subscription<Store>& one) const noexcept {
        const subscription_record& record = one.record();
        engine_->log.write(log_topic::restored, "subscription {} of {} is restored, with {} items", record.id,
                           logged_identity{&record.owner}, one.items.size());
        if (!record.kept || one.terms) return;
        engine_->log.write(log_topic::advice,
                           "the keep rule no longer names {}: subscription {} samples until its lifetime ends, but "
                           "its items cannot be taken over",
                           logged_identity{&record.owner}, record.id);
    }

    service_scope<Store>* engine_;
    Host* host_;
    mutable std::optional<bool> after_loss_;
};

} // namespace duraq::detail
