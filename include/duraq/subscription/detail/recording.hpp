#pragma once

#include <duraq/core/detail/assert.hpp>
#include <duraq/subscription/detail/bookmarks.hpp>
#include <duraq/subscription/detail/loss_teller.hpp>
#include <duraq/subscription/detail/queue_feed.hpp>
#include <duraq/subscription/detail/read_progress.hpp>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace duraq::detail {

/// An item that has a bookmark in use.
struct connected_item {
    queue_key item;
    const kept_session* session = nullptr;
    read_progress progress{};
    /// The item gets the values before this index unthinned.
    std::uint64_t whole_until = 0;
    /// The time of the last value that was sent to the item, or 0.
    ticks sent_time = 0;
    /// Called when the item has more to read. It must not throw.
    std::function<void()> on_data{};
};

[[nodiscard]] inline ticks time_of(const entry& value) noexcept {
    return value.server_time != 0 ? value.server_time : value.source_time;
}

/// One user's queue for one target, with a named reader for each bookmark. Each change is stored first, so a call that
/// throws has changed nothing.
template <any_subscription_store Store>
class recording {
public:
    recording(recorder_parts<Store>& parts, kept_user& user, item_record record, typename Store::item_queue queue)
        : parts_{&parts}, user_{&user}, record_{std::move(record)}, feed_{std::move(queue)},
          losses_{parts, user.owner, record_.target} {}

    [[nodiscard]] const item_record& record() const noexcept { return record_; }
    [[nodiscard]] kept_user& user() const noexcept { return *user_; }
    [[nodiscard]] const queue_handle& handle() const noexcept { return feed_.handle(); }
    [[nodiscard]] const typename Store::item_queue& queue() const noexcept { return feed_.queue; }
    [[nodiscard]] bookmark_list& bookmarks() noexcept { return bookmarks_; }
    [[nodiscard]] bool is_in_use() const noexcept { return !connected_.empty(); }
    [[nodiscard]] bool is_sampled() const noexcept { return record_.mode != monitoring_mode::disabled; }

    /// How many values the item has yet to acknowledge.
    [[nodiscard]] std::uint32_t backlog_of(queue_key item) {
        load_places(bookmarks_);
        const bookmark* own = bookmarks_.of_item(item);
        const queue_status status = handle().status();
        return own != nullptr ? static_cast<std::uint32_t>(status.end - std::max(status.head, own->at.index)) : 0;
    }

    /// Loads the bookmarks during a restore. Clients that were connected count as having left at `stopped_at`.
    void load(ticks stopped_at) {
        tolerate(errc::damaged, [this] {
            const auto stored = parts_->records().engine_for(true)->storage().get(bookmarks_key());
            if (stored) bookmarks_ = decode_record<bookmark_list>(*stored);
        });
        match_readers();
        const ticks time = parts_->clock.running_time();
        store_change([&](bookmark_list& list) {
            for (bookmark& one : list.all) {
                if (one.state == bookmark_state::in_use) list.detach(one, time, stopped_at);
                one.left_at = std::min(one.left_at, time);
            }
        });
        // The next sample must pass the filter, since it carries the gap mark.
        if (handle().status().gap_at_end) feed_.forget_baseline();
    }

    /// `push` returns whether it queued something. If it throws, one value is counted as lost.
    template <std::predicate<queue_feed<Store>&> Push>
    bool offer(const Push& push) {
        if (!is_sampled()) return false;
        try {
            if (!push(feed_)) return false;
        } catch (...) {
            const ticks time = parts_->options.wall_clock();
            losses_.add({loss_cause::refusal, 1, time, time});
            note_gap();
            throw;
        }
        notify();
        return true;
    }

    void mark_gap() {
        if (!is_sampled()) return;
        feed_.mark_gap();
        note_gap();
    }

    /// For a client that expects the present value: the host samples again, and any change passes the filter.
    void sample_anew() {
        if (!is_sampled() || record_.kind() != queue_kind::data) return;
        takes_any_change_ = true;
        tell_host();
    }

    bool sample(const typename queue_feed<Store>::sample_type& value) {
        data_change_filter filter = record_.settings.filter;
        if (std::exchange(takes_any_change_, false))
            filter = {std::max(filter.trigger, data_change_trigger::status_value)};
        return offer([&](queue_feed<Store>& feed) { return feed.sample(filter, value); });
    }

    /// Says whether the caller has to tell_host().
    [[nodiscard]] bool attach(connected_item& client, bookmark wanted) {
        if (find_connected(client.item) != nullptr)
            fail(errc::in_use, "item {} of subscription {} is connected already; each item needs ids of its own",
                 client.item.id, client.item.subscription);
        note_overflow();
        while (std::ranges::any_of(connected_, [&](const connected_item* other) {
            return other->session == client.session && bookmarks_.of_item(other->item)->hints == wanted.hints;
        }))
            ++wanted.hints.order;
        wanted.last_seen = parts_->options.wall_clock();
        connected_.reserve(connected_.size() + 1);
        const std::uint64_t end = handle().status().end;
        const bool is_resampled = store_change([&](bookmark_list& list) {
            client.whole_until = list.attach(wanted, end, parts_->clock.running_time()) ? end : 0;
        });
        DURAQ_ASSERT(bookmarks_.of_item(client.item) != nullptr);
        client.progress = read_progress{bookmarks_.of_item(client.item)->at};
        connected_.push_back(&client);
        losses_.tell();
        return is_resampled;
    }

    /// If the store fails, the change is made only in memory. A restart then takes the client as connected until the
    /// stop.
    void detach(const connected_item& client) noexcept {
        std::erase(connected_, &client);
        dropped_seen_.reset();
        const auto leave = [&](bookmark_list& list) {
            list.detach(*list.of_item(client.item), parts_->clock.running_time(), parts_->options.wall_clock());
        };
        if (!parts_->log.logging_failure("store that a client has left", [&] { change(leave); }))
            bookmarks_.of_item(client.item)->state = bookmark_state::absent;
    }

    /// Runs `edit` on the bookmarks, and brings readers, records and sampling in line with the result.
    template <std::invocable<bookmark_list&> Edit>
    void change(const Edit& edit) {
        if (store_change(edit)) tell_host();
    }

    /// Call this after the user's terms or admission have changed.
    void follow_terms() {
        change([](const bookmark_list& /*unchanged*/) {});
    }

    [[nodiscard]] connected_item* find_connected(queue_key item) const noexcept {
        const auto found = std::ranges::find(connected_, item, &connected_item::item);
        return found != connected_.end() ? *found : nullptr;
    }

    /// A client may acknowledge after it has deleted its item.
    void acknowledge(queue_key item, span arrived) {
        bookmark* own = bookmarks_.of_item(item);
        if (own == nullptr) return;
        connected_item* client = find_connected(item);
        read_progress absent{own->at};
        read_progress& progress = client != nullptr ? client->progress : absent;
        if (arrived.to > place_after_mark(handle().status().end)) return;
        progress.confirm(arrived);
        move(*own, progress.bookmark());
    }

    /// Moves bookmarks past the values that the queue has dropped, and counts and logs the loss.
    void note_overflow() {
        const queue_status status = handle().status();
        if (dropped_seen_ == status.counters.dropped) return;
        load_places(bookmarks_);
        value_loss worst{loss_cause::overflow};
        std::vector<std::uint32_t> newly_overflowed;
        for (bookmark& one : bookmarks_.all) {
            if (!one.has_reader() || one.at.index >= status.head) continue;
            if (worst.to == 0) worst.to = time_at(status.head).value_or(parts_->options.wall_clock());
            value_loss own = skip_dropped(one, status.head, worst.to);
            if (own.count > worst.count) worst = std::move(own);
            if (one.state == bookmark_state::absent && !one.overflowed) newly_overflowed.push_back(one.number);
        }
        dropped_seen_ = status.counters.dropped;
        // A value counts once, however many clients have missed it.
        worst.count = std::min(worst.count, status.head - counted_until_);
        if (worst.count != 0) counted_until_ = status.head;
        losses_.add(std::move(worst));
        if (newly_overflowed.empty()) return;
        change([&](bookmark_list& list) {
            for (bookmark& one : list.all)
                one.overflowed = one.overflowed || std::ranges::count(newly_overflowed, one.number) != 0;
        });
    }

    /// Applies the limits of size and age.
    void sweep(bool space_is_short) {
        note_overflow();
        const ticks time = parts_->clock.running_time();
        const auto has_ended = [&](const bookmark& one) {
            return one.state != bookmark_state::in_use && time >= one.ends_at(user_->lifetime());
        };
        if (std::ranges::any_of(bookmarks_.all, has_ended)) expire(has_ended, time);
        for (bookmark& one : bookmarks_.all) {
            // Read the time now, since it cannot be read once the value has been dropped.
            if (one.state == bookmark_state::absent && one.given != given::whole && one.oldest_time == 0)
                one.oldest_time = time_at(one.at.index).value_or(0);
        }
        if (space_is_short) release_given();
        losses_.tell_if_due();
    }

    /// Nothing if there is no such value, or if it has no time or is damaged.
    [[nodiscard]] std::optional<ticks> time_at(std::uint64_t index) const {
        ticks time = 0;
        tolerate(errc::damaged, [&] {
            handle().read_from({index, front_gap::absent}, no_index, {2, 1}, [&](queue_view& view) {
                view.walk([&](const entry& value, bool /*marker*/) { return time = time_of(value), false; });
            });
        });
        return time != 0 ? std::optional{time} : std::nullopt;
    }

    void tell_host() const {
        if (parts_->options.on_sampling) parts_->options.on_sampling(user_->owner, record_);
    }

    /// For a recording whose records have been erased.
    void stop_sampling() {
        if (!is_sampled()) return;
        record_.mode = monitoring_mode::disabled;
        tell_host();
    }

    /// The item must not be connected.
    void erase_bookmark(queue_key item) {
        change([&](bookmark_list& list) {
            if (const bookmark* own = list.of_item(item)) list.erase(*own);
        });
    }

private:
    [[nodiscard]] std::string bookmarks_key() const { return keys::attachment(record_.subscription_id, record_.id); }

    void notify() const noexcept {
        for (const connected_item* client : connected_) {
            if (client->on_data) client->on_data();
        }
    }

    void note_gap() noexcept {
        if (record_.kind() != queue_kind::event) return;
        parts_->log.logging_failure("show a gap", [this] {
            load_places(bookmarks_);
            for (connected_item* client : connected_) client->progress.note_gap_at(handle().status().end);
        });
        notify();
    }

    void load_places(bookmark_list& list) const {
        for (const reader_status& reader : handle().readers()) {
            const auto found = std::ranges::find(list.all, reader.info.name, &bookmark::reader_name);
            if (found != list.all.end()) found->at = reader.at;
        }
    }

    /// After damage, the record may not match the readers. A reader without a bookmark gets one that has no hints, and
    /// a bookmark without a reader starts at the oldest value.
    void match_readers() {
        const queue_status status = handle().status();
        const auto add = [this](std::uint32_t number) {
            bookmarks_.last_number = std::max(bookmarks_.last_number, number);
            bookmarks_.all.push_back({.number = number, .wish = sampling_wish::of(record_.settings)});
        };
        for (const reader_status& reader : handle().readers()) {
            if (std::ranges::count(bookmarks_.all, reader.info.name, &bookmark::reader_name) == 0)
                add(static_cast<std::uint32_t>(std::stoul(reader.info.name)));
        }
        if (bookmarks_.all.empty() && status.size() != 0) add(bookmarks_.last_number + 1);
        for (const bookmark& one : bookmarks_.all) {
            if (one.has_reader())
                handle().open_reader(one.reader_name(), read_position{status.head, front_gap::present});
        }
    }

    void move(bookmark& one, read_position to) {
        DURAQ_ASSERT(one.has_reader() && to.index <= handle().status().end);
        if (to == one.at) return;
        handle().move_reader(one.reader_name(), to);
        one.at = to;
        one.oldest_time = 0;
        const bool was_shared = bookmarks_.seen_sharing;
        if (bookmarks_.note_moved(one, parts_->clock.running_time())) write_bookmarks(encode_record(bookmarks_));
        if (bookmarks_.seen_sharing == was_shared) return;
        parts_->log.write(log_topic::advice,
                          "two programs read {} as {} with the same settings, so after a stop one may miss what the "
                          "other got; give each its own user",
                          parts_->name_of(record_.target), logged_identity{&user_->owner});
    }

    value_loss skip_dropped(bookmark& one, std::uint64_t head, ticks head_time) {
        connected_item* client = find_connected(one.item);
        const std::uint64_t missed = client != nullptr ? client->progress.skip_to(head) : head - one.at.index;
        if (missed == 0) return {};
        const read_position to =
            client != nullptr ? client->progress.bookmark() : read_position{head, front_gap::present};
        handle().move_reader(one.reader_name(), to, missed);
        one.at = to;
        const ticks since = std::exchange(client != nullptr ? client->sent_time : one.oldest_time, head_time);
        const bool is_spare = client == nullptr && one.given == given::whole;
        return {loss_cause::overflow, is_spare ? 0 : missed, since != 0 ? since : one.last_seen, head_time,
                one.hints.application_uri};
    }

    template <std::predicate<const bookmark&> HasEnded>
    void expire(const HasEnded& has_ended, ticks time) {
        const std::uint64_t end = handle().status().end;
        std::uint64_t first_lost = end;
        std::string loser;
        for (const bookmark& one : bookmarks_.all) {
            if (!one.has_reader() || one.given == given::whole || !has_ended(one) || one.at.index >= first_lost)
                continue;
            first_lost = one.at.index;
            loser = one.hints.application_uri;
        }
        const ticks wall_time = parts_->options.wall_clock();
        const value_loss loss{loss_cause::expiry, end - first_lost, time_at(first_lost).value_or(wall_time), wall_time,
                              loser};
        const bool was_sampled = is_sampled();
        change([&](bookmark_list& list) {
            for (std::size_t index = list.all.size(); index-- > 0;) {
                if (has_ended(list.all[index])) list.expire(list.all[index], time);
            }
        });
        losses_.add(loss);
        if (!was_sampled || is_sampled()) return;
        parts_->log.write(log_topic::recording, "{} no longer records {}: no client came within the lifetime",
                          logged_identity{&user_->owner}, parts_->name_of(record_.target));
    }

    /// Frees values that only given bookmarks still need, since another client has already had them.
    void release_given() {
        const auto is_spare = [](const bookmark& one) {
            return one.state == bookmark_state::absent && one.given == given::whole;
        };
        std::uint64_t needed_from = handle().status().end;
        for (const bookmark& one : bookmarks_.all) {
            if (one.has_reader() && !is_spare(one)) needed_from = std::min(needed_from, one.at.index);
        }
        for (bookmark& one : bookmarks_.all) {
            if (!is_spare(one) || one.at.index >= needed_from) continue;
            handle().move_reader(one.reader_name(), {needed_from, front_gap::present}, needed_from - one.at.index);
            one.at = {needed_from, front_gap::present};
        }
    }

    /// The record that these bookmarks call for. No change of settings drops a backlog.
    [[nodiscard]] item_record record_for(const bookmark_list& list) const {
        item_record wanted = record_;
        const std::optional<sampling_wish> finest = list.finest_wish();
        const bool samples = finest && (user_->is_admitted || list.has(bookmark_state::in_use));
        wanted.mode = samples ? monitoring_mode::reporting : monitoring_mode::disabled;
        if (!finest) return wanted;
        wanted.settings.sampling_interval_ms = finest->interval_ms;
        wanted.settings.filter = finest->filter;
        wanted.settings.diagnostics_mask = finest->diagnostics_mask;
        const auto largest_wish = std::ranges::max_element(
            list.all, {}, [](const bookmark& one) { return one.has_reader() ? one.wish.queue_size : 0; });
        const std::uint32_t least = std::max({largest_wish->wish.queue_size, user_->terms.min_queue_size, 2U});
        const queue_status status = handle().status();
        wanted.settings.queue_size = status.size() > least ? status.options.capacity : least;
        return wanted;
    }

    /// Returns whether the host has to change its sampling.
    template <std::invocable<bookmark_list&> Edit>
    bool store_change(const Edit& edit) {
        load_places(bookmarks_);
        bookmark_list changed = bookmarks_;
        edit(changed);
        item_record wanted = record_for(changed);
        const bool stops = is_sampled() && wanted.mode == monitoring_mode::disabled;
        parts_->records().engine_for(true)->atomically(
            [&] {
                store_readers(changed);
                if (std::string bytes = encode_record(changed); bytes != encode_record(bookmarks_))
                    write_bookmarks(std::move(bytes));
                if (wanted != record_) parts_->store->save_item(wanted);
                handle().resize([&](const queue_options& /*present*/) {
                    return queue_options{wanted.settings.queue_size, discard::oldest,
                                         wanted.settings.diagnostics_mask != 0};
                });
                if (!changed.finest_wish()) {
                    handle().clear();
                } else if (stops) {
                    report_stop<Store>(feed_.queue, status::bad_user_access_denied, parts_->options.wall_clock());
                }
            },
            false);
        const bool is_resampled = wanted.mode != record_.mode ||
                                  changed.polling_interval_ms() != bookmarks_.polling_interval_ms() ||
                                  wanted.settings.sampling_interval_ms != record_.settings.sampling_interval_ms ||
                                  wanted.settings.filter != record_.settings.filter ||
                                  wanted.settings.diagnostics_mask != record_.settings.diagnostics_mask;
        bookmarks_ = std::move(changed);
        DURAQ_ASSERT(std::ssize(handle().readers()) == std::ranges::count_if(bookmarks_.all, &bookmark::has_reader));
        DURAQ_ASSERT(std::ranges::all_of(connected_, [this](const connected_item* client) {
            const bookmark* own = bookmarks_.of_item(client->item);
            return own != nullptr && own->state == bookmark_state::in_use;
        }));
        if (stops) {
            feed_.forget_baseline();
            note_gap();
        }
        record_.mode = wanted.mode;
        record_.settings = std::move(wanted.settings);
        return is_resampled && (stops || is_sampled());
    }

    /// Readers are erased last, since erasing the slowest reader drops values.
    void store_readers(const bookmark_list& changed) const {
        const auto find = [](const bookmark_list& list, const bookmark& like) {
            const auto found = std::ranges::find(list.all, like.number, &bookmark::number);
            return found != list.all.end() && found->has_reader() ? &*found : nullptr;
        };
        for (const bookmark& one : changed.all) {
            const bookmark* before = find(bookmarks_, one);
            if (one.has_reader() && before == nullptr) handle().open_reader(one.reader_name(), one.at);
            if (one.has_reader() && before != nullptr && before->at != one.at)
                handle().move_reader(one.reader_name(), one.at);
        }
        for (const bookmark& one : bookmarks_.all) {
            if (one.has_reader() && find(changed, one) == nullptr) handle().erase_reader(one.reader_name());
        }
    }

    void write_bookmarks(std::string bytes) const {
        record_change change{record_.subscription_id};
        change.put(bookmarks_key(), std::move(bytes));
        parts_->records().write(std::move(change));
    }

    recorder_parts<Store>* parts_;
    kept_user* user_;
    item_record record_;
    queue_feed<Store> feed_;
    bookmark_list bookmarks_;
    std::vector<connected_item*> connected_;
    loss_teller<Store> losses_;
    bool takes_any_change_ = false;
    /// The queue's count of dropped values at the last note_overflow().
    std::optional<std::uint64_t> dropped_seen_;
    /// The index up to which dropped values have been counted.
    std::uint64_t counted_until_ = 0;
};

} // namespace duraq::detail
