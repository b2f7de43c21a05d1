#pragma once

#include <duraq/publish/detail/subscription.hpp>
#include <duraq/subscription/restore_types.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The MonitoredItem service set, on one subscription. Each change is stored first, so one that throws has not
/// happened.
template <any_subscription_store Store>
class item_services {
public:
    using item = monitored_item<Store>;

    item_services(Store& store, const publish_options& options, subscription<Store>& owner) noexcept
        : store_{&store}, options_{&options}, owner_{&owner}, items_{&owner.items} {}

    service_result<item_record> create(item_record record) const {
        if (items_->size() >= options_->max_items_per_subscription) return {status::bad_too_many_monitored_items};
        if (record.mode > monitoring_mode::reporting) return {status::bad_monitoring_mode_invalid};
        if (items_->find(record.id) != nullptr) return {status::bad_monitored_item_id_invalid};
        if (const status_code outcome = revise(record); outcome != status::good) return {outcome};
        record.subscription_id = owner_->record().id;
        record.links.clear();
        if (record.id != 0) store_->claim_ids({.item = record.id});
        while (record.id == 0 || items_->find(record.id) != nullptr) record.id = store_->new_item_id();
        owner_->atomically([&] { items_->add(record, store_->create_item(record, owner_->durable())); });
        return {status::good, std::move(record)};
    }

    service_result<item_settings> modify(item& target, const item_settings& settings) const {
        item_record changed = target.record;
        changed.settings = settings;
        if (const status_code outcome = revise(changed); outcome != status::good) return {outcome};
        service_result<item_settings> result{status::good, changed.settings};
        owner_->atomically([&] {
            owner_->save(changed);
            with_queue(target.queue,
                       [&](auto& queue) { queue.resize(store_->config().queue_options_for(changed.settings)); });
        });
        target.record = std::move(changed);
        items_->refresh(target);
        return result;
    }

    status_code set_mode(item& target, monitoring_mode mode) const {
        if (mode > monitoring_mode::reporting) return status::bad_monitoring_mode_invalid;
        if (mode == target.record.mode) return status::good;
        item_record changed = target.record;
        changed.mode = mode;
        owner_->atomically([&] {
            owner_->save(changed);
            if (mode == monitoring_mode::disabled) with_queue(target.queue, [](auto& queue) { queue.clear(); });
        });
        target.record.mode = mode;
        if (mode == monitoring_mode::disabled) target.forget_baseline();
        target.withhold();
        items_->refresh(target);
        return status::good;
    }

    service_result<triggering_results> set_triggering(item& source, std::span<const std::uint32_t> to_add,
                                                      std::span<const std::uint32_t> to_remove) const {
        if (to_add.empty() && to_remove.empty()) return {status::bad_nothing_to_do};
        item_record changed = source.record;
        triggering_results results;
        for (const std::uint32_t id : to_remove)
            results.removed.push_back(std::erase(changed.links, id) != 0 ? status::good
                                                                         : status::bad_monitored_item_id_invalid);
        for (const std::uint32_t id : to_add) results.added.push_back(add_link(changed, id));
        owner_->save(changed);
        source.record = std::move(changed);
        return {status::good, std::move(results)};
    }

    status_code remove(item& target) const {
        const std::uint32_t id = target.record.id;
        std::vector<item*> sources;
        for (const std::uint32_t source_id : target.triggered_by) {
            if (item* source = items_->find(source_id)) sources.push_back(source);
        }
        owner_->atomically([&] {
            for (const item* source : sources) {
                item_record changed = source->record;
                if (std::erase(changed.links, id) != 0) owner_->save(changed);
            }
            if (owner_->durable()) store_->erase_item(target.record.subscription_id, id);
        });
        for (item* source : sources) std::erase(source->record.links, id);
        items_->remove(id);
        return status::good;
    }

    void repeat_last_values() const {
        items_->for_each([this](item& one) {
            one.repeat_last_value();
            items_->refresh(one);
        });
    }

    /// Takes over restored items. The limits may have been lowered since they were stored.
    void adopt(restored_subscription<Store>& restored, bool values_may_be_lost) const {
        for (auto& [record, queue] : restored.items) {
            const std::uint32_t size =
                store_->config().revise_queue_size(record.kind(), true, record.settings.queue_size);
            if (std::exchange(record.settings.queue_size, size) != size) owner_->save(record);
            with_queue(queue, [&, &settings = record.settings](auto& own) {
                queue_options wanted = store_->config().queue_options_for(settings);
                // One more is the room that a report of a missing node was given.
                if (own.capacity() - 1 == size) wanted.capacity = own.capacity();
                if (own.size() > wanted.capacity) {
                    write_log(subscription_access::log(*store_), log_level::warning,
                              "a lowered queue size drops {} values of subscription {}", own.size() - wanted.capacity,
                              owner_->record().id);
                }
                own.resize(wanted);
            });
            item& added = items_->add(record, queue);
            // So that the next sample is queued, and carries the mark.
            if (values_may_be_lost) added.forget_baseline();
        }
        items_->for_each([this](const item& source) {
            for (const std::uint32_t id : source.record.links) {
                if (item* linked = items_->find(id)) linked->triggered_by.push_back(source.record.id);
            }
            // Releases are not stored: a notification that is still queued stands for them.
            if (!source.record.links.empty() && source.record.mode == monitoring_mode::reporting && !source.is_empty())
                items_->trigger_links(source);
        });
    }

private:
    status_code revise(item_record& record) const {
        item_settings& settings = record.settings;
        if (record.kind() == queue_kind::event) {
            settings.filter = {};
            settings.sampling_interval_ms = 0;
        } else {
            // A negative interval asks for the publishing interval.
            const double wanted = settings.sampling_interval_ms < 0 ? owner_->record().settings.publishing_interval_ms
                                                                    : settings.sampling_interval_ms;
            settings.sampling_interval_ms = within(wanted, options_->min_sampling_interval_ms, 1e12);
        }
        settings.queue_size = store_->config().revise_queue_size(record.kind(), owner_->durable(), settings.queue_size);
        return check_filter<typename Store::value_type>(settings.filter);
    }

    status_code add_link(item_record& source, std::uint32_t id) const {
        item* linked = items_->find(id);
        if (linked == nullptr) return status::bad_monitored_item_id_invalid;
        if (std::ranges::count(source.links, id) != 0) return status::good;
        if (source.links.size() >= options_->max_links_per_item) return status::bad_too_many_monitored_items;
        source.links.push_back(id);
        // It may name more items than link here, which does no harm.
        if (std::ranges::count(linked->triggered_by, source.id) == 0) linked->triggered_by.push_back(source.id);
        return status::good;
    }

    Store* store_;
    const publish_options* options_;
    subscription<Store>* owner_;
    item_set<Store>* items_;
};

} // namespace duraq::detail
