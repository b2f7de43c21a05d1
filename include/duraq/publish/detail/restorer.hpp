#pragma once

#include <duraq/publish/detail/service_scope.hpp>
#include <duraq/publish/detail/upgrade/kept_upgrade.hpp>
#include <duraq/subscription/restore.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tuple>

namespace duraq::detail {

/// For a host that finds its items by other means. It does not learn the ids of recordings, so it feeds them through
/// the items that it had.
struct no_restore_host {
    static void recreate(const auto& /*subscription*/) noexcept {}
    static void remove(std::uint32_t /*id*/) noexcept {}
};

/// The restore host that puts each subscription into the engine, and then hands it to the server's own host.
/// It repeats no check of creation. Only limits and the keep rule apply again, as they may have changed.
template <any_subscription_store Store, restore_host<Store> Host>
class restorer {
public:
    restorer(service_scope<Store>& engine, Host& host) noexcept : engine_{&engine}, host_{&host} {}

    restore_result run(const restore_options& how) {
        if (restore_result converted = kept_upgrade<Store>::run(*engine_, how); !converted) return converted;
        restore_result result = duraq::restore(*engine_->store, *this, how);
        for (auto& [id, one] : engine_->schedule.subscriptions) {
            one.own.items.for_each([&items = one.own.items](item& each) { items.refresh(each); });
            if (one.own.record().kept)
                one.own.items.for_each(
                    [this, &owner = one.own.record().owner](item& each) { engine_->feeds.add_restored(owner, each); });
            if (!one.own.durable()) continue;
            engine_->log.write(log_topic::restored, "subscription {} of {} is restored, with {} items", id,
                               logged_identity{&one.own.record().owner}, one.own.items.size());
        }
        for (const auto& [key, user] : recorder_access::users(engine_->recordings)) {
            engine_->log.write(log_topic::restored, "{} recordings of {} are restored, as subscription {}",
                               user.recordings.size(), logged_identity{&user.owner}, user.id);
        }
        return result;
    }

    void recreate(restored_subscription<Store>& restored) const {
        if (has_role(restored.record, keep_role::format_2))
            fail(errc::storage_failure, "what it kept could not be moved to recordings; the log has the cause");
        // Fix the time of the stop before the host queues anything new.
        if (engine_->options.report_downtime || restored.record.kept) std::ignore = engine_->clock().stopped_at();
        if (engine_->recordings.recreate(restored)) {
            std::erase_if(restored.items, [](const auto& one) { return one.record.mode == monitoring_mode::disabled; });
            for (const auto& one : restored.items) {
                if (tells_host) engine_->feeds.add_restored(one.record);
            }
            return host_->recreate(restored);
        }
        // The subscription only fed recordings, which the host now samples under their own ids.
        if (restored.record.kept && restored.record.kept->left && (tells_host || engine_->options.on_sampling))
            return engine_->store->erase_subscription(restored.record.id);

        subscription<Store>& added = engine_->schedule.add(restored.record, true).own;
        added.watch.resume(read_presence(engine_->records().engine_for(true)->storage(), restored.record.id));
        if (restored.record.kept) added.terms = engine_->recordings.terms_for(restored.record.owner, std::nullopt);
        if (added.terms || !restored.record.kept) {
            added.update([&](subscription_record& record) {
                record.settings = engine_->revised(record.settings, true, added.terms);
            });
        }
        restored.record = added.record();
        for (auto& [record, queue] : restored.items) add_item(added, record, queue);
        if (has_role(restored.record, keep_role::durable_client))
            added.link.receipts.load(engine_->records().engine_for(true)->storage(), restored.record);
        link_items(added.items);
        host_->recreate(restored);
    }

    void remove(std::uint32_t id) const {
        if (auto* one = engine_->find(id)) engine_->schedule.drop(*one);
        engine_->recordings.remove(id);
        engine_->feeds.forget(id);
        host_->remove(id);
    }

private:
    using item = monitored_item<Store>;

    static constexpr bool tells_host = !std::same_as<Host, no_restore_host>;

    void add_item(subscription<Store>& parent, item_record& record, const typename Store::item_queue& queue) const {
        const std::uint32_t before = record.settings.queue_size;
        const bool stays = parent.record().kept && !parent.terms;
        const std::uint32_t size = stays ? before : parent.revise_queue_size(record.kind(), before);
        record.settings.queue_size = size;
        if (size != before) parent.save(record);
        if (parent.record().kept) return void(parent.items.add(record, parent.make_kept_item(record)));
        item& added = parent.items.add(record, queue);
        const queue_options wanted = engine_->store->config().queue_options_for(record.settings);
        if (size >= before) {
            // Earlier reports of a stop or of a missing node may have been given extra places.
            added.resize_without_loss(wanted);
        } else {
            if (added.backlog() > size) {
                engine_->log.write(log_topic::loss, "a lowered queue size drops {} values of subscription {}",
                                   added.backlog() - size, record.subscription_id);
            }
            with_queue(queue, [&](auto& own) { own.resize(wanted); });
        }
        // The next sample must pass the filter, since it carries the gap mark.
        if (after_possible_loss()) added.feed.forget_baseline();
        if (engine_->options.report_downtime && record.mode != monitoring_mode::disabled)
            report_stop<Store>(queue, status::bad_no_communication, engine_->clock().stopped_at());
    }

    static void link_items(item_set<Store>& items) {
        items.for_each([&](const item& source) {
            for (const std::uint32_t id : source.record.links) {
                if (item* linked = items.find(id)) linked->triggered_by.push_back(source.record.id);
            }
            // Fired triggers are not stored, so a triggering item that still holds a notification fires again.
            if (!source.record.links.empty() && source.record.mode != monitoring_mode::disabled && !source.is_empty())
                items.trigger_links(source);
        });
    }

    [[nodiscard]] bool after_possible_loss() const {
        if (!after_loss_) after_loss_ = engine_->store->store().statistics().opened_after_possible_loss;
        return *after_loss_;
    }

    service_scope<Store>* engine_;
    Host* host_;
    mutable std::optional<bool> after_loss_;
};

} // namespace duraq::detail
