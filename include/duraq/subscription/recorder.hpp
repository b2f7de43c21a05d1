#pragma once

#include <duraq/subscription/detail/recording.hpp>
#include <duraq/subscription/recorder_types.hpp>
#include <duraq/subscription/restore_types.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace duraq {

namespace detail {
struct recorder_access;
}

/// Applies a keep rule. For each kept user and target it has one recording, which goes on while the user is away.
/// The host samples recordings, and its clients' items read them as kept_item.
///
/// The store must outlive the recorder, and the recorder must outlive its items.
///
/// Threads: one at a time may use a recorder and all its items.
///
/// Errors: a call that changes something throws those of subscription_store, and has then changed nothing.
template <detail::any_subscription_store Store>
class recorder {
public:
    using sample_type = data_value<typename Store::value_type>;
    static_assert(!detail::has_data_value_traits<typename Store::value_type>,
                  "duraq: recordings hold data_value<T>; give their store the payload type");

    /// Make the recorder before the restore. Throws errc::invalid_argument for an option.
    explicit recorder(Store& source, recorder_options options = {}) : parts_{source, std::move(options)} {
        detail::require_positive("max_recordings_per_user", parts_.options.max_recordings_per_user);
        if (!parts_.options.steady_clock || !parts_.options.wall_clock)
            detail::fail(errc::invalid_argument, "steady_clock and wall_clock must be set");
    }
    recorder(const recorder&) = delete;
    recorder& operator=(const recorder&) = delete;

    /// Recordings stay in the store.
    ~recorder() {
        if (!users_.empty() && marks_downtime_) parts_.clock.note_now();
    }

    /// For a restore host. If `stored` holds a user's recordings, this takes them, marks the downtime and returns true.
    /// The host then samples those of its items that are not Disabled, as for on_sampling.
    bool recreate(restored_subscription<Store>& stored) {
        if (!detail::has_role(stored.record, detail::keep_role::recordings)) return false;
        const ticks stopped_at = parts_.clock.stopped_at();
        const auto [place, is_new] = users_.try_emplace(detail::user_key(stored.record.owner),
                                                        detail::kept_user{stored.record.id, stored.record.owner});
        if (!is_new) detail::fail(errc::damaged, "subscription {} holds the same user's recordings", place->second.id);
        detail::kept_user& user = place->second;
        user.terms = {std::chrono::seconds{stored.record.settings.lifetime_count}, 0};
        if (stored.record.kept) user.marks_new_until = stored.record.kept->notes.marks_new_until;
        std::ignore = review(user);
        for (auto& [record, queue] : stored.items) {
            const bool was_sampled = record.mode != monitoring_mode::disabled;
            recording& added = add(user, record, queue);
            if (was_sampled && marks_downtime_)
                detail::report_stop<Store>(queue, status::bad_no_communication, stopped_at);
            added.load(stopped_at);
            record = added.record();
        }
        return true;
    }

    /// For a restore host: forgets what recreate() took, if anything.
    void remove(std::uint32_t subscription_id) noexcept {
        std::erase_if(recordings_, [&](const auto& one) { return one.second.user().id == subscription_id; });
        std::erase_if(users_, [&](const auto& one) { return one.second.id == subscription_id; });
    }

    /// The terms on which `who` is kept. Nothing if the rule does not name `who`, or if `who` could not be recognised
    /// after a restart, which is logged.
    /// A rule that throws must not cost data, so the answer is then `after_failure`.
    [[nodiscard]] std::optional<keep_terms> terms_for(const identity& who,
                                                      std::optional<keep_terms> after_failure = keep_terms{}) {
        if (!parts_.options.keep) return std::nullopt;
        std::optional<keep_terms> terms;
        try {
            terms = parts_.options.keep(who);
        } catch (...) {
            terms = after_failure;
            parts_.log.write(detail::log_topic::failure, "the keep rule failed for {}, which {}: {}",
                             detail::logged_identity{&who}, terms ? "is kept for safety" : "stays as it is",
                             detail::current_failure());
        }
        const char* obstacle = parts_.store->supports_durable_queues()
                                   ? detail::missing_proof(who, parts_.options.allow_insecure_transfer)
                                   : "nothing can be stored; set durable_subscriptions_enabled, and restore the store";
        if (!terms || obstacle == nullptr) return terms;
        parts_.log.write(detail::log_topic::advice, "the keep rule names {}, but it is not kept: {}",
                         detail::logged_identity{&who}, obstacle);
        return std::nullopt;
    }

    /// Offers a recording a sample. Returns false if the filter passes the sample over, or the recording has ended.
    /// Throws as basic_queue::push() does, and the loss is then marked, counted and logged.
    bool sample(std::uint32_t recording_id, const sample_type& value) {
        recording* target = find(recording_id, queue_kind::data);
        return target != nullptr && target->sample(value);
    }

    /// As sample(), for an event that has passed the recording's where clause.
    bool report_event(std::uint32_t recording_id, const typename Store::event_type& event,
                      std::optional<event_key> key = {}) {
        recording* target = find(recording_id, queue_kind::event);
        return target != nullptr && target->offer([&](auto& feed) { return feed.report(event, key); });
    }

    /// Records that the host has lost a sample or an event.
    void mark_gap(std::uint32_t recording_id) {
        if (recording* target = find(recording_id)) target->mark_gap();
    }

    /// The client has the values of this read. Receipts may come in any order, twice, or after their item is gone.
    void acknowledge(const kept_receipt& receipt) {
        if (recording* source = find(receipt.recording_id))
            source->acknowledge({receipt.subscription_id, receipt.item_id}, {receipt.from, receipt.to});
    }

    /// The values of this read did not reach the client, so its item returns them again.
    void send_again(const kept_receipt& receipt) {
        if (detail::connected_item* client = reader_of(receipt)) {
            client->progress.send_again({receipt.from, receipt.to});
            if (client->on_data) client->on_data();
        }
    }

    /// For Republish: the values of this read are on their way, so the item need not repeat them after a new connect().
    void note_sent(const kept_receipt& receipt) {
        if (detail::connected_item* client = reader_of(receipt)) client->progress.note_sent({receipt.from, receipt.to});
    }

    /// Call it at next_deadline(), and after the answer that creates items has gone out. It asks the rule again, and
    /// applies the limits of size and age to up to 2,000 recordings a second, in slices of 5 ms. It logs failures.
    void poll() {
        const ticks time = parts_.options.steady_clock();
        if (next_poll_) *std::exchange(next_poll_, nullptr) = time;
        parts_.log.end_minutes(time);
        if (!users_.empty() && time >= next_sweep_) {
            next_sweep_ = time + ticks_per_second;
            for (auto& named : users_)
                parts_.log.logging_failure("update a recording", [&] { review_and_follow(named.second); });
            if (parts_.later.empty()) parts_.log.logging_failure("update a recording", [this] { plan_sweep(); });
            parts_.log.logging_failure("update a recording", [this] { erase_user_without_recordings(); });
        }
        parts_.later.work(parts_.options.steady_clock);
        if (!users_.empty())
            parts_.log.logging_failure("note that the server runs", [this] { parts_.clock.note_running(); });
    }

    /// The steady clock's time at which poll() next has work.
    [[nodiscard]] std::optional<ticks> next_deadline() const {
        if (next_poll_ || !parts_.later.empty()) return parts_.options.steady_clock();
        return users_.empty() ? std::nullopt : std::optional{next_sweep_};
    }

    /// The record of a recording, or null. The pointer is valid until the next call that changes anything.
    [[nodiscard]] const item_record* find_recording(std::uint32_t recording_id) const noexcept {
        const auto found = recordings_.find(recording_id);
        return found != recordings_.end() && !found->second.user().is_erased ? &found->second.record() : nullptr;
    }

    /// Erases the bookmarks that a subscription's items had last, or one item's, with the values that only they wanted.
    /// Says whether there were any. Bookmarks that are in use stay.
    bool erase_bookmarks(std::uint32_t subscription_id, std::optional<std::uint32_t> item_id = {}) {
        const auto is_unwanted = [&](const detail::bookmark& one) {
            return one.item.subscription == subscription_id && one.item.id == item_id.value_or(one.item.id) &&
                   one.state != detail::bookmark_state::in_use;
        };
        std::vector<std::uint32_t> ids;
        std::size_t emptied = 0;
        for (auto& [id, one] : recordings_) {
            if (one.user().is_erased || std::ranges::none_of(one.bookmarks().all, is_unwanted)) continue;
            ids.push_back(id);
            if (std::ranges::all_of(one.bookmarks().all, is_unwanted)) ++emptied;
        }
        // A subscription has one owner. If that has no other client, all goes in one step.
        if (emptied != 0 && emptied == recordings_.at(ids.front()).user().recordings.size()) {
            erase_user(recordings_.at(ids.front()).user());
            return true;
        }
        for (const std::uint32_t id : ids) {
            recordings_.at(id).change([&](detail::bookmark_list& list) { std::erase_if(list.all, is_unwanted); });
            erase_if_ended(recordings_.at(id));
        }
        return !ids.empty();
    }

    /// Erases a recording with its bookmarks, and says whether there was one. Throws errc::in_use if a client reads it.
    bool erase_recording(std::uint32_t recording_id) {
        recording* unwanted = find(recording_id);
        if (unwanted == nullptr) return false;
        if (unwanted->is_in_use()) {
            detail::fail(errc::in_use,
                         "a connected client reads item {}; have it delete its item, or erase its subscription",
                         recording_id);
        }
        unwanted->change([](detail::bookmark_list& list) { list.all.clear(); });
        erase_if_ended(*unwanted);
        return true;
    }

private:
    friend detail::recorder_access;

    using recording = detail::recording<Store>;

    static constexpr std::size_t most_swept = 2000;

    [[nodiscard]] recording* find(std::uint32_t id, std::optional<queue_kind> kind = {}) noexcept {
        const auto found = recordings_.find(id);
        if (found == recordings_.end() || found->second.user().is_erased) return nullptr;
        return !kind || kind == found->second.record().kind() ? &found->second : nullptr;
    }

    [[nodiscard]] recording* find(const identity& who, const item_record& item) {
        const auto user = users_.find(detail::user_key(who));
        if (user == users_.end()) return nullptr;
        const auto found = user->second.recordings.find(detail::recording_key(item));
        return found != user->second.recordings.end() ? find(found->second) : nullptr;
    }

    [[nodiscard]] bool has_lost_recordings(const detail::kept_user& user) {
        return user.marks_new_until != 0 && parts_.clock.running_time() < user.marks_new_until;
    }

    [[nodiscard]] detail::connected_item* reader_of(const kept_receipt& receipt) {
        const recording* source = find(receipt.recording_id);
        if (source == nullptr || receipt.to > detail::place_after_mark(source->handle().status().end)) return nullptr;
        return source->find_connected({receipt.subscription_id, receipt.item_id});
    }

    /// A new recording has no bookmark, and so is not sampled yet.
    [[nodiscard]] recording& open(const identity& who, const item_record& item) {
        detail::kept_user& user = open_user(who);
        if (const auto found = user.recordings.find(detail::recording_key(item)); found != user.recordings.end())
            return recordings_.at(found->second);
        if (user.recordings.size() >= parts_.options.max_recordings_per_user) {
            detail::fail(errc::too_large, "{} has its limit of {} recordings; erase some, or let them expire",
                         detail::logged_identity{&who}, user.recordings.size());
        }
        const item_record record{
            .subscription_id = user.id,
            .id = parts_.store->new_item_id(),
            .target = item.target,
            .settings = {.queue_size = std::max({item.settings.queue_size, user.terms.min_queue_size, 2U}),
                         .encoded_filter = item.settings.encoded_filter,
                         .host_data = item.settings.host_data},
            .mode = monitoring_mode::disabled};
        const auto create = [&] {
            const auto queue = parts_.store->create_item(record, true);
            if (has_lost_recordings(user)) detail::with_queue(queue, [](auto& opened) { opened.mark_gap(); });
            add(user, record, queue);
        };
        // As one change, so that a failure leaves no second recording of this target in the store.
        parts_.records().engine_for(true)->atomically(create, false);
        return recordings_.at(record.id);
    }

    /// The user's recordings are sampled with the rights of the latest identity that the rule admitted.
    [[nodiscard]] detail::kept_user& open_user(const identity& who) {
        const auto found = users_.find(detail::user_key(who));
        if (found != users_.end() && found->second.owner == who) return found->second;
        identity owner = who;
        owner.issued_token.clear();
        if (found != users_.end() && found->second.owner == owner) return found->second;
        const std::optional<keep_terms> terms = terms_for(who);
        if (found != users_.end()) {
            detail::kept_user& known = found->second;
            if (!terms) return known;
            if (terms->lifetime < known.terms.lifetime || terms->min_queue_size < known.terms.min_queue_size)
                copy_terms_to_bookmarks(known);
            parts_.store->save_subscription(known.record_with(owner, known.terms));
            known.owner = std::move(owner);
            review_and_follow(known);
            return known;
        }
        if (const char* obstacle = detail::missing_proof(who, parts_.options.allow_insecure_transfer))
            detail::fail(errc::not_supported, "{} cannot be kept: {}", detail::logged_identity{&who}, obstacle);
        detail::kept_user added{parts_.store->new_subscription_id(), owner, terms.value_or(keep_terms{}),
                                terms.has_value()};
        detail::kept_user& user = users_.emplace(detail::user_key(owner), std::move(added)).first->second;
        try {
            parts_.store->save_subscription(user.record());
        } catch (...) {
            remove(user.id);
            throw;
        }
        return user;
    }

    /// A rule may give two programs of one user different terms, and the later must not cut those of the earlier.
    void copy_terms_to_bookmarks(const detail::kept_user& user) {
        for (const auto& [key, id] : user.recordings) {
            recordings_.at(id).change([&](detail::bookmark_list& list) {
                for (detail::bookmark& one : list.all) {
                    one.wish.lifetime = std::max(one.wish.lifetime, user.lifetime());
                    one.wish.queue_size = std::max(one.wish.queue_size, user.terms.min_queue_size);
                }
            });
        }
    }

    recording& add(detail::kept_user& user, const item_record& record, const typename Store::item_queue& queue) {
        recording& added = recordings_.try_emplace(record.id, parts_, user, record, queue).first->second;
        try {
            user.recordings.insert_or_assign(detail::recording_key(record), record.id);
        } catch (...) {
            recordings_.erase(record.id);
            throw;
        }
        return added;
    }

    /// Asks the rule again, and says whether the answer has changed.
    [[nodiscard]] bool review(detail::kept_user& user) {
        const auto terms = terms_for(user.owner, user.is_admitted ? std::optional{user.terms} : std::nullopt);
        if (terms ? user.is_admitted && *terms == user.terms : !user.is_admitted) return false;
        const keep_terms changed = terms.value_or(user.terms);
        if (detail::lifetime_ticks(changed.lifetime) != user.lifetime())
            parts_.store->save_subscription(user.record_with(user.owner, changed));
        user.terms = changed;
        user.is_admitted = terms.has_value();
        if (!terms) {
            parts_.log.write(
                detail::log_topic::advice,
                "the keep rule no longer names {}: nothing more is recorded while it is away, and its backlog "
                "stays until its lifetime ends",
                detail::logged_identity{&user.owner});
        }
        return true;
    }

    void review_and_follow(detail::kept_user& user) {
        if (!review(user)) return;
        for (const auto& [key, id] : user.recordings) {
            if (recording* one = find(id))
                parts_.log.logging_failure("update a recording", [one] { one->follow_terms(); });
        }
    }

    void plan_sweep() {
        if (unswept_.empty()) {
            for (const auto& [id, one] : recordings_) unswept_.push_back(id);
        }
        const bool space_is_short =
            detail::transaction{*parts_.records().engine_for(true)}.room().share_bytes.has_value();
        parts_.later.add([this, space_is_short, until = unswept_.size() - std::min(unswept_.size(), most_swept)] {
            if (unswept_.size() == until) return false;
            recording* one = find(unswept_.back());
            unswept_.pop_back();
            if (one == nullptr) return true;
            parts_.log.logging_failure("update a recording", [&] {
                one->sweep(space_is_short);
                erase_if_ended(*one);
            });
            return true;
        });
    }

    /// Erases the user with all its recordings, of which none may be in use.
    void erase_user(const detail::kept_user& user) {
        const auto place = users_.find(detail::user_key(user.owner));
        const auto gone = std::make_shared<typename decltype(users_)::node_type>();
        const auto let_go = [&] {
            *gone = users_.extract(place);
            gone->mapped().is_erased = true;
        };
        parts_.erase_subscription(user.id, true, user.recordings.size(), let_go, [this, gone]() -> std::uint32_t {
            auto& left = gone->mapped().recordings;
            if (left.empty()) return 0;
            const std::uint32_t id = left.extract(left.begin()).mapped();
            auto ended = recordings_.extract(id);
            parts_.log.logging_failure("stop a recording", [&] { ended.mapped().stop_sampling(); });
            return id;
        });
    }

    /// A failure or a kill can come between a user's record and its first recording.
    void erase_user_without_recordings() {
        const auto found = std::ranges::find_if(users_, [this](const auto& one) {
            return one.second.recordings.empty() && !has_lost_recordings(one.second);
        });
        if (found == users_.end()) return;
        parts_.store->erase_subscription(found->second.id);
        users_.erase(found);
    }

    /// Erases a recording that has no bookmark left, and with the last recording its user.
    void erase_if_ended(recording& one) {
        if (!one.bookmarks().all.empty()) return;
        detail::kept_user& user = one.user();
        const std::uint32_t id = one.record().id;
        const std::string key = detail::recording_key(one.record());
        if (user.recordings.size() == 1 && !has_lost_recordings(user)) return erase_user(user);
        detail::record_change change{user.id};
        change.erase_item(id);
        change.erase_attachment(id);
        parts_.records().write(std::move(change));
        user.recordings.erase(key);
        recordings_.erase(id);
    }

    detail::recorder_parts<Store> parts_;
    std::unordered_map<std::string, detail::kept_user> users_;
    std::unordered_map<std::uint32_t, recording> recordings_;
    std::vector<std::uint32_t> unswept_;
    ticks next_sweep_ = 0;
    /// The next poll() puts its time here, for the items that wait for it.
    std::shared_ptr<std::optional<ticks>> next_poll_;
    bool marks_downtime_ = true;
};

namespace detail {

/// For kept_item and the publish engine.
struct recorder_access {
    template <any_subscription_store Store>
    [[nodiscard]] static recorder_parts<Store>& parts(recorder<Store>& source) noexcept {
        return source.parts_;
    }

    template <any_subscription_store Store>
    [[nodiscard]] static std::unordered_map<std::string, kept_user>& users(recorder<Store>& source) noexcept {
        return source.users_;
    }

    template <any_subscription_store Store>
    [[nodiscard]] static recording<Store>* find(recorder<Store>& source, std::uint32_t id) noexcept {
        return source.find(id);
    }

    template <any_subscription_store Store>
    [[nodiscard]] static recording<Store>* find(recorder<Store>& source, const identity& who, const item_record& item) {
        return source.find(who, item);
    }

    template <any_subscription_store Store>
    [[nodiscard]] static recording<Store>& open(recorder<Store>& source, const identity& who, const item_record& item) {
        return source.open(who, item);
    }

    template <any_subscription_store Store>
    static void erase_if_ended(recorder<Store>& source, recording<Store>& one) {
        source.erase_if_ended(one);
    }

    template <any_subscription_store Store>
    static void erase_user(recorder<Store>& source, const kept_user& user) {
        source.erase_user(user);
    }

    template <any_subscription_store Store>
    [[nodiscard]] static std::shared_ptr<const std::optional<ticks>> next_poll(recorder<Store>& source) {
        if (!source.next_poll_) source.next_poll_ = std::make_shared<std::optional<ticks>>();
        return source.next_poll_;
    }

    /// For a recorder that only converts stored data, or whose host marks the downtime.
    template <any_subscription_store Store>
    static void ignore_downtime(recorder<Store>& source) noexcept {
        source.marks_downtime_ = false;
    }
};

} // namespace detail
} // namespace duraq
