#pragma once

#include <duraq/publish/detail/shared_parts.hpp>
#include <duraq/publish/detail/upgrade/backlog_merge.hpp>
#include <duraq/subscription/restore.hpp>

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace duraq::detail {

/// Moves backlogs from items' own queues into recordings: those that format 2 kept, and those of a durable subscription
/// whose owner the keep rule now names. The upgrade is a restore of its own, before the server's, so that nothing is
/// sampled meanwhile. After a kill it continues where it stopped.
template <any_subscription_store Store>
class kept_upgrade {
public:
    static restore_result run(shared_parts<Store>& parts, const restore_options& how) {
        bool is_due = false;
        // The server's own restore reports a store that cannot be read.
        if (parts.records().current_phase() == record_store::phase::waiting) attempt([&] { is_due = has_work(parts); });
        if (!is_due) return {};
        restore_result result;
        {
            kept_upgrade upgrade{parts};
            result = duraq::restore(*parts.store, upgrade, {.stop = how.stop});
            try {
                if (result && !upgrade.old_.empty()) upgrade.convert();
            } catch (...) {
                parts.log.write(log_topic::failure, "kept values could not be moved to recordings: {}",
                                current_failure());
            }
        }
        parts.records().abandon_restore();
        return result;
    }

    void recreate(restored_subscription<Store>& stored) {
        if (!recordings_.recreate(stored) && needs_upgrade(*parts_, stored.record))
            old_.push_back({stored, !stored.record.kept});
    }

    void remove(std::uint32_t id) {
        recordings_.remove(id);
        std::erase_if(old_, [&](const old_subscription& one) { return one.stored.record.id == id; });
    }

private:
    struct old_subscription {
        restored_subscription<Store> stored;
        bool asked_for_durability;
        /// By item.
        std::map<std::uint32_t, old_backlog> backlogs{};
    };

    struct target {
        std::vector<old_backlog*> sources;
        std::vector<queue_key> items;
    };

    explicit kept_upgrade(shared_parts<Store>& parts)
        : parts_{&parts},
          // This recorder keeps every user: a backlog still belongs to a user whom the rule no longer names.
          recordings_{*parts.store,
                      {.keep = [&parts](const identity& who) { return terms_of(parts, who).value_or(keep_terms{}); },
                       .allow_insecure_transfer = true,
                       .max_recordings_per_user = 0xFFFF'FFFF,
                       .steady_clock = parts.options.steady_clock,
                       .wall_clock = parts.options.wall_clock}} {
        recorder_access::ignore_downtime(recordings_);
    }

    [[nodiscard]] static std::optional<keep_terms> terms_of(const shared_parts<Store>& parts,
                                                            const identity& who) noexcept {
        std::optional<keep_terms> terms;
        if (parts.options.keep && missing_proof(who, parts.options.allow_insecure_transfer) == nullptr)
            attempt([&] { terms = parts.options.keep(who); });
        return terms;
    }

    [[nodiscard]] static bool needs_upgrade(const shared_parts<Store>& parts,
                                            const subscription_record& record) noexcept {
        return record.kept ? has_role(record, keep_role::format_2) : terms_of(parts, record.owner).has_value();
    }

    [[nodiscard]] static bool has_work(shared_parts<Store>& parts) {
        engine& source = *subscription_access::open(*parts.store);
        source.flush();
        bool found = false;
        source.storage().scan_unchecked(
            keys::of(keys::subscriptions, 1), keys::of(keys::subscriptions, 1ULL << 32U),
            [&](std::string_view key, std::string_view value) {
                tolerate(errc::damaged, [&] {
                    found =
                        needs_upgrade(parts, decode_record<subscription_record>(source.storage().verified(key, value)));
                });
                return !found;
            });
        return found;
    }

    [[nodiscard]] engine& owner() const { return *parts_->records().engine_for(true); }

    void convert() {
        std::map<recording<Store>*, target> targets;
        old_.sort([](const old_subscription& left, const old_subscription& right) {
            return left.stored.record.id < right.stored.record.id;
        });
        for (old_subscription& one : old_) {
            if (one.asked_for_durability) {
                one.stored.record.kept = keep_state{.notes = {keep_role::format_2}};
                parts_->store->save_subscription(one.stored.record);
            }
            place_bookmarks(one, targets);
            load_sent(one);
        }
        for (auto& [into, from] : targets) merge(*into, from);
        for (old_subscription& one : old_) finish(one);
        owner().sync_locally();
        parts_->log.write(log_topic::restored, "what {} subscriptions kept has been moved to {} recordings",
                          old_.size(), targets.size());
    }

    /// Gives each enabled item a bookmark, as if the client had just connected and left.
    void place_bookmarks(old_subscription& one, std::map<recording<Store>*, target>& targets) {
        const auto session = std::make_shared<kept_session>(kept_session{one.stored.record.owner});
        std::list<kept_item<Store>> items;
        for (auto& [record, queue] : one.stored.items) {
            if (parts_->upgrade_kept_item) parts_->upgrade_kept_item(record);
            if (record.mode == monitoring_mode::disabled) continue;
            items.emplace_back(recordings_, record).connect(session);
            target& into = targets[kept_item_access::source(items.back())];
            into.sources.push_back(
                &one.backlogs.try_emplace(record.id, queue_feed<Store>{queue}.handle()).first->second);
            into.items.push_back({record.subscription_id, record.id});
        }
    }

    /// Loads the unacknowledged messages, and then the pieces that each item had inherited from an earlier item.
    void load_sent(old_subscription& one) const {
        const subscription_record& record = one.stored.record;
        const checked_storage& storage = owner().storage();
        std::map<std::uint32_t, old_backlog*> wanting;
        for (auto& [id, backlog] : one.backlogs) {
            if (!storage.get(keys::attachment(record.id, id))) wanting.emplace(id, &backlog);
        }
        const auto mark_all = [&] {
            for (const auto& [id, backlog] : wanting) backlog->add_gap();
        };
        const auto load = [&](std::string_view key, std::string_view bytes, std::optional<std::uint32_t> item) {
            const bool is_whole = tolerate(errc::damaged, [&] {
                stored_message{storage.verified(key, bytes)}.for_each([&](notification_kind kind, item_handles handles,
                                                                          const entry& value) {
                    const bool has_value = kind == notification_kind::data_change || kind == notification_kind::event;
                    if (const auto found = wanting.find(item.value_or(handles.item_id)); found != wanting.end())
                        has_value ? found->second->add_sent(value) : found->second->add_gap();
                    return true;
                });
            });
            if (!is_whole) mark_all();
            return true;
        };
        const keep_notes notes = record.kept.value_or(keep_state{}).notes;
        if (notes.messages_evicted) mark_all();
        for (const retained_message& message : record.unacknowledged) {
            if (std::ranges::binary_search(notes.delivered, message.sequence_number)) continue;
            const std::string key = keys::of(keys::messages, record.id, message.sequence_number);
            bool is_there = false;
            storage.scan_unchecked(key, keys::after(key), [&](std::string_view found, std::string_view bytes) {
                is_there = true;
                return load(found, bytes, std::nullopt);
            });
            if (!is_there) mark_all();
        }
        for (const auto& item : wanting) {
            const std::string pieces = keys::attachment(record.id, item.first);
            storage.scan_unchecked(
                keys::after(pieces), pieces + std::string(5, '\xff'),
                [&](std::string_view key, std::string_view bytes) { return load(key, bytes, item.first); });
        }
    }

    void merge(const recording<Store>& into, const target& from) const {
        const auto set_capacity = [&](std::uint64_t capacity) {
            into.handle().resize([&](queue_options options) {
                options.capacity = static_cast<std::uint32_t>(std::min<std::uint64_t>(capacity, max_capacity));
                return options;
            });
        };
        set_capacity(max_capacity);
        backlog_merge merger{from.sources, into.handle(),
                             into.record().settings.filter.trigger > data_change_trigger::status_value};
        bool has_more = false;
        owner().atomically([&] {
            has_more = merger.step();
            // Mark each item as done, so that its sent values are not merged again after a kill.
            for (const queue_key item : from.items)
                transaction{owner()}.write({keys::attachment(item.subscription, item.id), encode_record(true), {}});
        });
        while (has_more) owner().atomically([&] { has_more = merger.step(); });
        set_capacity(std::uint64_t{into.handle().status().size()} + into.record().settings.queue_size);
    }

    /// The subscription stays, without queues and messages.
    void finish(old_subscription& one) const {
        subscription_record record = one.stored.record;
        const keep_role role = one.asked_for_durability ? keep_role::durable_client : keep_role::client;
        record.kept = keep_state{record.kept && record.kept->left, {role}};
        record.unacknowledged.clear();
        record_change change{record.id};
        change.put(record);
        for (const auto& item : one.stored.items) change.put(item.record);
        change.erase_all_messages();
        change.erase_all_queues();
        parts_->records().write(std::move(change));
    }

    shared_parts<Store>* parts_;
    recorder<Store> recordings_;
    std::list<old_subscription> old_;
};

} // namespace duraq::detail
