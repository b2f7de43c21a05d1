#pragma once

#include <duraq/publish/detail/client_watch.hpp>
#include <duraq/publish/detail/item_set.hpp>
#include <duraq/publish/detail/resend_list.hpp>
#include <duraq/publish/detail/shared_parts.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// One subscription's record, items and messages. Each change is stored first, so one that throws has not happened.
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
        : parts_{&parts}, record_{std::move(record)}, durable_{durable}, saved_lifetime_{record_.lifetime_used} {
        watch.seen_at = parts.options.wall_clock();
    }

    /// Since this object was made.
    struct counts {
        std::uint64_t messages_evicted = 0;
        std::uint64_t overflow_events = 0;
        /// By the queues of deleted items.
        std::uint64_t values_dropped = 0;
        std::uint64_t events_dropped = 0;
    };

    item_set<Store> items;
    /// Set while the keep rule names its owner.
    std::optional<keep_terms> terms;
    resend_list resend;
    counts counted;
    client_watch watch;
    /// Its notifications wait, as its client may not know all its items yet.
    bool on_hold = false;
    bool warned_of_small_queue = false;

    [[nodiscard]] const subscription_record& record() const noexcept { return record_; }
    [[nodiscard]] bool durable() const noexcept { return durable_; }
    [[nodiscard]] bool is_left() const noexcept { return record_.kept && record_.kept->left; }
    [[nodiscard]] bool has_notifications() const noexcept {
        return record_.publishing_enabled && !on_hold && items.has_notifications();
    }

    template <std::invocable<subscription_record&> Edit>
    void update(const Edit& edit) {
        subscription_record changed = record_;
        edit(changed);
        if (changed != record_) write(std::move(changed), record_change{record_.id});
    }

    /// It is gone for clients from here on. Messages that were not sent stay among the retained ones.
    void leave() {
        if (is_left()) return;
        update([](subscription_record& record) { record.kept->left = true; });
        unsent_.clear();
        resend = {};
    }

    void change_owner(const identity& who) {
        const bool is_other = !same_owner(record_.owner, who) || record_.owner.application_uri != who.application_uri;
        update([&](subscription_record& record) { record.owner = who; });
        if (is_other && record_.kept) items.for_each([&](auto& each) { each.listing.change_owner(who); });
    }

    /// For a new channel. It is empty unless the subscription is kept.
    [[nodiscard]] resend_list messages_to_resend() const {
        return record_.kept ? resend_list::of(sent(), *record_.kept) : resend_list{};
    }

    [[nodiscard]] std::uint32_t revise_queue_size(queue_kind kind, std::uint32_t requested) const noexcept {
        const subscription_config& config = parts_->store->config();
        const std::uint32_t size = config.revise_queue_size(kind, durable_, requested);
        return terms ? config.revise_queue_size(kind, true, std::max(size, terms->min_queue_size)) : size;
    }

    /// Runs `changes` to queues and records as one change.
    template <std::invocable Changes>
    void atomically(const Changes& changes) const {
        owner().atomically(changes, false);
    }

    void save(const item_record& item) const {
        if (durable_) parts_->store->save_item(item);
    }

    void make_durable(const subscription_settings& settings) {
        subscription_record changed = record_;
        changed.settings = settings;
        record_change change{record_.id};
        change.put(changed);
        for (const auto& [number, bytes] : bodies_.by_number) change.put_message(number, bytes);
        parts_->records().write(std::move(change));
        record_ = std::move(changed);
        durable_ = true;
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

    /// Stores whether its client is there, if that is news. After a failure the next call tries again.
    void note_presence(bool connected) noexcept {
        if (!durable_) return;
        attempt([&] {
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
        const room_report room = transaction{owner()}.room();
        // Messages cannot be discarded as values can, so they get only a part of a small store.
        const std::uint64_t most_retained = room.share_bytes.value_or(room.whole_bytes / 8);
        const auto allowance = static_cast<std::size_t>(
            std::min<std::uint64_t>(room.record_bytes, std::max<std::uint64_t>(most_retained / 64, 16U << 10U)));
        // So many may be lost with the connection. A kept client gets them again, and another asks for them.
        const std::size_t spared = record_.kept ? open_requests
                                   : most_retained < parts_->options.max_retained_bytes
                                       ? std::min<std::size_t>(open_requests, 32)
                                       : 0;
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
        std::string bytes = built.stored.take();
        unsent_.push_back({std::move(built.message), parts_->decodes_messages ? std::string{} : bytes});
        std::size_t evicted = 0;
        try {
            atomically([&] {
                record_change change{record_.id};
                for (const auto& share : shares) {
                    if (share.count != 0) share.source->consume(share.count, change);
                }
                if (!change.empty()) parts_->records().write(std::move(change));
                unsent_.back().stored_at = owner().last_change();
                evicted = retain(std::move(bytes), spared, most_retained);
            });
        } catch (...) {
            unsent_.pop_back();
            throw;
        }
        items.rotate(shares);
        if (durable_) owner().request_sync();
        totals.messages_evicted += evicted;
        counted.messages_evicted += evicted;
        counted.overflow_events += built.overflow_events;
        ++totals.messages;
        totals.notifications += count;
        if (built.oversized != 0) log_once("a notification was over the client's size limit, and was reported as such");
        return true;
    }

    /// With those that are to be sent again.
    [[nodiscard]] std::size_t unsent_count() const noexcept { return resend.size() + unsent_.size(); }
    [[nodiscard]] bool can_prepare() const noexcept {
        return resend.size() == 0 && unsent_.size() < parts_->options.max_retained_messages;
    }
    [[nodiscard]] bool can_send() const {
        if (resend.size() != 0) return !resend.blocked;
        return !unsent_.empty() && (!durable_ || owner().is_synced(unsent_.front().stored_at));
    }

    [[nodiscard]] unsent_message send() noexcept {
        unsent_message next = std::move(unsent_.front());
        unsent_.pop_front();
        return next;
    }

    /// Nothing if it cannot be read. Unless it is damaged, it is tried again in the next interval.
    [[nodiscard]] std::optional<message_type> send_again() {
        const std::uint32_t number = resend.next();
        std::optional<message_type> message;
        try {
            message = decode(number);
        } catch (const error& failure) {
            log_once(failure.what());
            resend.blocked = !is_lasting(failure);
        }
        if (resend.blocked) return message;
        resend.remove(number);
        // The client has had a newer message already, and must not be left with older values as its last.
        if (sequence_number_after(number) != (resend.size() != 0 ? resend.next() : next_number()))
            attempt([this] { items.repeat_last_values(); });
        return message;
    }

    /// Those that have been sent, oldest first.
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
        change_messages([&](subscription_record& changed, auto& bodies) {
            release_message(changed, bodies, number);
            if (!changed.kept) return;
            changed.kept->notes.messages_evicted = false;
            std::erase(changed.kept->notes.delivered, number);
            resend.add_proved_by(number, *changed.kept);
        });
        resend.remove(number);
        return true;
    }

    [[nodiscard]] std::optional<message_type> republish(std::uint32_t number) {
        if (!is_available(number)) return std::nullopt;
        message_type message = decode(number);
        if (record_.kept) resend.note_republished(number, next_number());
        return message;
    }

    /// The bytes of a retained message.
    [[nodiscard]] std::string load(std::uint32_t number) const {
        if (!durable_) return bodies_.by_number.at(number);
        return parts_->store->load_message(record_.id, number).value_or("");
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

    [[nodiscard]] engine& owner() const { return *parts_->records().engine_for(durable_); }

    [[nodiscard]] message_type decode(std::uint32_t number) const {
        return decode_message<typename Store::value_type, typename Store::event_type,
                              typename Store::store_type::serializer_type>(number, load(number));
    }

    [[nodiscard]] std::span<const retained_message> sent() const noexcept {
        return std::span{record_.unacknowledged}.first(record_.unacknowledged.size() - unsent_.size());
    }

    [[nodiscard]] bool is_available(std::uint32_t number) const noexcept {
        return std::ranges::find(sent(), number, &retained_message::sequence_number) != sent().end();
    }

    void write(subscription_record changed, record_change change) {
        if (durable_) {
            change.put(changed);
            const std::optional<presence> fresher = watch.fresher();
            if (fresher) change.put(keys::presence_of(record_.id), encode_record(*fresher));
            parts_->records().write(std::move(change));
            if (fresher) watch.stored = fresher;
        }
        record_ = std::move(changed);
        saved_lifetime_ = record_.lifetime_used;
    }

    template <std::invocable<subscription_record&, record_change&> Edit>
    void change_messages(const Edit& edit) {
        subscription_record changed = record_;
        record_change change{record_.id};
        durable_ ? edit(changed, change) : edit(changed, bodies_);
        write(std::move(changed), std::move(change));
    }

    /// Adds the newest unsent message to the record, and returns how many sent ones had to go. The newest `spared`
    /// of those stay, whatever the limits.
    std::size_t retain(std::string bytes, std::size_t spared, std::uint64_t most_bytes) {
        std::size_t evicted = 0;
        std::vector<std::uint32_t> evicted_numbers;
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
                if (changed.kept) evicted_numbers.push_back(number);
                if (changed.kept && std::erase(changed.kept->notes.delivered, number) == 0)
                    changed.kept->notes.messages_evicted = true;
                release_message(changed, bodies, number);
                ++evicted;
            }
        });
        for (const std::uint32_t number : evicted_numbers) resend.remove(number);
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
};

} // namespace duraq::detail
