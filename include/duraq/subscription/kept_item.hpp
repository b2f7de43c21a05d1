#pragma once

#include <duraq/queue/detail/value_codec.hpp>
#include <duraq/subscription/detail/pacer.hpp>
#include <duraq/subscription/detail/thinner.hpp>
#include <duraq/subscription/recorder.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace duraq {

namespace detail {
struct kept_item_access;
}

/// One read of a kept item. A data item fills `values`, and an event item `events`.
template <detail::any_subscription_store Store>
struct kept_batch {
    std::vector<data_value<typename Store::value_type>> values{};
    std::vector<queued_event<typename Store::event_type>> events{};
    /// For recorder::acknowledge().
    kept_receipt receipt{};
};

/// A kept client's monitored item. It has no queue: while it is connected, it reads its user's recording from a
/// bookmark. Destroying it loses nothing. The thread rule and the errors are those of its recorder.
template <detail::any_subscription_store Store>
class kept_item {
public:
    /// Makes an item that is not connected yet. `record` has revised settings, and ids that no other item has had in
    /// any run. The client may stay away for `lifetime`, or for the terms' lifetime if that is longer.
    kept_item(recorder<Store>& source, item_record record, std::chrono::seconds lifetime = {})
        : recorder_{&source}, record_{std::move(record)}, lifetime_{detail::lifetime_ticks(lifetime)},
          hints_{{}, wish().interval_ms, wish().filter}, client_{{record_.subscription_id, record_.id}} {}
    kept_item(const kept_item&) = delete;
    kept_item& operator=(const kept_item&) = delete;

    /// As disconnect().
    ~kept_item() { disconnect(); }

    /// Takes a bookmark, and starts the recording if there is none. Reading starts after what was acknowledged.
    /// Call it when the item is created or enabled, and when its client has a new channel or session.
    /// Throws errc::too_large at a limit, errc::not_supported if the user could not be recognised after a restart,
    /// errc::invalid_argument for an id of 0 or no session, and errc::in_use if an item with these ids is connected.
    void connect(std::shared_ptr<kept_session> session) {
        if (record_.subscription_id == 0 || record_.id == 0 || !session)
            detail::fail(errc::invalid_argument,
                         "a kept item needs a session, and an id and a subscription_id that are not 0");
        disconnect();
        recording& source = access::open(*recorder_, session->who, record_);
        const bool was_sampled = source.is_sampled();
        const bool is_new = source.bookmarks().of_item(client_.item) == nullptr;
        const std::uint64_t end = source.handle().status().end;
        // Some clients drop, and acknowledge, what arrives together with the answer that creates their item.
        held_since_ = is_new && end != 0 ? access::next_poll(*recorder_) : nullptr;
        client_.session = session.get();
        detail::bookmark wanted{.hints = hints_, .wish = wish(), .item = client_.item};
        wanted.hints.application_uri = session->who.application_uri.substr(0, 256);
        const bool is_resampled = source.attach(client_, std::move(wanted));
        hints_.order = source.bookmarks().of_item(client_.item)->hints.order;
        source_ = &source;
        session_ = std::move(session);
        thinner_.reset();
        waits_.reset();
        repeats_last_ = is_new && was_sampled;
        detail::attempt([&] { log_start(was_sampled, end - std::min(end, client_.progress.bookmark().index)); });
        if (repeats_last_ && record_.kind() == queue_kind::data) {
            source.sample_anew();
        } else if (is_resampled) {
            source.tell_host();
        }
    }

    /// Gives the bookmark back, and the recording goes on. Call it when the item is disabled, and when its client has
    /// lost its channel or session. What was read and not acknowledged will be read again.
    void disconnect() noexcept {
        if (source_ == nullptr) return;
        restart_pace();
        std::exchange(source_, nullptr)->detach(client_);
        session_.reset();
    }

    /// Whether the item holds a bookmark.
    [[nodiscard]] bool connected() const noexcept { return source_ != nullptr; }
    /// The item's record, with its latest settings.
    [[nodiscard]] const item_record& record() const noexcept { return record_; }

    /// For ModifyMonitoredItems. No value is dropped. Another encoded_filter means another recording.
    void modify(const item_settings& settings) {
        item_settings before = std::exchange(record_.settings, settings);
        const std::shared_ptr<kept_session> session = session_;
        try {
            if (source_ == nullptr) return;
            if (settings.encoded_filter != before.encoded_filter) return change_recording(session);
            store_wish();
        } catch (...) {
            record_.settings = std::move(before);
            if (source_ == nullptr)
                access::parts(*recorder_).log.logging_failure("go back to a recording", [&] { connect(session); });
            throw;
        }
    }

    /// For ModifySubscription: replaces the constructor's `lifetime`.
    void set_lifetime(std::chrono::seconds lifetime) {
        if (detail::lifetime_ticks(lifetime) == lifetime_) return;
        lifetime_ = detail::lifetime_ticks(lifetime);
        if (source_ != nullptr) store_wish();
    }

    /// Returns the next values that the pace allows, thinned to the item's interval and filter. They are not returned
    /// again while it stays connected, unless recorder::send_again() asks for that.
    [[nodiscard]] kept_batch<Store> read(read_limit limit) {
        using serializer = typename Store::store_type::serializer_type;
        kept_batch<Store> batch;
        batch.receipt = take(limit, detail::no_index, [&](const detail::entry& value, bool marker) {
            if (record_.kind() == queue_kind::data) {
                batch.values.push_back(
                    detail::data_kind<typename Store::value_type>::template decode<serializer>(value, false));
            } else {
                batch.events.push_back(
                    detail::event_kind<typename Store::event_type>::template decode<serializer>(value, marker));
            }
            return true;
        });
        return batch;
    }

    /// Whether read() would probably return something now.
    [[nodiscard]] bool has_notifications() const {
        if (source_ == nullptr || is_held()) return false;
        const detail::queue_status status = source_->handle().status();
        if (waits_ && waits_->end == status.end && options().wall_clock() < waits_->until) return false;
        const detail::span next = next_span(status);
        return next.from < next.to || is_repeat_due(status);
    }

    /// Whether nothing is left to read, now or later.
    [[nodiscard]] bool empty() const {
        if (source_ == nullptr) return true;
        const detail::queue_status status = source_->handle().status();
        return !has_unread(status) && !is_repeat_due(status);
    }

    /// For ResendData: once nothing else waits, a data item returns its last value again.
    void repeat_last_value() noexcept { repeats_last_ = true; }

    /// Paces all that waits now as a backlog. For a client that has not read for a while.
    void restart_pace() noexcept {
        if (pace_)
            detail::attempt([this] { session_->notes.paced_until -= pace_->unused_turn(options().steady_clock()); });
        pace_.reset();
    }

    /// `callback` runs, inside a call to the recorder, when the item has more to read. It must not throw.
    void on_data(std::function<void()> callback) noexcept { client_.on_data = std::move(callback); }

private:
    friend detail::kept_item_access;

    using access = detail::recorder_access;
    using recording = detail::recording<Store>;

    /// The newest value is held back until its sampling interval is over.
    struct open_interval {
        std::uint64_t end;
        ticks until;
    };

    [[nodiscard]] const recorder_options& options() const noexcept { return access::parts(*recorder_).options; }
    [[nodiscard]] detail::sampling_wish wish() const noexcept {
        return detail::sampling_wish::of(record_.settings, lifetime_);
    }

    [[nodiscard]] bool is_held() const {
        constexpr ticks hold_time = 500 * ticks_per_millisecond;
        if (!held_since_) return false;
        const std::optional<ticks> since = *held_since_;
        return !since || options().steady_clock() < *since + hold_time;
    }

    void store_wish() {
        source_->change([this](detail::bookmark_list& list) {
            detail::sampling_wish& stored = list.of_item(client_.item)->wish;
            const detail::sampling_wish before = std::exchange(stored, wish());
            // A smaller queue or a shorter lifetime would drop what the client was promised.
            stored.queue_size = std::max(stored.queue_size, before.queue_size);
            stored.lifetime = std::max(stored.lifetime, before.lifetime);
        });
    }

    void log_start(bool was_sampled, std::uint64_t backlog) const {
        auto& parts = access::parts(*recorder_);
        const detail::logged_identity who{&session_->who};
        if (backlog != 0) {
            parts.log.write(detail::log_topic::returning, "{} returns to {} values of {}", who, backlog,
                            parts.name_of(record_.target));
        } else if (!was_sampled) {
            parts.log.write(detail::log_topic::recording, "{} starts to record {}", who, parts.name_of(record_.target));
        }
    }

    /// A client that sets its filter after it has subscribed will want the old recording again at its next start.
    void change_recording(const std::shared_ptr<kept_session>& session) {
        recording& before = *source_;
        const bool has_backlog = client_.progress.bookmark().index < before.handle().status().end;
        connect(session);
        if (has_backlog) return;
        access::parts(*recorder_).log.logging_failure("erase an unused bookmark", [&] {
            before.erase_bookmark(client_.item);
            access::erase_if_ended(*recorder_, before);
        });
    }

    [[nodiscard]] bool has_live(const detail::queue_status& status) const noexcept {
        const detail::read_position at = client_.progress.position_of(client_.progress.next());
        return at.index < status.end ||
               (record_.kind() == queue_kind::event && detail::gap_before_oldest(at.front, status.gap_at_end));
    }

    [[nodiscard]] bool has_unread(const detail::queue_status& status) const noexcept {
        return client_.progress.due() || has_live(status);
    }

    [[nodiscard]] bool is_repeat_due(const detail::queue_status& status) const noexcept {
        return repeats_last_ && record_.kind() == queue_kind::data && status.last_status && !has_unread(status);
    }

    void start_pace(const detail::queue_status& status) {
        const keep_terms& terms = source_->user().terms;
        const std::uint64_t first = std::min(detail::index_at(client_.progress.first_to_send()), status.end);
        backlog_end_ = status.end;
        if (terms.live_first && status.end - first > 1)
            client_.progress.put_off_until(detail::place_before(status.end - 1));
        if (!terms.pace || status.end - first <= 1) return void(pace_.emplace());
        const ticks oldest = source_->time_at(first).value_or(status.last_server_time);
        const ticks recorded_in = oldest > 0 && status.last_server_time > oldest ? status.last_server_time - oldest : 0;
        pace_.emplace(*terms.pace, status.end - first, recorded_in, options().steady_clock(),
                      session_->notes.paced_until);
    }

    /// The place at which the pace stops a read of values that end at the index `end`.
    [[nodiscard]] std::uint64_t pace_limit(std::uint64_t end) const {
        // In steps, or each request would fetch a few more values.
        constexpr ticks step = 100 * ticks_per_millisecond;
        const std::uint64_t held = pace_ ? pace_->held_back(options().steady_clock() / step * step) : 0;
        return held == 0 ? detail::place_after_mark(end) : detail::place_before(end - std::min(end, held));
    }

    [[nodiscard]] detail::span next_span(const detail::queue_status& status) const {
        const std::uint64_t next = client_.progress.next();
        const std::optional<detail::span> due = client_.progress.due();
        if (source_->user().terms.live_first) {
            if (has_live(status)) return {next, detail::place_after_mark(status.end)};
            if (!due) return {};
            return {due->from, due->from < detail::place_before(backlog_end_)
                                   ? std::min(due->to, pace_limit(backlog_end_))
                                   : due->to};
        }
        if (!due) return has_live(status) ? detail::span{next, pace_limit(status.end)} : detail::span{};
        return {due->from, due->to == next ? pace_limit(status.end) : std::min(due->to, pace_limit(status.end))};
    }

    /// Passes the next entries to `sink`, but no value from the index `until` on.
    template <detail::entry_sink Sink>
    kept_receipt take(read_limit limit, std::uint64_t until, Sink sink) {
        if (source_ == nullptr || is_held() || limit.values == 0) return {};
        held_since_.reset();
        waits_.reset();
        source_->note_overflow();
        const detail::queue_status status = source_->handle().status();
        if (!pace_) start_pace(status);
        const detail::span wanted = next_span(status);
        if (wanted.from >= wanted.to) {
            if (is_repeat_due(status)) repeat_into(sink);
            return {};
        }
        std::size_t count = 0;
        const auto counting_sink = [&](const detail::entry& value, bool marker) {
            if (count == limit.values || !sink(value, marker)) return false;
            client_.sent_time = detail::time_of(value);
            return ++count, true;
        };
        const bool is_unthinned_part = detail::index_at(wanted.from) < client_.whole_until;
        const std::uint64_t last = std::min(
            {until, is_unthinned_part ? client_.whole_until : until, detail::index_at(wanted.to + 1), status.end});
        const detail::span covered{wanted.from, is_thinned() && !is_unthinned_part
                                                    ? read_thinned(wanted.from, last, status.end, counting_sink)
                                                    : read_whole(wanted.from, last, limit, counting_sink)};
        if (covered.to <= covered.from) return {};
        DURAQ_ASSERT(covered.from <= client_.progress.next() && count <= limit.values);
        // A client must not be left with an older value as its last.
        repeats_last_ = covered.to < client_.progress.next() || (repeats_last_ && count == 0);
        client_.progress.note_sent(covered);
        if (count != 0) return {record_.subscription_id, record_.id, source_->record().id, covered.from, covered.to};
        source_->acknowledge(client_.item, covered);
        return {};
    }

    [[nodiscard]] bool is_thinned() const noexcept {
        return record_.kind() == queue_kind::data &&
               !wish().covers(detail::sampling_wish::of(source_->record().settings));
    }

    /// Each of these two returns the place that it has reached.
    template <detail::entry_sink Sink>
    std::uint64_t read_whole(std::uint64_t from, std::uint64_t until, read_limit limit, const Sink& sink) {
        std::uint64_t reached = from;
        thinner_.reset();
        source_->handle().read_from(client_.progress.position_of(from), until, limit, [&](detail::queue_view& view) {
            std::uint64_t index = view.first();
            view.walk([&](const detail::entry& value, bool marker) {
                if (!sink(value, marker)) return false;
                reached = marker ? detail::place_after_mark(index) : detail::place_before(++index);
                return true;
            });
        });
        return reached;
    }

    template <detail::entry_sink Sink>
    std::uint64_t read_thinned(std::uint64_t from, std::uint64_t until, std::uint64_t end, const Sink& sink) {
        constexpr read_limit scanned{16'384, 4U << 20U};
        if (from != thinned_until_) thinner_.reset();
        typename detail::thinner<Store>::outcome result{detail::index_at(from)};
        std::exception_ptr failure;
        source_->handle().read_from(client_.progress.position_of(from), until, scanned, [&](detail::queue_view& view) {
            try {
                thinner_.walk(view, wish(), end, options().wall_clock(), sink, result);
            } catch (...) {
                failure = std::current_exception();
            }
        });
        if (failure && result.reached == detail::index_at(from)) std::rethrow_exception(failure);
        if (result.waits_until) waits_ = open_interval{end, *result.waits_until};
        thinned_until_ = detail::place_before(result.reached);
        return thinned_until_;
    }

    template <detail::entry_sink Sink>
    void repeat_into(Sink& sink) {
        source_->handle().read(detail::reading::last_pushed, {1}, [&](detail::queue_view& view) {
            view.walk([&](detail::entry value, bool marker) {
                value.status = detail::repeated_status(value.status);
                repeats_last_ = !sink(value, marker);
                return true;
            });
        });
    }

    recorder<Store>* recorder_;
    item_record record_;
    ticks lifetime_;
    /// Without the ApplicationUri, which is the session's.
    detail::bookmark_hints hints_;
    detail::connected_item client_;
    /// Both are null unless it is connected.
    recording* source_ = nullptr;
    std::shared_ptr<kept_session> session_;
    std::shared_ptr<const std::optional<ticks>> held_since_;
    /// Set by the first read, with the queue's end at that time.
    std::optional<detail::pacer> pace_;
    std::uint64_t backlog_end_ = 0;
    detail::thinner<Store> thinner_;
    std::uint64_t thinned_until_ = 0;
    std::optional<open_interval> waits_;
    bool repeats_last_ = false;
};

namespace detail {

/// For the publish engine, which sends entries without decoding them.
struct kept_item_access {
    template <any_subscription_store Store, entry_sink Sink>
    static kept_receipt take(kept_item<Store>& item, read_limit limit, std::uint64_t until, Sink sink) {
        return item.take(limit, until, sink);
    }

    /// Null unless it is connected.
    template <any_subscription_store Store>
    [[nodiscard]] static recording<Store>* source(const kept_item<Store>& item) noexcept {
        return item.source_;
    }

    template <any_subscription_store Store>
    [[nodiscard]] static std::uint64_t first_to_send(const kept_item<Store>& item) noexcept {
        return detail::index_at(item.client_.progress.first_to_send());
    }
};

} // namespace detail
} // namespace duraq
