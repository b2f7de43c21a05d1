#pragma once

#include "info_text.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

// The part of `duraq info` about kept users, recordings and named readers.
namespace tool {

using duraq::detail::reader_overview;
using duraq::detail::reader_standing;

inline std::string lifetime_text(std::optional<duraq::ticks> left) {
    return left ? span_text(*left) : "-";
}

/// The rows that are nearest to a loss come first, whether by an overflow or by an expiry.
template <class Row>
std::vector<const Row*> nearest_to_loss(const std::vector<const Row*>& rows, std::size_t most) {
    return duraq::detail::worst_of(rows, most, [](const Row& row) {
        return std::tuple{std::max(row.backlog.fill, row.clients.lifetime_used), row.clients.away};
    });
}

/// Passes on the readers with the highest `rank`, and says how many are left out.
template <class Reader, class Rank, class Print>
void print_worst_readers(std::vector<Reader> readers, std::size_t most, const Rank& rank, const Print& print) {
    constexpr std::size_t usual_count = 5;
    const std::size_t shown = std::min(readers.size(), most == SIZE_MAX ? most : usual_count);
    std::ranges::sort(readers, std::greater{}, rank);
    for (std::size_t index = 0; index < shown; ++index) print(readers[index]);
    if (shown < readers.size())
        fmt::print("{:>12} and {} more readers, which --all lists\n", "", readers.size() - shown);
}

inline void print_kept_users(const overview& store, std::size_t most) {
    const auto users = store.kept_users();
    if (users.empty()) return;
    print_count("Kept users", users.size(), most, "nearest to a loss");
    constexpr std::string_view row = "{:>12} {:>10} {:>10} {:>9} {:>6} {:<20} {:>13}  {}\n";
    fmt::print(fmt::runtime(row), "id", "recordings", "values", "connected", "away", "last seen", "expires in", "user");
    for (const subscription_overview* one : nearest_to_loss(users, most)) {
        const duraq::detail::reader_total& clients = one->clients;
        fmt::print(fmt::runtime(row), one->record.id, one->backlog.queues, one->backlog.values, clients.connected,
                   clients.away, seen_text(clients.away == 0 && clients.connected != 0, clients.last_seen),
                   lifetime_text(clients.lifetime_left), owner_text(one->record.owner));
    }
}

inline void print_recordings(const overview& store, std::size_t most) {
    const auto recordings = store.recordings();
    if (recordings.empty()) return;
    print_count("Recordings", recordings.size(), most, "nearest to a loss");
    constexpr std::string_view row = "{:>12} {:<9} {:>10} {:>10} {:>6} {:>13} {:>10}  {}\n";
    fmt::print(fmt::runtime(row), "recording", "kind", "values", "capacity", "fill", "age", "stored", "name");
    for (const queue_overview* one : nearest_to_loss(recordings, most)) {
        const duraq::queue_info& info = one->info;
        fmt::print(fmt::runtime(row), duraq::detail::queue_address(info), to_string(info.kind), one->backlog.values,
                   info.options.capacity, share_text(one->backlog.fill), age_text(one->backlog, store.time), info.size,
                   shortened(duraq::detail::name_of(*store.storage, info)));
        const auto rank = [](const reader_overview& reader) {
            return std::tuple{reader.is_at_risk, reader.info.size, reader.lifetime_used};
        };
        print_worst_readers(one->readers, most, rank, [](const reader_overview& reader) {
            std::string more;
            if (reader.info.missed != 0) more += fmt::format(", missed {}", reader.info.missed);
            if (reader.standing != reader_standing::connected && reader.last_seen > 0)
                more += ", last seen " + seen_text(false, reader.last_seen);
            if (reader.lifetime_left) more += ", expires in " + span_text(*reader.lifetime_left);
            if (reader.item.id != 0) more += fmt::format(", item {}/{}", reader.item.subscription, reader.item.id);
            fmt::print("{:>12} {:<9} {:>10} behind: \"{}\"{}\n", "", to_string(reader.standing), reader.info.size,
                       shortened(reader.application_uri), more);
        });
    }
}

inline void print_named_readers(const duraq::queue_info& queue, std::size_t most) {
    print_worst_readers(queue.readers, most, &duraq::reader_info::size, [](const duraq::reader_info& reader) {
        fmt::print("{:>11} reader {:>10} behind: \"{}\"{}\n", "", reader.size, shortened(reader.name),
                   reader.missed != 0 ? fmt::format(", missed {}", reader.missed) : "");
    });
}

} // namespace tool
