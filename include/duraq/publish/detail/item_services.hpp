#pragma once

#include <duraq/publish/detail/subscription.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The MonitoredItem service set, on one subscription. Each change is stored first, so a call that throws has changed
/// nothing.
template <any_subscription_store Store>
class item_services {
public:
    using item = monitored_item<Store>;

    item_services(shared_parts<Store>& parts, subscription<Store>& owner) noexcept
        : parts_{&parts}, owner_{&owner}, items_{&owner.items} {}

    /// Checks and revises a new item, and gives it its id.
    status_code admit(item_record& record) const {
        if (items_->size() >= parts_->options.max_items_per_subscription) return status::bad_too_many_monitored_items;
        if (record.mode > monitoring_mode::reporting) return status::bad_monitoring_mode_invalid;
        if (items_->find(record.id) != nullptr) return status::bad_monitored_item_id_invalid;
        if (const status_code outcome = revise(record); outcome != status::good) return outcome;
        record.subscription_id = owner_->record().id;
        record.links.clear();
        if (record.id != 0) parts_->store->claim_ids({.item = record.id});
        while (record.id == 0 || items_->find(record.id) != nullptr) record.id = parts_->store->new_item_id();
        return status::good;
    }

    /// `record` must have passed admit().
    void create(const item_record& record) const {
        if (owner_->record().kept) return create_kept(record);
        owner_->atomically([&] { items_->add(record, parts_->store->create_item(record, owner_->durable())); });
        warn_of_small_queue(record);
    }

    service_result<item_settings> modify(item& target, const item_settings& settings) const {
        item_record changed = target.record;
        changed.settings = settings;
        if (const status_code outcome = revise(changed); outcome != status::good) return {outcome};
        service_result<item_settings> result{status::good, changed.settings};
        if (target.kept) {
            modify_kept(target, changed);
        } else {
            owner_->atomically([&] {
                owner_->save(changed);
                with_queue(target.feed.queue, [&](auto& queue) {
                    queue.resize(parts_->store->config().queue_options_for(changed.settings));
                });
            });
        }
        target.record = std::move(changed);
        items_->refresh(target);
        warn_of_small_queue(target.record);
        return result;
    }

    status_code set_mode(item& target, monitoring_mode mode) const {
        if (mode > monitoring_mode::reporting) return status::bad_monitoring_mode_invalid;
        if (mode == target.record.mode) return status::good;
        item_record changed = target.record;
        changed.mode = mode;
        const bool was_disabled = target.record.mode == monitoring_mode::disabled;
        try {
            if (target.kept && was_disabled) owner_->link.add(target);
            owner_->atomically([&] {
                owner_->save(changed);
                if (mode == monitoring_mode::disabled && !target.kept) target.feed.handle().clear();
            });
        } catch (...) {
            if (was_disabled) stop(target);
            throw;
        }
        target.record.mode = mode;
        if (mode == monitoring_mode::disabled) stop(target);
        // A client expects a value from an item that it has enabled.
        if (target.kept && was_disabled && target.kept->connected()) {
            target.kept->repeat_last_value();
            kept_item_access::source(*target.kept)->sample_anew();
        }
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
        const std::uint64_t dropped = target.dropped();
        std::vector<item*> sources;
        for (const std::uint32_t source_id : target.triggered_by) {
            if (item* source = items_->find(source_id)) sources.push_back(source);
        }
        owner_->atomically([&] {
            for (const item* source : sources) {
                item_record changed = source->record;
                if (std::erase(changed.links, id) != 0) owner_->save(changed);
            }
            if (owner_->durable()) parts_->store->erase_item(target.record.subscription_id, id);
        });
        stop(target);
        (target.record.kind() == queue_kind::data ? owner_->counted.values_dropped : owner_->counted.events_dropped) +=
            dropped;
        for (item* source : sources) std::erase(source->record.links, id);
        items_->remove(id);
        return status::good;
    }

private:
    static constexpr std::uint32_t value_attribute = 13;

    void create_kept(const item_record& record) const {
        item& added = items_->add(record, owner_->make_kept_item(record));
        try {
            owner_->save(record);
            if (record.mode != monitoring_mode::disabled) owner_->link.add(added);
            items_->refresh(added);
        } catch (...) {
            parts_->log.logging_failure("erase a refused item",
                                        [&] { parts_->store->erase_item(record.subscription_id, record.id); });
            stop(added);
            items_->remove(record.id);
            throw;
        }
    }

    void modify_kept(item& target, const item_record& changed) const {
        owner_->save(changed);
        try {
            target.kept->modify(changed.settings);
        } catch (...) {
            owner_->link.check_again();
            parts_->log.logging_failure("undo a refused change", [&] { owner_->save(target.record); });
            throw;
        }
        if (target.kept->connected()) parts_->feeds.claim(target);
    }

    void stop(item& target) const noexcept {
        target.feed.forget_baseline();
        if (target.kept) target.kept->disconnect();
        parts_->feeds.release(target);
    }

    void warn_of_small_queue(const item_record& record) const noexcept {
        if (!owner_->durable() || owner_->record().kept || record.settings.queue_size != 1 ||
            std::exchange(owner_->warned_of_small_queue, true))
            return;
        parts_->log.write(log_topic::advice,
                          "item {} of durable subscription {} has a queue of 1, so only its newest value waits for "
                          "the client; have {} ask for a larger queue, or name it in a keep rule",
                          record.id, record.subscription_id, logged_identity{&owner_->record().owner});
    }

    status_code revise(item_record& record) const {
        item_settings& settings = record.settings;
        if (settings.filter.deadband != deadband_type::none && record.target.attribute_id != value_attribute)
            return status::bad_filter_not_allowed;
        if (is_too_large_for_store(record)) return status::bad_resource_unavailable;
        if (record.kind() == queue_kind::event) {
            settings.filter = {};
            settings.sampling_interval_ms = 0;
        } else {
            // A negative interval asks for the publishing interval.
            const double wanted = settings.sampling_interval_ms < 0 ? owner_->record().settings.publishing_interval_ms
                                                                    : settings.sampling_interval_ms;
            settings.sampling_interval_ms = within(wanted, parts_->options.min_sampling_interval_ms, 1e12);
        }
        settings.queue_size = owner_->revise_queue_size(record.kind(), settings.queue_size);
        return check_filter<typename Store::value_type>(settings.filter);
    }

    /// A full store can drop values but not item records, so it refuses large records in the last quarter of its space.
    [[nodiscard]] bool is_too_large_for_store(const item_record& record) const {
        constexpr std::size_t always_allowed = 2048;
        if (!owner_->durable() || !transaction{*parts_->records().engine_for(true)}.room().share_bytes) return false;
        return encode_record(record).size() > always_allowed;
    }

    status_code add_link(item_record& source, std::uint32_t id) const {
        item* linked = items_->find(id);
        if (linked == nullptr) return status::bad_monitored_item_id_invalid;
        if (std::ranges::count(source.links, id) != 0) return status::good;
        if (source.links.size() >= parts_->options.max_links_per_item) return status::bad_too_many_monitored_items;
        source.links.push_back(id);
        // `triggered_by` may name items that no longer link here, which does no harm.
        if (std::ranges::count(linked->triggered_by, source.id) == 0) linked->triggered_by.push_back(source.id);
        return status::good;
    }

    shared_parts<Store>* parts_;
    subscription<Store>* owner_;
    item_set<Store>* items_;
};

} // namespace duraq::detail
