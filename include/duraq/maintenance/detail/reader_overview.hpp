#pragma once

#include <duraq/maintenance/detail/stored_bookmarks.hpp>
#include <duraq/subscription/detail/reader_presence.hpp>
#include <duraq/subscription/detail/running_note.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What an operator is told about the readers of recordings.
namespace duraq::detail {

enum class reader_standing : std::uint8_t {
    connected,
    away,
    /// Away, but another client has had its values.
    spare,
    expired,
    /// Its bookmark cannot be read.
    unknown,
};

[[nodiscard]] constexpr std::string_view to_string(reader_standing standing) noexcept {
    switch (standing) {
    case reader_standing::connected: return "connected";
    case reader_standing::away: return "away";
    case reader_standing::spare: return "spare";
    case reader_standing::expired: return "expired";
    case reader_standing::unknown: break;
    }
    return "unknown";
}

struct reader_overview {
    /// An expired reader has only its name.
    reader_info info{};
    std::string application_uri{};
    reader_standing standing = reader_standing::unknown;
    /// No other client has had the values that wait for this reader.
    bool is_at_risk = true;
    /// 0 if it is not known.
    ticks last_seen = 0;
    /// How long the server must still run before the bookmark expires. Only while its client is away.
    std::optional<ticks> lifetime_left{};
    /// From 0 to 1.
    double lifetime_used = 0;
    /// The client's item that has the bookmark, or had it last. The operator erases it by these ids.
    queue_key item{};
};

/// The readers of one recording, or of several. Spare and expired readers do not count.
struct reader_total {
    std::uint64_t connected = 0;
    std::uint64_t away = 0;
    /// Each of these three is the worst among the readers that are away.
    ticks last_seen = 0;
    std::optional<ticks> lifetime_left{};
    double lifetime_used = 0;

    void add(const reader_overview& one) noexcept {
        if (one.standing == reader_standing::connected) ++connected;
        if (one.standing != reader_standing::away) return;
        ++away;
        if (one.last_seen > 0 && (last_seen == 0 || one.last_seen < last_seen)) last_seen = one.last_seen;
        if (!lifetime_left || one.lifetime_left < lifetime_left) lifetime_left = one.lifetime_left;
        lifetime_used = std::max(lifetime_used, one.lifetime_used);
    }
};

/// Joins a recording's readers with its bookmarks.
class reader_survey {
public:
    /// `is_open` says whether some process has the store open. `storage` must outlive this object.
    reader_survey(const checked_storage& storage, bool is_open, ticks time)
        : storage_{&storage}, open_{is_open}, time_{time}, note_{read_running_note(storage)} {
        note_.running_time = std::clamp<ticks>(note_.running_time, 0, longest_time);
        tolerate(errc::damaged, [&] {
            if (const auto noted = storage.get(keys::last_running)) last_running_ = decode_record<ticks>(*noted);
        });
    }

    [[nodiscard]] const lost_values& lost() const noexcept { return note_.lost; }

    [[nodiscard]] std::vector<reader_overview> readers_of(const queue_image& recording,
                                                          const subscription_record& user) const {
        const bookmark_list list = read_bookmarks(*storage_, recording.about.key).value_or(bookmark_list{});
        std::vector<reader_overview> readers;
        readers.reserve(list.all.size());
        for (const bookmark& one : list.all) {
            reader_overview& added =
                readers.emplace_back(describe(one, user.settings.lifetime_count * ticks_per_second));
            const reader_status* reader = one.has_reader() ? find_reader(recording, added.info.name) : nullptr;
            if (reader != nullptr) added.info = reader->info;
        }
        for (const reader_status& reader : recording.readers) {
            if (!has_bookmark(list, reader)) readers.push_back({.info = reader.info});
        }
        return readers;
    }

private:
    /// Over 3,000 years. No sum of stored times may overflow.
    static constexpr ticks longest_time = ticks{1} << 60U;

    [[nodiscard]] reader_overview describe(bookmark one, ticks user_lifetime) const {
        if (one.state == bookmark_state::in_use && !open_) {
            // The server was killed. Its next start will mark the bookmark as absent in the same way.
            one.state = bookmark_state::absent;
            one.left_at = note_.running_time;
            one.last_seen = std::max(one.last_seen, last_running_);
        }
        // The running time is noted only now and then, so a client may have left since.
        one.left_at = std::clamp<ticks>(one.left_at, 0, note_.running_time);
        one.wish.lifetime = std::min(one.wish.lifetime, longest_time);
        const presence seen = presence_of_readers{user_lifetime, note_.running_time, time_}.of(one);
        reader_overview made{.info = {one.reader_name()},
                             .application_uri = one.hints.application_uri,
                             .standing = standing_of(one),
                             .is_at_risk = one.has_reader() && one.given != given::whole,
                             .last_seen = seen.last_seen,
                             .item = one.item};
        if (one.state != bookmark_state::absent) return made;
        const ticks left = seen.expires - time_;
        const ticks lifetime = one.ends_at(user_lifetime) - one.left_at;
        made.lifetime_left = left;
        made.lifetime_used = lifetime > 0 ? static_cast<double>(lifetime - left) / static_cast<double>(lifetime) : 1;
        return made;
    }

    [[nodiscard]] static reader_standing standing_of(const bookmark& one) noexcept {
        if (one.state == bookmark_state::in_use) return reader_standing::connected;
        if (one.state == bookmark_state::expired) return reader_standing::expired;
        return one.given == given::whole ? reader_standing::spare : reader_standing::away;
    }

    const checked_storage* storage_;
    bool open_;
    ticks time_;
    running_note note_;
    ticks last_running_ = 0;
};

} // namespace duraq::detail
