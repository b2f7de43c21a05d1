#pragma once

#include <duraq/core/time.hpp>
#include <duraq/detail/stored/checked_storage.hpp>
#include <duraq/subscription/detail/record_codec.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace duraq::detail {

/// What the publish engine notes about a subscription's client, for an operator in another process. Nothing that a
/// client gets depends on it.
struct presence {
    bool connected = false;
    /// 0 if it is not known.
    ticks last_seen = 0;
    /// When the subscription expires if the server keeps running. 0 while the client is connected.
    ticks expires = 0;
};

void list_fields(auto& each, either<presence> auto& note) {
    each(note.connected, note.last_seen, note.expires);
}

/// Nothing if there is no note, or if it is damaged.
[[nodiscard]] inline std::optional<presence> read_presence(const checked_storage& storage, std::uint32_t id) {
    std::optional<presence> found;
    tolerate(errc::damaged, [&] {
        if (const auto note = storage.get(keys::presence_of(id))) found = decode_record<presence>(*note);
    });
    return found;
}

/// How long the server must run without the client before the subscription expires. At most 300 years.
[[nodiscard]] inline ticks lifetime_left(const subscription_record& record) noexcept {
    const subscription_settings& settings = record.settings;
    const std::uint32_t intervals = settings.lifetime_count - std::min(record.lifetime_used, settings.lifetime_count);
    const double span = intervals * settings.publishing_interval_ms * ticks_per_millisecond;
    return span > 0 ? static_cast<ticks>(std::min(span, 1e17)) : 0;
}

} // namespace duraq::detail
