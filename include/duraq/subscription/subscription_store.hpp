#pragma once

#include <duraq/store.hpp>
#include <duraq/subscription/config.hpp>
#include <duraq/subscription/detail/record_store.hpp>
#include <duraq/subscription/detail/retention.hpp>
#include <duraq/subscription/records.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace duraq {

namespace detail {
struct subscription_access;
}

/// A server's durable subscriptions: their records, messages and queues, in one store and one order of changes.
/// Data items queue data_value<Value>, and event items Event.
///
/// Threads: any thread may call it once restore() has returned. No save or erase waits for a sync, except with
/// commit_mode::every_change.
///
/// Errors: those of basic_store, and errc::invalid_state before restore(). A call that saves, finds or erases throws
/// errc::not_supported while durable_subscriptions_enabled is off or the store could not be read. It throws
/// errc::too_large beyond max_record_bytes or max_message_bytes. Saving an id of 0, or erasing from subscription 0,
/// throws errc::invalid_argument.
template <class Value, class Event, detail::policy_bundle Policies = policies<>>
class subscription_store {
    static_assert(serializer_for<typename Policies::serializer, typename detail::data_kind<Value>::payload_type> &&
                      serializer_for<typename Policies::serializer, Event>,
                  "duraq: the serializer cannot store Value or Event. For a class with a serialize function, use "
                  "duraq::boost_serializer.");

public:
    using store_type = basic_store<Policies>;
    using value_type = Value;
    using event_type = Event;
    using data_queue = duraq::data_queue<Value, typename Policies::serializer, typename Policies::staging>;
    using event_queue = duraq::event_queue<Event, typename Policies::serializer, typename Policies::staging>;

    /// An item's queue: one of the two is set.
    struct item_queue {
        std::shared_ptr<data_queue> data{};
        std::shared_ptr<event_queue> events{};
    };

    /// Opens no file: restore() opens `path`, or calls `open_storage`. Throws errc::invalid_argument for a setting.
    subscription_store(const subscription_config& config, const std::string& path, store_options options = {})
        requires std::constructible_from<typename Policies::storage, const std::string&>
        : subscription_store{config, [path] { return typename Policies::storage{path}; }, std::move(options)} {}

    subscription_store(const subscription_config& config, std::function<typename Policies::storage()> open_storage,
                       store_options options = {})
        : config_{config}, open_storage_{std::move(open_storage)}, options_{std::move(options)},
          records_{config.durable_subscriptions_enabled} {
        detail::validate(config_);
        detail::validate(options_);
    }

    /// Queues and a publish engine refer to it.
    subscription_store(const subscription_store&) = delete;
    subscription_store& operator=(const subscription_store&) = delete;
    ~subscription_store() = default;

    [[nodiscard]] const subscription_config& config() const noexcept { return config_; }

    /// Whether the switch is on, the storage outlives the process, and the store has been read.
    [[nodiscard]] bool supports_durable_queues() const noexcept {
        return Policies::storage::durable && records_.current_phase() >= detail::record_store::phase::restoring;
    }

    /// For sync(), commit(), last_change(), atomically() and statistics(). Throws until restore() has opened it.
    [[nodiscard]] store_type& store() {
        if (!store_)
            detail::fail(errc::invalid_state,
                         "the subscription store is not open: the switch is off, or restore() has not opened it");
        return *store_;
    }

    /// An id that no run has used, for durable and ordinary subscriptions alike. The first call of a run and one in
    /// 4,096 wait for a sync, so they throw errc::invalid_state inside atomically() or a restore. They throw
    /// errc::too_large once all ids are used.
    [[nodiscard]] std::uint32_t new_subscription_id() { return new_id(&highest_ids::subscription); }
    [[nodiscard]] std::uint32_t new_item_id() { return new_id(&highest_ids::item); }

    /// The highest ids that any run may have used. A host that counts ids itself goes on from these.
    [[nodiscard]] highest_ids used_ids() const { return records_.used_ids(); }

    /// Records that the host has used ids up to these, so that no later run uses them again.
    void claim_ids(highest_ids ids) {
        records_.use_ids(
            [ids](highest_ids& used) {
                used = {std::max(used.subscription, ids.subscription), std::max(used.item, ids.item)};
            },
            false);
    }

    /// The URI's place in a table that only grows, and so an index that is safe to store. Throws errc::too_large beyond
    /// 65,536 URIs, and errc::invalid_state for a new URI inside atomically().
    [[nodiscard]] std::uint16_t namespace_index(std::string_view uri) { return records_.namespace_index(uri); }
    [[nodiscard]] std::vector<std::string> namespaces() const { return records_.namespaces(); }

    /// Creates or replaces one record. The store alone changes `unacknowledged`, and after the first save also
    /// `next_sequence_number`. Throws errc::not_supported for an owner that is not storable(), and errc::in_use if a
    /// subscription with this id is stored but could not be restored.
    void save_subscription(subscription_record record) {
        claim_ids({.subscription = record.id});
        atomically([&] {
            const auto stored = records_.find(record.id);
            record.unacknowledged = stored ? stored->unacknowledged : std::vector<retained_message>{};
            record.next_sequence_number =
                stored ? stored->next_sequence_number : std::max(record.next_sequence_number, 1U);
            write(record, detail::record_change{record.id});
        });
    }

    /// The record as it stands, with the available and the next sequence numbers.
    [[nodiscard]] std::optional<subscription_record> find_subscription(std::uint32_t id) const {
        const auto stored = records_.find(id);
        return stored ? std::optional{*stored} : std::nullopt;
    }

    /// Erases a subscription with its items, queues and messages, also one that could not be restored.
    void erase_subscription(std::uint32_t id) {
        detail::record_change change{id};
        change.erase_subscription();
        records_.write(std::move(change));
    }

    /// Makes a new item's queue from its revised settings. If `durable`, record and queue are stored as one change.
    /// That throws errc::invalid_argument if the item is stored already or its subscription is not, and
    /// errc::invalid_state during a restore.
    [[nodiscard]] item_queue create_item(const item_record& record, bool durable) {
        if (!durable) return open_queue(record, detail::opening::ordinary);
        if (records_.current_phase() == detail::record_store::phase::restoring) {
            detail::fail(errc::invalid_state,
                         "a durable item cannot be created during a restore; use the queue that came with it");
        }
        claim_ids({record.subscription_id, record.id});
        item_queue queue;
        atomically([&] {
            write(record, false);
            queue = open_queue(record, detail::opening::stored_or_new);
        });
        return queue;
    }

    /// Replaces the record of a durable item. The host resizes the queue itself, to config().queue_options_for().
    /// Throws errc::invalid_argument if the item is not stored, or has the other kind.
    void save_item(const item_record& record) {
        atomically([&] { write(record, true); });
    }

    /// Erases an item with its queue, open or not.
    void erase_item(std::uint32_t subscription_id, std::uint32_t id) {
        if (subscription_id == 0) detail::fail(errc::invalid_argument, "a subscription's id must not be 0");
        detail::record_change change{subscription_id};
        change.erase_item(id);
        records_.write(std::move(change));
    }

    /// Stores the message that `encode` makes for the subscription's next sequence number, and returns that number.
    /// What `encode` pops is part of the same change. Send the message only once that change is synced.
    /// This and the next two throw errc::invalid_argument if the subscription is not stored.
    template <std::invocable<std::uint32_t> Encode>
    std::uint32_t save_message(std::uint32_t subscription_id, const Encode& encode) {
        std::uint32_t number = 0;
        atomically([&] {
            subscription_record record = saved(subscription_id);
            number = record.next_sequence_number;
            detail::record_change change{subscription_id};
            detail::retain_message(record, change, encode(number));
            write(record, std::move(change));
        });
        return number;
    }

    /// Erases an acknowledged message, and says whether it was there.
    bool erase_message(std::uint32_t subscription_id, std::uint32_t sequence_number) {
        bool found = false;
        atomically([&] {
            subscription_record record = saved(subscription_id);
            detail::record_change change{subscription_id};
            found = detail::release_message(record, change, sequence_number);
            if (found) write(record, std::move(change));
        });
        return found;
    }

    /// The bytes of an unacknowledged message, or nothing.
    [[nodiscard]] std::optional<std::string> load_message(std::uint32_t subscription_id,
                                                          std::uint32_t sequence_number) const {
        const auto listed = saved(subscription_id).unacknowledged;
        if (std::ranges::count(listed, sequence_number, &retained_message::sequence_number) == 0) return std::nullopt;
        auto bytes = records_.read_message(subscription_id, sequence_number);
        if (!bytes)
            records_.engine_for(true)->storage().fail_damaged(
                fmt::format("message {} of subscription {} is missing", sequence_number, subscription_id));
        return bytes;
    }

private:
    friend detail::subscription_access;

    template <std::invocable Changes>
    void atomically(const Changes& changes) {
        records_.engine_for(true)->atomically(changes, false);
    }

    [[nodiscard]] subscription_record saved(std::uint32_t id) const {
        const auto stored = records_.find(id);
        if (!stored) detail::fail(errc::invalid_argument, "subscription {} is not stored; save it first", id);
        return *stored;
    }

    void write(const subscription_record& record, detail::record_change change) {
        change.put(record);
        records_.write(std::move(change));
    }

    void write(const item_record& record, bool must_exist) {
        detail::record_change change{record.subscription_id};
        change.put(record);
        if (!records_.find(record.subscription_id)) std::ignore = saved(record.subscription_id);
        const detail::queue_key key{record.subscription_id, record.id};
        const auto queue = detail::transaction{*records_.engine_for(true)}.queues(key, key);
        if (must_exist ? queue.empty() || queue.front().about.kind != record.kind() : !queue.empty()) {
            detail::fail(errc::invalid_argument, "item {} of subscription {} is {}", record.id, record.subscription_id,
                         must_exist ? "not stored, or not as this kind; use create_item"
                                    : "stored already; use save_item");
        }
        records_.write(std::move(change));
    }

    std::uint32_t new_id(std::uint32_t highest_ids::* kind) {
        const auto next = [kind](highest_ids& used) {
            if (used.*kind == 0xFFFF'FFFF)
                detail::fail(errc::too_large, "all 2^32 - 1 ids have been used; start a new store");
            ++(used.*kind);
        };
        return records_.use_ids(next, true).*kind;
    }

    item_queue open_queue(const item_record& record, detail::opening how) const {
        using serializer = typename Policies::serializer;
        using staging = typename Policies::staging;
        const auto& owner = records_.engine_for(how != detail::opening::ordinary);
        const detail::queue_key key{record.subscription_id, record.id};
        const queue_options options = config_.queue_options_for(record.settings);
        if (record.kind() == queue_kind::data) {
            return {.data = std::make_shared<data_queue>(
                        detail::open_queue<queue_kind::data, Value, serializer, staging>(owner, key, options, how))};
        }
        return {.events = std::make_shared<event_queue>(
                    detail::open_queue<queue_kind::event, Event, serializer, staging>(owner, key, options, how))};
    }

    subscription_config config_;
    std::function<typename Policies::storage()> open_storage_;
    store_options options_;
    std::optional<store_type> store_;
    detail::record_store records_;
};

namespace detail {

template <class T>
inline constexpr bool is_subscription_store = false;
template <class Value, class Event, policy_bundle Policies>
inline constexpr bool is_subscription_store<subscription_store<Value, Event, Policies>> = true;

template <class T>
concept any_subscription_store = is_subscription_store<T>;

/// For the restore coordinator and the publish engine.
struct subscription_access {
    [[nodiscard]] static record_store& records(any_subscription_store auto& source) noexcept { return source.records_; }
    [[nodiscard]] static const log_sink& log(const any_subscription_store auto& source) noexcept {
        return source.options_.log;
    }

    [[nodiscard]] static const std::shared_ptr<engine>& open(any_subscription_store auto& source) {
        if (source.store_) return store_access::engine_of(*source.store_);
        auto storage = source.open_storage_();
        // So that a promotion leaves the shared storage alone until a restore has succeeded.
        if (const auto later = confirmations_of(storage)) detail::opening_steps::expect(*later);
        return store_access::engine_of(source.store_.emplace(std::move(storage), source.options_));
    }

    [[nodiscard]] static auto stored_queue(const any_subscription_store auto& source, const item_record& record) {
        return source.open_queue(record, opening::stored);
    }
};

/// Calls `action` with whichever queue an item has.
template <class ItemQueue, class Action>
decltype(auto) with_queue(const ItemQueue& queue, const Action& action) {
    return queue.data ? action(*queue.data) : action(*queue.events);
}

} // namespace detail
} // namespace duraq
