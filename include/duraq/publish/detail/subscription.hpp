#pragma once

#include <duraq/publish/detail/client_watch.hpp>
#include <duraq/publish/detail/item_set.hpp>
#include <duraq/publish/detail/kept_connection.hpp>
#include <duraq/publish/detail/shared_parts.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// One subscription's record, items and messages. Each change is stored first, so a call that throws changes nothing.
template <any_subscription_store Store>
class subscription {
public:
    using message_type = typename message_builder<Store>::message_type;

    struct unsent_message {
        message_type message;
        /// If the message is not decoded, these bytes have its notifications.
        std::string stored{};
        change_id stored_at{};
    };

    subscription(shared_parts<Store>& parts, subscription_record record, bool durable)
        : link{parts}, parts_{&parts}, record_{std::move(record)}, durable_{durable},
          saved_lifetime_{record_.lifetime_used} {
        watch.seen_at = parts.options.wall_clock();
    }

    /// Totals since this object was made.
    struct counts {
        std::uint64_t messages_evicted = 0;
        std::uint64_t overflow_events = 0;
        /// What the queues of items that are now deleted had dropped.
        std::uint64_t values_dropped = 0;
        std::uint64_t events_dropped = 0;
    };

    item_set<Store> items;
    kept_connection<Store> link;
    /// Set while the keep rule names its owner.
    std::optional<keep_terms> terms;
    counts counted;
    client_watch watch;
    bool warned_of_small_queue = false;

    [[nodiscard]] const subscription_record& record() const noexcept { return record_; }
    [[nodiscard]] bool durable() const noexcept { return durable_; }
    /// A kept client's unacknowledged values stay in recordings, so its messages are stored only after it has called
    /// SetSubscriptionDurable.
    [[nodiscard]] bool stores_messages() const noexcept { return durable_ && !has_role(record_, keep_role::client); }
    [[nodiscard]] bool is_left() const noexcept { return record_.kept && record_.kept->left; }
    [[nodiscard]] bool has_notifications() const noexcept {
        return record_.publishing_enabled && items.has_notifications();
    }

    template <std::invocable<subscription_record&> Edit>
    void update(const Edit& edit) {
        subscription_record changed = record_;
        edit(changed);
        if (changed != record_) write(std::move(changed), record_change{record_.id});
    }

    /// From now on no client can reach the subscription.
    void leave() {
        update([](subscription_record& record) {
            record.kept->left = true;
            record.lifetime_used = 0;
        });
    }

    /// The lifetime for the kept items. It is 0 unless the client asked for more than the terms, which may yet change.
    [[nodiscard]] std::chrono::seconds own_lifetime() const noexcept {
        const double interval_ms = record_.settings.publishing_interval_ms;
        const double seconds = std::min(record_.settings.lifetime_count * interval_ms / 1000, 1e10);
        const bool is_longer = !terms || seconds - (interval_ms / 1000) > static_cast<double>(terms->lifetime.count());
        return std::chrono::seconds{is_longer ? static_cast<std::int64_t>(seconds) : 0};
    }

    /// The new item is not connected yet.
    [[nodiscard]] std::unique_ptr<kept_item<Store>> make_kept_item(const item_record& item) const {
        return std::make_unique<kept_item<Store>>(parts_->recordings, item, own_lifetime());
    }

    void disconnect() noexcept { link.close(items); }

    void restart_pace() noexcept {
        if (link.is_open()) items.for_each([](auto& one) { one.kept->restart_pace(); });
    }

    void start_interval(ticks time) {
        if (!link.is_open()) return;
        items.refresh_delayed();
        // The values of messages that the client has passed over must reach it in new ones.
        for (const std::uint32_t number : link.receipts.passed_over(time)) {
            if (!is_available(number)) continue;
            link.receipts.send_again(number);
            if (!stores_messages()) release(number);
        }
    }

    [[nodiscard]] std::uint32_t revise_queue_size(queue_kind kind, std::uint32_t requested) const noexcept {
        const subscription_config& config = parts_->store->config();
        const std::uint32_t size = config.revise_queue_size(kind, durable_, requested);
        return terms ? std::max(size, terms->min_queue_size) : size;
    }

    /// Runs `changes` to queues and records as one change.
    template <std::invocable Changes>
    void atomically(const Changes& changes) const {
        owner().atomically(changes, false);
    }

    void save(const item_record& item) const {
        if (!record_.kept) return durable_ ? parts_->store->save_item(item) : void();
        record_change change{record_.id};
        change.put(item);
        parts_->records().write(std::move(change));
    }

    /// Makes the subscription durable under the keep rule. It must have no messages yet.
    void store_as_kept() {
        record_change change{record_.id};
        change.put(record_);
        parts_->records().write(std::move(change));
        durable_ = true;
    }

    void make_durable(const subscription_settings& settings) {
        subscription_record changed = record_;
        changed.settings = settings;
        if (changed.kept) changed.kept->notes.role = keep_role::durable_client;
        record_change change{record_.id};
        change.put(changed);
        for (const auto& [number, bytes] : bodies_.by_number) change.put_message(number, bytes);
        parts_->records().write(std::move(change));
        record_ = std::move(changed);
        durable_ = true;
        numbers_reserved_ = 0;
        bodies_.by_number.clear();
        for (unsent_message& waiting : unsent_) waiting.stored_at = owner().last_change();
    }

    /// Stored at each hundredth of the lifetime, so that an absent client does not cost a write at each interval.
    void set_lifetime_used(std::uint32_t used) {
        record_.lifetime_used = used;
        const std::uint32_t drift = std::max(used, saved_lifetime_) - std::min(used, saved_lifetime_);
        if (drift > record_.settings.lifetime_count / 100) save_lifetime();
    }

    void save_lifetime() {
        if (record_.lifetime_used != saved_lifetime_) write(record_, record_change{record_.id});
    }

    /// Stores the exact lifetime and sequence number, when the server stops.
    void save_exactly() {
        if (numbers_reserved_ == 0) return save_lifetime();
        numbers_reserved_ = 0;
        write(record_, record_change{record_.id});
    }

    /// Stores whether the client is there, if the stored note is out of date. After a failure the next call tries
    /// again.
    void note_presence(bool connected) noexcept {
        if (!durable_) return;
        parts_->log.logging_failure("note a client", [&] {
            const presence present = watch.look(record_, connected, parts_->options.wall_clock());
            if (!watch.is_news(present, record_)) return;
            record_change change{record_.id};
            change.put(keys::presence_of(record_.id), encode_record(present));
            parts_->records().write(std::move(change));
            watch.stored = present;
        });
    }

    /// Moves notifications from the queues into a new retained message, as one change. Says whether there were any.
    /// The client has at most `open_requests` at a time.
    bool prepare_message(std::size_t session_bytes, std::size_t open_requests,
                         const overflow_renderer<Store>& render_overflow, publish_statistics& totals) {
        const std::size_t client_bytes = message_limits::tighter(record_.settings.max_bytes, session_bytes);
        const room_report room = transaction{*parts_->records().engine_for(stores_messages())}.room();
        // Messages cannot be discarded as values can, so they get only a part of a small store.
        const std::uint64_t most_retained = room.share_bytes.value_or(room.whole_bytes / 8);
        const auto allowance = static_cast<std::size_t>(
            std::min<std::uint64_t>(room.record_bytes, std::max<std::uint64_t>(most_retained / 64, 16U << 10U)));
        // This many sent messages may be lost with the connection, so they are not evicted.
        const std::size_t spared =
            most_retained < parts_->options.max_retained_bytes ? std::min<std::size_t>(open_requests, 32) : 0;
        if (allowance == 0) return false;
        message_builder<Store> built{
            record_.next_sequence_number,
            parts_->options.wall_clock(),
            {message_limits::tighter(record_.settings.max_notifications, parts_->options.max_notifications),
             std::min(allowance, message_limits::tighter(client_bytes, parts_->options.max_bytes)), client_bytes,
             parts_->options.notification_overhead_bytes},
            parts_->decodes_messages,
            render_overflow};
        const auto shares = items.read_into(built, [this] { log_once(current_failure()); });
        if (shares.empty()) return false;

        const std::size_t count = built.count();
        const std::size_t unsent_before = unsent_.size();
        std::vector<std::uint32_t> evicted;
        try {
            std::string bytes = built.stored.take();
            unsent_.push_back({std::move(built.message), parts_->decodes_messages ? std::string{} : bytes});
            atomically([&] {
                std::vector<kept_receipt> receipts;
                for (const auto& share : shares) {
                    if (share.count != 0) share.source->consume(share.count);
                    if (share.receipt.recording_id != 0) receipts.push_back(share.receipt);
                }
                unsent_.back().stored_at = owner().last_change();
                if (record_.kept) link.receipts.add(record_.next_sequence_number, std::move(receipts));
                evicted = retain(std::move(bytes), spared, most_retained);
            });
        } catch (...) {
            unsent_.resize(unsent_before);
            link.receipts.forget(record_.next_sequence_number);
            for (const auto& share : shares) share.source->take_back(parts_->recordings, share.receipt);
            throw;
        }
        items.rotate(shares);
        if (stores_messages()) owner().request_sync();
        totals.messages_evicted += evicted.size();
        counted.messages_evicted += evicted.size();
        counted.overflow_events += built.overflow_events;
        ++totals.messages;
        totals.notifications += count;
        for (const std::uint32_t number : evicted) {
            link.receipts.send_again(number);
            link.receipts.forget(number);
        }
        if (built.oversized != 0) log_once("a notification was over the client's size limit, and was reported as such");
        return true;
    }

    [[nodiscard]] std::size_t unsent_count() const noexcept { return unsent_.size(); }
    [[nodiscard]] bool can_prepare() const noexcept { return unsent_.size() < parts_->options.max_retained_messages; }
    [[nodiscard]] bool can_send() const {
        return !unsent_.empty() && (!stores_messages() || owner().is_synced(unsent_.front().stored_at));
    }

    [[nodiscard]] unsent_message send() noexcept {
        DURAQ_ASSERT(!unsent_.empty());
        unsent_message next = std::move(unsent_.front());
        unsent_.pop_front();
        return next;
    }

    /// The numbers of the retained messages that have been sent, oldest first.
    [[nodiscard]] std::vector<std::uint32_t> available_sequence_numbers() const {
        std::vector<std::uint32_t> numbers;
        numbers.reserve(sent().size());
        for (const retained_message& one : sent()) numbers.push_back(one.sequence_number);
        return numbers;
    }

    /// The number that the client is to expect next.
    [[nodiscard]] std::uint32_t next_number() const noexcept {
        return unsent_.empty() ? record_.next_sequence_number : unsent_.front().message.sequence_number;
    }

    bool acknowledge(std::uint32_t number) {
        if (!is_available(number)) return false;
        if (record_.kept) link.receipts.acknowledge(number, parts_->options.steady_clock());
        release(number);
        return true;
    }

    [[nodiscard]] std::optional<message_type> republish(std::uint32_t number) {
        if (!is_available(number)) return std::nullopt;
        message_type message = decoded(number, body_of(number));
        link.receipts.note_republished(number, next_number());
        return message;
    }

    /// For a session whose size limit may be lower than before. The first retained message that is too large is
    /// withdrawn, with all later messages, and their notifications come in new messages.
    void fit_messages(std::size_t session_bytes) {
        if (session_bytes == 0) return;
        const auto pieces_of = [&](const retained_message& one) {
            return cut_message(body_of(one.sequence_number), session_bytes,
                               parts_->options.notification_overhead_bytes);
        };
        const auto first = std::ranges::find_if(record_.unacknowledged, [&](const retained_message& one) {
            // A stored notification has at least two bytes.
            const std::uint64_t most_per_byte = (parts_->options.notification_overhead_bytes / 2) + 5;
            return one.size_bytes * most_per_byte > session_bytes && pieces_of(one).size() > 1;
        });
        const std::vector<retained_message> withdrawn{first, record_.unacknowledged.end()};
        if (withdrawn.empty()) return;
        std::vector<std::string> pieces;
        for (const retained_message& one : withdrawn) {
            if (!record_.kept) std::ranges::move(pieces_of(one), std::back_inserter(pieces));
        }
        replace_messages(withdrawn, std::move(pieces));
        // Kept items read those values again from their bookmarks.
        for (const retained_message& one : withdrawn) link.receipts.forget(one.sequence_number);
        disconnect();
    }

    /// A fault that lasts is logged once, and not at each interval.
    void log_once(std::string_view text) noexcept {
        if (text == last_logged_) return;
        attempt([&] { last_logged_ = text; });
        parts_->log.write(log_topic::failure, "subscription {}: {}", record_.id, text);
    }

private:
    /// An ordinary subscription's retained messages.
    struct ordinary_bodies {
        std::map<std::uint32_t, std::string> by_number;

        void put_message(std::uint32_t number, std::string bytes) {
            by_number.insert_or_assign(number, std::move(bytes));
        }
        void erase_message(std::uint32_t number) noexcept { by_number.erase(number); }
    };

    /// A durable subscription's retained messages, with their receipts if the subscription is kept.
    struct stored_bodies {
        record_change* change;
        const message_receipts<Store>* receipts;

        void put_message(std::uint32_t number, std::string bytes) const {
            change->put_message(number, std::move(bytes));
            if (receipts != nullptr) receipts->save(number, *change);
        }

        void erase_message(std::uint32_t number) const {
            change->erase_message(number);
            if (receipts != nullptr) change->erase_attachment(number);
        }
    };

    /// If messages are not stored, a kill skips at most this many sequence numbers.
    static constexpr std::uint32_t most_numbers_reserved = 256;

    [[nodiscard]] engine& owner() const { return *parts_->records().engine_for(durable_); }

    [[nodiscard]] std::span<const retained_message> sent() const noexcept {
        DURAQ_ASSERT(unsent_.size() <= record_.unacknowledged.size());
        return std::span{record_.unacknowledged}.first(record_.unacknowledged.size() - unsent_.size());
    }

    [[nodiscard]] bool is_available(std::uint32_t number) const noexcept {
        return std::ranges::find(sent(), number, &retained_message::sequence_number) != sent().end();
    }

    [[nodiscard]] std::string body_of(std::uint32_t number) const {
        return stores_messages() ? parts_->store->load_message(record_.id, number).value_or("")
                                 : bodies_.by_number.at(number);
    }

    [[nodiscard]] static message_type decoded(std::uint32_t number, std::string_view bytes) {
        return decode_message<typename Store::value_type, typename Store::event_type,
                              typename Store::store_type::serializer_type>(number, bytes);
    }

    /// Puts unsent messages in place of the newest retained ones.
    void replace_messages(std::span<const retained_message> newest, std::vector<std::string> bodies) {
        std::deque<unsent_message> waiting = unsent_;
        waiting.resize(waiting.size() - std::min(waiting.size(), newest.size()));
        const std::size_t first_new = waiting.size();
        change_messages([&](subscription_record& changed, auto& retained) {
            for (std::string& bytes : bodies) {
                const std::uint32_t number = changed.next_sequence_number;
                waiting.push_back(parts_->decodes_messages
                                      ? unsent_message{decoded(number, bytes)}
                                      : unsent_message{{number, stored_message{bytes}.publish_time()}, bytes});
                retain_message(changed, retained, std::move(bytes));
            }
            for (const retained_message& one : newest) release_message(changed, retained, one.sequence_number);
        });
        for (std::size_t index = first_new; index < waiting.size(); ++index)
            waiting[index].stored_at = owner().last_change();
        unsent_.swap(waiting);
        if (stores_messages()) owner().request_sync();
    }

    void write(subscription_record changed, record_change change) {
        if (durable_) {
            change.put(stores_messages() ? changed : without_messages(changed));
            const std::optional<presence> fresher = watch.fresher();
            if (fresher) change.put(keys::presence_of(record_.id), encode_record(*fresher));
            parts_->records().write(std::move(change));
            if (fresher) watch.stored = fresher;
        }
        record_ = std::move(changed);
        saved_lifetime_ = record_.lifetime_used;
    }

    template <std::invocable<subscription_record&, stored_bodies&> Edit>
    void change_messages(const Edit& edit) {
        subscription_record changed = record_;
        if (!stores_messages()) {
            edit(changed, bodies_);
            record_ = std::move(changed);
            return;
        }
        record_change change{record_.id};
        stored_bodies bodies{&change, record_.kept ? &link.receipts : nullptr};
        edit(changed, bodies);
        write(std::move(changed), std::move(change));
    }

    [[nodiscard]] subscription_record without_messages(subscription_record record) const {
        record.unacknowledged.clear();
        record.next_sequence_number = std::max(record.next_sequence_number + numbers_reserved_, 1U);
        return record;
    }

    /// Reserves sequence numbers early, so that they are normally on disk before use. Nothing waits for that sync.
    void reserve_number() {
        if (numbers_reserved_ <= most_numbers_reserved / 2) {
            const std::uint32_t before = std::exchange(numbers_reserved_, most_numbers_reserved);
            try {
                write(record_, record_change{record_.id});
            } catch (...) {
                numbers_reserved_ = before;
                // Go on without a reservation, since clients must be able to drain a full store.
                if (numbers_reserved_ == 0) return;
            }
        }
        --numbers_reserved_;
    }

    void release(std::uint32_t number) {
        change_messages([&](subscription_record& changed, auto& bodies) { release_message(changed, bodies, number); });
        link.receipts.forget(number);
    }

    /// Adds the newest unsent message to the record, and returns the numbers of the sent messages that it evicts. The
    /// newest `spared` sent messages stay, whatever the limits.
    std::vector<std::uint32_t> retain(std::string bytes, std::size_t spared, std::uint64_t most_bytes) {
        if (durable_ && !stores_messages()) reserve_number();
        std::vector<std::uint32_t> evicted;
        change_messages([&](subscription_record& changed, auto& bodies) {
            retain_message(changed, bodies, std::move(bytes));
            const auto& retained = changed.unacknowledged;
            std::uint64_t total_bytes = 0;
            for (const retained_message& one : retained) total_bytes += one.size_bytes;
            while (retained.size() > unsent_.size() + spared &&
                   (retained.size() > parts_->options.max_retained_messages ||
                    total_bytes > std::min<std::uint64_t>(most_bytes, parts_->options.max_retained_bytes))) {
                const auto [number, size] = retained.front();
                total_bytes -= size;
                evicted.push_back(number);
                release_message(changed, bodies, number);
            }
        });
        return evicted;
    }

    shared_parts<Store>* parts_;
    subscription_record record_;
    bool durable_;
    std::uint32_t saved_lifetime_;
    /// The newest retained messages, which wait for the disk or for a request.
    std::deque<unsent_message> unsent_;
    ordinary_bodies bodies_;
    std::string last_logged_;
    /// How far the stored sequence number is ahead of the number in `record_`.
    std::uint32_t numbers_reserved_ = 0;
};

} // namespace duraq::detail
