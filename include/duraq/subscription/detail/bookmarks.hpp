#pragma once

#include <duraq/core/detail/assert.hpp>
#include <duraq/core/detail/crc32c.hpp>
#include <duraq/core/limits.hpp>
#include <duraq/core/time.hpp>
#include <duraq/detail/format/block.hpp>
#include <duraq/detail/format/gaps.hpp>
#include <duraq/subscription/detail/record_codec.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

// Which bookmark a new item gets, and where it starts. docs/architecture.md gives the reasons.
namespace duraq::detail {

/// The same filter in one form, so that filters can be compared.
[[nodiscard]] inline data_change_filter plain_filter(const data_change_filter& filter) noexcept {
    if (filter.deadband == deadband_type::none) return {filter.trigger};
    const double scale = filter.deadband == deadband_type::percent ? (filter.range_high - filter.range_low) / 100 : 1;
    return {filter.trigger, deadband_type::absolute, filter.deadband_value * scale};
}

/// What one client wants of a recording.
struct sampling_wish {
    double interval_ms = 0;
    data_change_filter filter{};
    std::uint32_t queue_size = 0;
    std::uint32_t diagnostics_mask = 0;
    /// Applies only if it is longer than the lifetime in the user's terms.
    ticks lifetime = 0;

    [[nodiscard]] static sampling_wish of(const item_settings& asked, ticks lifetime = 0) noexcept {
        return {asked.sampling_interval_ms, plain_filter(asked.filter), asked.queue_size, asked.diagnostics_mask,
                lifetime};
    }

    /// Whether this client gets every value that the other would get.
    [[nodiscard]] bool covers(const sampling_wish& other) const noexcept {
        return interval_ms <= other.interval_ms && filter.trigger >= other.filter.trigger &&
               (filter.deadband == deadband_type::none || filter == other.filter);
    }

    /// Widens this wish to cover `other` too. One deadband after another would hide changes, so unequal filters get
    /// none.
    void add(const sampling_wish& other) noexcept {
        interval_ms = std::min(interval_ms, other.interval_ms);
        if (filter != other.filter) filter = {std::max(filter.trigger, other.filter.trigger)};
        queue_size = std::max(queue_size, other.queue_size);
        diagnostics_mask |= other.diagnostics_mask;
        lifetime = std::max(lifetime, other.lifetime);
    }

    friend bool operator==(const sampling_wish&, const sampling_wish&) = default;
};

/// What tends to stay the same when a program subscribes again. The fields hold the values at the item's creation.
struct bookmark_hints {
    std::string application_uri{};
    double interval_ms = 0;
    data_change_filter filter{};
    /// The item's rank among the otherwise equal items of its session.
    std::uint32_t order = 0;

    /// Whether this may be the same program in a new container.
    [[nodiscard]] bool has_settings_of(const bookmark_hints& other) const noexcept {
        return interval_ms == other.interval_ms && filter == other.filter;
    }

    [[nodiscard]] std::uint32_t checksum() const {
        field_writer out;
        out(application_uri, interval_ms, filter.trigger, filter.deadband, filter.deadband_value, order);
        return crc32c(0, out.bytes);
    }

    friend bool operator==(const bookmark_hints&, const bookmark_hints&) = default;
};

enum class bookmark_state : std::uint8_t {
    in_use,
    absent,
    /// The bookmark has no reader, and stays only so that its client gets a gap mark.
    expired,
};

/// Whether another client has started from a bookmark since it last moved.
enum class given : std::uint8_t {
    no,
    /// Given to a client that wants fewer values.
    thinned,
    whole,
};

template <>
inline constexpr bookmark_state last_choice<bookmark_state> = bookmark_state::expired;
template <>
inline constexpr given last_choice<given> = given::whole;

/// How far one client has acknowledged a recording.
struct bookmark {
    /// A client that started from this bookmark while it was in use.
    struct follower {
        ticks since = 0;
        /// The queue's end at that time.
        std::uint64_t end = 0;
        bool has_same_hints = false;
        bool has_same_settings = false;
        detail::given got = detail::given::whole;
    };

    /// Also the name of the bookmark's reader.
    std::uint32_t number = 0;
    bookmark_hints hints{};
    sampling_wish wish{};
    /// The item that holds the bookmark, or held it last.
    queue_key item{};
    bookmark_state state = bookmark_state::in_use;
    detail::given given = detail::given::no;
    /// The bookmark was given to a client with equal settings, which may be the same program under another name.
    bool given_to_alike = false;
    /// The client has come back before, and so will probably come again.
    bool returned_to = false;
    /// A client with the same hints seems to have replaced this bookmark's client.
    bool replaced = false;
    /// The client is away, and has lost values to a full queue.
    bool overflowed = false;
    /// When the client left: `left_at` by the server's running time, and `last_seen` by the wall clock.
    ticks left_at = 0;
    ticks last_seen = 0;

    // These are not part of the record.
    read_position at{};
    std::optional<follower> followed{};
    /// The time of the value at `at`, while the client is away. 0 if it has not been read.
    ticks oldest_time = 0;

    [[nodiscard]] bool has_reader() const noexcept { return state != bookmark_state::expired; }
    /// Damage destroyed the record and left only the reader. Any unknown client may be the owner, so each starts here.
    [[nodiscard]] bool has_lost_its_client() const noexcept { return item == queue_key{}; }
    [[nodiscard]] std::string reader_name() const { return std::to_string(number); }

    /// The running time at which the bookmark ends, unless it is in use.
    [[nodiscard]] ticks ends_at(ticks user_lifetime) const noexcept {
        constexpr ticks hour = 3600 * ticks_per_second;
        if (state == bookmark_state::expired) return left_at + (hour * 24 * 365);
        const ticks lifetime = std::max(user_lifetime, wish.lifetime);
        return left_at + (replaced ? std::min(lifetime, hour) : lifetime);
    }
};

/// A removed bookmark. It holds no values back, but its client can go on from there while others still do.
struct evicted_bookmark {
    std::uint32_t hints_checksum = 0;
    /// The index of the client's next value, plus 1. With 0 the client gets a gap mark in any case.
    std::uint64_t resumes_at = 0;
};

/// One recording's bookmarks. Times are the server's running time.
struct bookmark_list {
    std::vector<bookmark> all{};
    std::uint32_t last_number = 0;
    /// A client has been replaced while it ran, as in a rolling update.
    bool seen_overlap = false;
    /// Two programs with equal hints have run side by side for long.
    bool seen_sharing = false;
    /// The latest bookmarks that were removed to make room, in case their clients return.
    std::vector<evicted_bookmark> evicted{};

    [[nodiscard]] bookmark* of_item(queue_key item) noexcept {
        const auto found =
            std::ranges::find_if(all, [&](const bookmark& one) { return one.has_reader() && one.item == item; });
        return found != all.end() ? &*found : nullptr;
    }

    [[nodiscard]] bool has(bookmark_state state) const noexcept {
        return std::ranges::count(all, state, &bookmark::state) != 0;
    }

    /// Nothing if no bookmark has a reader.
    [[nodiscard]] std::optional<sampling_wish> finest_wish() const {
        std::optional<sampling_wish> finest;
        for (const bookmark& one : all) {
            if (sets_rate(one)) finest ? finest->add(one.wish) : void(finest = one.wish);
        }
        return finest;
    }

    /// The shortest interval above 0 that a bookmark asks for, or 0.
    [[nodiscard]] double polling_interval_ms() const noexcept {
        double shortest = 0;
        for (const bookmark& one : all) {
            const double own = one.wish.interval_ms;
            if (sets_rate(one) && own > 0 && (shortest == 0 || own < shortest)) shortest = own;
        }
        return shortest;
    }

    /// Gives a bookmark to the item that `wanted` describes: the item's own, if that still exists. `end` is the queue's
    /// end. Returns whether the backlog must not be thinned, because the client may soon make the item finer again.
    bool attach(bookmark wanted, std::uint64_t end, ticks time) {
        bookmark* own = of_item(wanted.item);
        const bool was_finer =
            own == nullptr && std::ranges::any_of(all, [&](const bookmark& one) {
                return one.has_reader() && one.hints.has_settings_of(wanted.hints) && !wanted.wish.covers(one.wish);
            });
        if (own != nullptr) {
            wanted.hints = own->hints;
            wanted.at = own->at;
        } else {
            const bool has_lost = take_loss_for(wanted.hints);
            own = newest_absent(wanted.hints);
            wanted.at = start_for(wanted, own, end, time);
            go_back_to_evicted(wanted, end);
            if (has_lost || may_be_anothers_place(wanted)) wanted.at.front = front_gap::present;
        }
        wanted.returned_to = own != nullptr;
        wanted.number = own != nullptr ? own->number : ++last_number;
        if (own != nullptr) {
            *own = std::move(wanted);
        } else {
            all.push_back(std::move(wanted));
            make_room();
        }
        return was_finer;
    }

    /// This may erase `one`.
    void detach(bookmark& one, ticks time, ticks wall_time) {
        one.state = bookmark_state::absent;
        one.left_at = time;
        one.last_seen = wall_time;
        const std::optional<bookmark::follower> next = std::exchange(one.followed, std::nullopt);
        if (!next) return;
        const bool was_dead = one.at.index <= next->end;
        if (!was_dead && (time - next->since > soon || (seen_sharing && next->has_same_hints))) return;
        one.given = next->got;
        one.given_to_alike = next->has_same_settings;
        if (!next->has_same_hints) return;
        // The first overlap could also be two programs that started together, so that bookmark stays for a while.
        one.replaced = true;
        const bool is_certain = was_dead || seen_overlap;
        seen_overlap = seen_overlap || !was_dead;
        if (is_certain) erase(one);
    }

    /// Call this after `one` has moved. Returns whether the stored record must be written again.
    bool note_moved(bookmark& one, ticks time) noexcept {
        const bool goes_on = one.followed && time - one.followed->since > soon && one.at.index > one.followed->end;
        const bool shows_sharing = goes_on && one.followed->has_same_hints && !seen_sharing;
        const bool changes = shows_sharing || one.given != given::no;
        if (goes_on) one.followed.reset();
        seen_sharing = seen_sharing || shows_sharing;
        one.given = given::no;
        one.given_to_alike = false;
        return changes;
    }

    /// This may erase `one`.
    void expire(bookmark& one, ticks time) {
        const bool has_heir = one.given == given::whole && std::ranges::any_of(all, [&](const bookmark& other) {
                                  return &other != &one && other.has_reader() && other.hints == one.hints;
                              });
        if (has_heir || one.state == bookmark_state::expired) return erase(one);
        one.state = bookmark_state::expired;
        one.left_at = time;
    }

    void erase(const bookmark& one) {
        DURAQ_ASSERT(one.state != bookmark_state::in_use);
        all.erase(all.begin() + (&one - all.data()));
    }

private:
    /// A rolling update takes less than this time.
    static constexpr ticks soon = 120 * ticks_per_second;
    /// Above `usual_count`, given bookmarks that were used once are evicted. Above `large_count`, other given and
    /// expired bookmarks are too.
    static constexpr std::size_t usual_count = 8;
    static constexpr std::size_t large_count = 32;
    static constexpr std::size_t most_evicted = 64;

    [[nodiscard]] static bool is_before(read_position left, read_position right) noexcept {
        const auto rank = [](read_position at) {
            return std::tuple{at.index, at.front != front_gap::present, at.front == front_gap::absent};
        };
        return rank(left) < rank(right);
    }

    [[nodiscard]] bool knows(const bookmark_hints& hints) const noexcept {
        return std::ranges::any_of(all, [&](const bookmark& one) { return one.has_reader() && one.hints == hints; });
    }

    [[nodiscard]] bookmark* newest_absent(const bookmark_hints& hints) noexcept {
        bookmark* newest = nullptr;
        for (bookmark& one : all) {
            if (one.state != bookmark_state::absent || one.hints != hints) continue;
            if (newest == nullptr || std::tie(newest->at.index, newest->left_at) < std::tie(one.at.index, one.left_at))
                newest = &one;
        }
        return newest;
    }

    /// A client that came only once, and has overflowed since, must not go on filling the queue at the others' cost.
    [[nodiscard]] bool sets_rate(const bookmark& one) const noexcept {
        const auto is_regular = [](const bookmark& any) {
            return any.has_reader() && (any.returned_to || !any.overflowed);
        };
        return is_regular(one) || (one.has_reader() && std::ranges::none_of(all, is_regular));
    }

    /// Whether a bookmark that may have been this client's has expired. Each loss is reported only once.
    bool take_loss_for(const bookmark_hints& hints) {
        const bool is_stranger = !knows(hints);
        bool found =
            std::erase_if(all, [&](const bookmark& one) { return !one.has_reader() && one.hints == hints; }) != 0;
        for (bookmark& one : all) {
            if (!is_stranger || one.has_reader()) continue;
            if (one.given == given::whole && !one.has_lost_its_client()) continue;
            one.given = given::whole;
            found = true;
        }
        return found;
    }

    /// Returns the oldest position that may be this client's, and marks the bookmarks that it starts from as given.
    read_position start_for(const bookmark& wanted, const bookmark* own, std::uint64_t end, ticks time) {
        const bool is_known = knows(wanted.hints);
        // Each of a session's equal items needs every value, so each starts from bookmarks with its own `order`.
        const auto is_counterpart = [&](const bookmark& one) {
            return one.has_reader() && one.hints.order == wanted.hints.order;
        };
        const bool has_counterpart = std::ranges::any_of(all, is_counterpart);
        std::optional<read_position> start;
        std::optional<read_position> oldest_given;
        if (own != nullptr) start = own->at;
        for (bookmark& one : all) {
            if (!one.has_reader() || (is_known && one.hints != wanted.hints)) continue;
            if (has_counterpart && !is_counterpart(one)) continue;
            const bool is_alike = wanted.hints.has_settings_of(one.hints);
            const given got = is_alike || wanted.wish.covers(one.wish) ? given::whole : given::thinned;
            // Values that a client with other settings has received are still owed to this bookmark's own program.
            const bool was_given = one.given >= got && (one.given_to_alike || !is_alike);
            const bool is_dealt_with = was_given && !one.has_lost_its_client();
            std::optional<read_position>& oldest = is_dealt_with ? oldest_given : start;
            if (!oldest || is_before(one.at, *oldest)) oldest = one.at;
            if (was_given) continue;
            one.given = got;
            one.given_to_alike = is_alike;
            // An unknown client does not replace an earlier follower. A series of them would hide that this client is
            // alive.
            if (one.state == bookmark_state::in_use && (!one.followed || is_known))
                one.followed = {time, end, is_known, is_alike, got};
        }
        return start.value_or(oldest_given.value_or(read_position{end}));
    }

    /// A client whose bookmark was removed starts where that was. If those values are gone, it gets a gap mark.
    void go_back_to_evicted(bookmark& chosen, std::uint64_t end) {
        if (evicted.empty() || knows(chosen.hints)) return;
        std::uint64_t oldest_held = end;
        for (const bookmark& one : all) {
            if (one.has_reader()) oldest_held = std::min(oldest_held, one.at.index);
        }
        const std::uint32_t checksum = chosen.hints.checksum();
        std::uint64_t resumes_at = no_index;
        for (const evicted_bookmark& one : evicted) {
            if (one.hints_checksum == checksum) resumes_at = std::min(resumes_at, one.resumes_at);
        }
        if (resumes_at == no_index) return;
        std::erase_if(evicted, [checksum](const evicted_bookmark& one) { return one.hints_checksum == checksum; });
        if (resumes_at <= oldest_held) {
            chosen.at.front = front_gap::present;
        } else if (const read_position before{resumes_at - 1}; is_before(before, chosen.at)) {
            chosen.at = before;
        }
    }

    [[nodiscard]] bool may_be_anothers_place(const bookmark& chosen) const noexcept {
        return seen_sharing && std::ranges::any_of(all, [&](const bookmark& one) {
                   return one.state == bookmark_state::absent && one.hints == chosen.hints &&
                          one.at.index < chosen.at.index;
               });
    }

    void make_room() {
        while (erase_spare(usual_count, false) || erase_spare(large_count, true) || join_two_absent()) {}
        if (all.size() > max_readers)
            fail(errc::too_large, "one user has {} items on one node, which is the limit", max_readers);
    }

    bool erase_spare(std::size_t most, bool also_returning) {
        const bookmark* oldest = nullptr;
        for (const bookmark& one : all) {
            if (one.has_lost_its_client()) continue;
            const bool is_spare = one.state != bookmark_state::in_use && one.given == given::whole;
            const bool may_go = also_returning ? is_spare || !one.has_reader() : is_spare && !one.returned_to;
            if (may_go && (oldest == nullptr || one.left_at < oldest->left_at)) oldest = &one;
        }
        if (all.size() <= most || oldest == nullptr) return false;
        if (evicted.size() >= most_evicted) evicted.erase(evicted.begin());
        const bool owes_mark = !oldest->has_reader() || oldest->at.front == front_gap::present;
        evicted.push_back({oldest->hints.checksum(), owes_mark ? 0 : oldest->at.index + 1});
        erase(*oldest);
        return true;
    }

    /// Above `large_count`, merges two absent bookmarks that were given to coarser clients. The result has the earlier
    /// position, and covers both wishes.
    bool join_two_absent() {
        const auto is_thinned = [](const bookmark& one) {
            return one.state == bookmark_state::absent && one.given == given::thinned;
        };
        const auto first = std::ranges::find_if(all, is_thinned);
        const auto second = first == all.end() ? first : std::find_if(first + 1, all.end(), is_thinned);
        if (all.size() <= large_count || second == all.end()) return false;
        first->wish.add(second->wish);
        if (is_before(second->at, first->at)) first->at = second->at;
        first->left_at = std::max(first->left_at, second->left_at);
        all.erase(second);
        return true;
    }
};

void list_fields(auto& each, either<bookmark> auto& one) {
    each(one.number, one.hints.application_uri, one.hints.interval_ms, one.hints.filter.trigger,
         one.hints.filter.deadband, one.hints.filter.deadband_value, one.hints.order);
    each(one.wish.interval_ms, one.wish.filter.trigger, one.wish.filter.deadband, one.wish.filter.deadband_value,
         one.wish.queue_size, one.wish.diagnostics_mask, one.wish.lifetime);
    each(one.item.subscription, one.item.id, one.state, one.given, one.given_to_alike, one.returned_to, one.replaced,
         one.overflowed, one.left_at, one.last_seen);
}

void list_fields(auto& each, either<evicted_bookmark> auto& one) {
    each(one.hints_checksum, one.resumes_at);
}

void list_fields(auto& each, either<bookmark_list> auto& list) {
    each(list.all, list.last_number, list.seen_overlap, list.seen_sharing, list.evicted);
}

} // namespace duraq::detail
