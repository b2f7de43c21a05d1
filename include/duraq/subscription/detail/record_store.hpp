#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/detail/engine.hpp>
#include <duraq/subscription/detail/number_skip.hpp>
#include <duraq/subscription/detail/record_change.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// The subscription layer's records in one engine, whatever the value types. The phase changes only in a restore, when
/// no other thread uses this object. The engine's lock guards the rest.
class record_store {
public:
    enum class phase : std::uint8_t {
        off,       ///< Switched off, or started without its store.
        waiting,   ///< For a restore that succeeds.
        restoring, ///< Writes are held back.
        ready,
    };

    explicit record_store(bool enabled) : phase_{enabled ? phase::waiting : phase::off} {}

    [[nodiscard]] phase current_phase() const noexcept { return phase_; }

    /// The engine for durable queues, or the one for ordinary queues.
    [[nodiscard]] const std::shared_ptr<engine>& engine_for(bool durable) const {
        if (durable) require_store();
        return durable ? stored_ : ordinary_;
    }

    /// Never waits for the disk.
    void write(record_change change) {
        engine& target = *engine_for(true);
        target.atomically(
            [&] {
                const transaction state{target};
                remember(state, change);
                if (phase_ == phase::restoring) {
                    state.on_rollback([this, count = held_.size()] {
                        held_.erase(held_.begin() + static_cast<std::ptrdiff_t>(count), held_.end());
                    });
                    return held_.push_back(std::move(change));
                }
                change.move_records(state);
                change.erase_queues(state);
            },
            false);
    }

    /// The record as it was last written, or null.
    [[nodiscard]] std::shared_ptr<const subscription_record> find(std::uint32_t id) const {
        const transaction held{guard()};
        const auto found = known_.find(id);
        return found == known_.end() ? nullptr : found->second.record;
    }

    [[nodiscard]] bool is_stored(std::uint32_t id) const {
        const transaction held{guard()};
        const auto found = known_.find(id);
        return found != known_.end() && (found->second.record || found->second.unrestored);
    }

    [[nodiscard]] std::optional<std::string> read_message(std::uint32_t subscription_id,
                                                          std::uint32_t sequence_number) const {
        engine& source = *engine_for(true);
        if (phase_ == phase::ready) await_mirror_of_restored(source);
        const std::string key = keys::of(keys::messages, subscription_id, sequence_number);
        // Read the uncommitted writes before the storage, since a commit may move a write to the storage meanwhile.
        std::vector<record_write> writes = source.uncommitted_records([&](const record_write& write) {
            return write.end_key.empty() ? write.key == key : write.key <= key && key < write.end_key;
        });
        if (writes.empty()) return source.storage().get(key);
        if (!writes.back().end_key.empty()) return std::nullopt;
        return std::move(writes.back().value);
    }

    /// How many subscriptions this object has an entry for.
    [[nodiscard]] std::size_t size() const {
        const transaction held{guard()};
        return known_.size();
    }

    [[nodiscard]] highest_ids used_ids() const {
        const transaction held{guard()};
        return used_;
    }

    /// `raise` increases the highest ids. Ids are reserved on disk before they are used, so that no id is used twice,
    /// even after a power cut.
    template <std::invocable<highest_ids&> Raise>
    highest_ids use_ids(const Raise& raise, bool must_be_new) {
        engine& owner = guard();
        const transaction held{owner};
        if (must_be_new && (held.in_group() || phase_ == phase::restoring)) {
            fail(errc::invalid_state,
                 "a new id cannot be taken inside atomically() or a restore; take it before or after");
        }
        raise(used_);
        const highest_ids result = used_;
        if (phase_ == phase::off) return result;
        if (used_.subscription > reserved_.subscription || used_.item > reserved_.item) {
            const auto ahead = [](std::uint32_t used) {
                return used + std::min(ids_reserved_ahead, 0xFFFF'FFFF - used);
            };
            const highest_ids wanted{ahead(used_.subscription), ahead(used_.item)};
            put_store_record(held, keys::used_ids, encode_record(wanted));
            // A group may yet be undone, so do not count on this reservation.
            if (held.in_group()) return result;
            reserved_ = wanted;
            reserved_at_ = held.last_change();
        }
        if (!held.in_group() && phase_ != phase::restoring && !owner.is_synced_locally(reserved_at_))
            held.unlocked([&] { owner.sync_locally(); });
        return result;
    }

    [[nodiscard]] std::vector<std::string> namespaces() const {
        const transaction held{guard()};
        return namespaces_;
    }

    [[nodiscard]] std::uint16_t namespace_index(std::string_view uri) {
        const transaction held{guard()};
        const auto index = static_cast<std::size_t>(std::ranges::find(namespaces_, uri) - namespaces_.begin());
        if (index > 0xFFFF) fail(errc::too_large, "a store's namespace table holds at most 65,536 URIs");
        if (index == namespaces_.size()) {
            if (held.in_group())
                fail(errc::invalid_state, "a namespace cannot be added inside atomically(); add it before");
            std::vector<std::string> longer = namespaces_;
            longer.emplace_back(uri);
            if (phase_ != phase::off) put_store_record(held, keys::namespace_table, encode_record(longer));
            namespaces_ = std::move(longer);
        }
        return static_cast<std::uint16_t>(index);
    }

    /// Reads the store and holds back writes, until finish_restore() or abandon_restore().
    [[nodiscard]] stored_subscriptions begin_restore(std::shared_ptr<engine> source) {
        skip_numbers_if_due(*source);
        stored_subscriptions found{*source};
        found.refuse_strays();
        if (const storage_confirmations* later = source->confirmations())
            restored_from_ = later->mirror().value_or(mirror_status{}).position;
        const auto ids = source->storage().get(keys::used_ids);
        const auto table = source->storage().get(keys::namespace_table);
        reserved_ = ids ? decode_record<highest_ids>(*ids) : highest_ids{};
        namespaces_ = table ? decode_record<std::vector<std::string>>(*table) : std::vector<std::string>{};
        used_ = {std::max(used_.subscription, reserved_.subscription), std::max(used_.item, reserved_.item)};
        known_.clear();
        for (const auto& [id, one] : found.by_id) known_[id].record = std::make_shared<subscription_record>(one.record);
        stored_ = std::move(source);
        phase_ = phase::restoring;
        return found;
    }

    /// The subscription stays in the store unchanged.
    void leave_unrestored(std::uint32_t subscription_id) noexcept {
        known_.find(subscription_id)->second = {nullptr, true};
        std::erase_if(held_, [&](const record_change& change) { return change.subscription_id() == subscription_id; });
    }

    /// The point of no return: writes the held records as one change. Returns the changes, whose queues are still to be
    /// erased.
    [[nodiscard]] std::vector<record_change> finish_restore() {
        stored_->atomically(
            [&] {
                for (const record_change& change : held_) change.write_records(transaction{*stored_});
            },
            false);
        phase_ = phase::ready;
        std::erase_if(known_, [](const auto& one) { return !one.second.record && !one.second.unrestored; });
        reserved_at_ = stored_->last_change();
        return std::exchange(held_, {});
    }

    /// May also be called after a successful restore, so that another restore can follow.
    void abandon_restore() noexcept {
        held_.clear();
        phase_ = phase::waiting;
    }

    /// Goes on with ordinary subscriptions only. The stored ids are unknown, so new ids start at a random high number.
    void start_without_store() {
        constexpr std::uint32_t span = 1U << 30U;
        used_.subscription = std::max(used_.subscription, span + static_cast<std::uint32_t>(os::random_word() % span));
        phase_ = phase::off;
    }

private:
    /// The last run may have stored a message and stopped before the mirror had it.
    void await_mirror_of_restored(engine& source) const {
        const storage_confirmations* later = source.confirmations();
        if (later == nullptr || !later->delays_sync()) return;
        const mirror_status now = later->mirror().value_or(mirror_status{});
        if (now.confirmed_position >= restored_from_) return;
        // Waiting would only hold up the server.
        if (now.state == mirror_state::disconnected)
            fail(errc::not_synced, "no message can be sent until the mirror has it: {}", now.last_error);
        source.sync();
    }

    static constexpr std::uint32_t ids_reserved_ahead = 4096;

    struct known_subscription {
        /// Null if the subscription was erased during the present restore, or could not be restored.
        std::shared_ptr<const subscription_record> record;
        bool unrestored = false;
    };

    void remember(const transaction& state, const record_change& change) {
        if (!change.saved && !change.erases) return;
        const std::uint32_t id = change.subscription_id();
        if (change.erases && phase_ == phase::ready) return forget(state, id);
        if (!known_.contains(id)) state.on_rollback([this, id] { known_.erase(id); });
        known_subscription& known = known_[id];
        if (change.saved && known.unrestored) {
            fail(errc::in_use, "subscription {} is stored but could not be restored; erase it first", id);
        }
        state.on_rollback([&known, before = known] { known = before; });
        known = {change.saved};
    }

    void forget(const transaction& state, std::uint32_t id) {
        // A rollback puts the same node back, which needs no memory and keeps references to it valid.
        const auto removed = std::make_shared<decltype(known_)::node_type>();
        state.on_rollback([this, removed] { known_.insert(std::move(*removed)); });
        *removed = known_.extract(id);
    }

    void require_store() const {
        if (phase_ == phase::waiting)
            fail(errc::invalid_state, "the subscription store is not ready; restore it first");
        if (phase_ == phase::off) {
            fail(errc::not_supported,
                 "nothing can be stored: durable_subscriptions_enabled is off, or the store could not be read");
        }
    }

    [[nodiscard]] engine& guard() const { return *engine_for(phase_ != phase::off); }

    void put_store_record(const transaction& held, std::string_view key, std::string value) {
        if (phase_ != phase::restoring) return held.write({std::string{key}, std::move(value), {}});
        record_change change{0};
        change.put(std::string{key}, std::move(value));
        held_.push_back(std::move(change));
    }

    phase phase_;
    std::shared_ptr<engine> stored_;
    std::shared_ptr<engine> ordinary_ = std::make_shared<engine>();
    std::map<std::uint32_t, known_subscription> known_;
    std::vector<record_change> held_;
    highest_ids used_;
    highest_ids reserved_;
    change_id reserved_at_{};
    /// A mirror's position at the restore.
    std::uint64_t restored_from_ = 0;
    std::vector<std::string> namespaces_;
};

} // namespace duraq::detail
