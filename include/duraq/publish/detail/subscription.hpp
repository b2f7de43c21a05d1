#pragma once

#include <duraq/publish/detail/item_set.hpp>
#include <duraq/publish/options.hpp>
#include <duraq/subscription/subscription_store.hpp>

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

    subscription(Store& store, const publish_options& options, subscription_record record, bool durable)
        : store_{&store}, options_{&options}, record_{std::move(record)}, durable_{durable},
          saved_lifetime_{record_.lifetime_used} {}

    item_set<Store> items;

    [[nodiscard]] const subscription_record& record() const noexcept { return record_; }
    [[nodiscard]] bool durable() const noexcept { return durable_; }
    [[nodiscard]] bool has_notifications() const noexcept {
        return record_.publishing_enabled && items.has_notifications();
    }

    template <std::invocable<subscription_record&> Edit>
    void update(const Edit& edit) {
        subscription_record changed = record_;
        edit(changed);
        if (changed != record_) write(std::move(changed), record_change{record_.id});
    }

    /// Runs `changes` to queues and records as one change.
    template <std::invocable Changes>
    void atomically(const Changes& changes) const {
        owner().atomically(changes, false);
    }

    void save(const item_record& item) const {
        if (durable_) store_->save_item(item);
    }

    void make_durable(const subscription_settings& settings) {
        subscription_record changed = record_;
        changed.settings = settings;
        record_change change{record_.id};
        change.put(changed);
        for (const auto& [number, bytes] : bodies_.by_number) change.put_message(number, bytes);
        subscription_access::records(*store_).write(std::move(change));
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

    /// Moves notifications from the queues into a new retained message, as one change. Says whether there were any.
    bool prepare_message(std::size_t session_bytes, const overflow_renderer<Store>& render_overflow,
                         publish_statistics& totals) {
        const std::size_t client_bytes = message_limits::tighter(record_.settings.max_bytes, session_bytes);
        const std::size_t allowance = message_allowance();
        if (allowance == 0) return false;
        message_builder<Store> built{
            record_.next_sequence_number,
            options_->wall_clock(),
            {message_limits::tighter(record_.settings.max_notifications, options_->max_notifications),
             std::min(allowance, message_limits::tighter(client_bytes, options_->max_bytes)), client_bytes,
             options_->notification_overhead_bytes},
            render_overflow};
        const auto shares = items.read_into(built, [this] { log_once(current_failure()); });
        if (shares.empty()) return false;

        const std::size_t count = built.count();
        unsent_.push_back({std::move(built.message), {}});
        try {
            atomically([&] {
                for (const auto& share : shares) share.source->consume(share.count);
                unsent_.back().stored_at = owner().last_change();
                totals.messages_evicted += retain(built.stored.take());
            });
        } catch (...) {
            unsent_.pop_back();
            throw;
        }
        items.rotate(shares);
        if (durable_) owner().request_commit();
        ++totals.messages;
        totals.notifications += count;
        if (built.oversized != 0) log_once("a notification was over the client's size limit, and was reported as such");
        return true;
    }

    [[nodiscard]] std::size_t unsent_count() const noexcept { return unsent_.size(); }
    [[nodiscard]] bool can_prepare() const noexcept { return unsent_.size() < options_->max_retained_messages; }
    [[nodiscard]] bool can_send() const {
        return !unsent_.empty() && (!durable_ || owner().is_synced(unsent_.front().stored_at));
    }

    [[nodiscard]] message_type send() noexcept {
        message_type message = std::move(unsent_.front().message);
        unsent_.pop_front();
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
        change_messages(
            [number](subscription_record& changed, auto& bodies) { release_message(changed, bodies, number); });
        return true;
    }

    [[nodiscard]] std::optional<message_type> republish(std::uint32_t number) const {
        if (!is_available(number)) return std::nullopt;
        const std::string bytes =
            durable_ ? store_->load_message(record_.id, number).value_or("") : bodies_.by_number.at(number);
        return decode_message<typename Store::value_type, typename Store::event_type,
                              typename Store::store_type::serializer_type>(number, bytes);
    }

    /// A fault that lasts is logged once, and not at each interval.
    void log_once(std::string_view text) noexcept {
        if (text == last_logged_) return;
        attempt([&] { last_logged_ = text; });
        write_log(subscription_access::log(*store_), log_level::error, "subscription {}: {}", record_.id, text);
    }

private:
    struct unsent_message {
        message_type message;
        change_id stored_at{};
    };

    /// An ordinary subscription's retained messages.
    struct ordinary_bodies {
        std::map<std::uint32_t, std::string> by_number;

        void put_message(std::uint32_t number, std::string bytes) {
            by_number.insert_or_assign(number, std::move(bytes));
        }
        void erase_message(std::uint32_t number) noexcept { by_number.erase(number); }
    };

    [[nodiscard]] engine& owner() const { return *subscription_access::records(*store_).engine_for(durable_); }

    [[nodiscard]] std::size_t message_allowance() const {
        const engine::access held{owner()};
        return owner().space().message_allowance();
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
            subscription_access::records(*store_).write(std::move(change));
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

    /// Adds the newest unsent message to the record, and returns how many sent ones had to go.
    std::size_t retain(std::string bytes) {
        std::size_t evicted = 0;
        change_messages([&](subscription_record& changed, auto& bodies) {
            retain_message(changed, bodies, std::move(bytes));
            const auto& kept = changed.unacknowledged;
            std::uint64_t total_bytes = 0;
            for (const retained_message& one : kept) total_bytes += one.size_bytes;
            for (; kept.size() > unsent_.size() &&
                   (kept.size() > options_->max_retained_messages || total_bytes > options_->max_retained_bytes);
                 ++evicted) {
                total_bytes -= kept.front().size_bytes;
                release_message(changed, bodies, kept.front().sequence_number);
            }
        });
        return evicted;
    }

    Store* store_;
    const publish_options* options_;
    subscription_record record_;
    bool durable_;
    std::uint32_t saved_lifetime_;
    /// The newest retained messages, which wait for the disk or for a request.
    std::deque<unsent_message> unsent_;
    ordinary_bodies bodies_;
    std::string last_logged_;
};

} // namespace duraq::detail
