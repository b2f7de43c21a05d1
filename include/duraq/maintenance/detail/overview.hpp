#pragma once

#include <duraq/core/detail/platform/whole_files.hpp>
#include <duraq/core/mirror_status.hpp>
#include <duraq/maintenance/detail/inspection.hpp>
#include <duraq/maintenance/detail/reader_overview.hpp>
#include <duraq/subscription/detail/opcua_reader.hpp>
#include <duraq/subscription/detail/presence.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

// What an operator is told about a store: by `duraq info`, and as metrics.
namespace duraq::detail {

/// A record that is damaged, or from a newer release, must not hide the rest of the store.
template <std::invocable Read>
void if_readable(const Read& read) {
    tolerate(errc::unsupported_format, [&] { tolerate(errc::damaged, read); });
}

/// How many of the worst queues and subscriptions are shown one by one.
inline constexpr std::size_t worst_shown = 20;

/// In the order of loss_cause.
inline constexpr std::array<std::string_view, std::tuple_size_v<lost_values>> loss_cause_names{"overflow", "expiry",
                                                                                               "refusal"};

/// The oldest value's server time, or else its source time. Nothing if the queue is empty or unreadable.
[[nodiscard]] inline std::optional<ticks> oldest_time_of(const checked_storage& storage, const queue_image& queue) {
    std::optional<ticks> time;
    walk_intact(storage, queue, [&](const entry& oldest) {
        return time = oldest.server_time != 0 ? oldest.server_time : oldest.source_time, false;
    });
    return time;
}

/// A queue's address as the duraq command takes it: ID, or SUBSCRIPTION/ITEM.
[[nodiscard]] inline std::string queue_address(const queue_info& queue) {
    return queue.subscription_id == 0 ? std::to_string(queue.id)
                                      : fmt::format("{}/{}", queue.subscription_id, queue.id);
}

/// Nothing if the queue has no item, or if that record is damaged.
[[nodiscard]] inline std::optional<item_record> item_of(const checked_storage& storage, const queue_info& queue) {
    std::optional<item_record> item;
    if (queue.subscription_id == 0) return item;
    if_readable([&] {
        if (const auto bytes = storage.get(keys::of(keys::items, queue.subscription_id, queue.id)))
            item = decode_record<item_record>(*bytes);
    });
    return item;
}

/// The node of the queue's item, or else the queue's name, which may be empty.
[[nodiscard]] inline std::string name_of(const checked_storage& storage, const queue_info& queue) {
    const std::optional<item_record> item = item_of(storage, queue);
    return item ? opcua::target_text(item->target, queue.serializer == opcua::serializer) : queue.name;
}

/// What waits in one queue, or in several. What a recording holds only for spare readers does not count.
struct backlog_total {
    std::uint64_t queues = 0;
    std::uint64_t values = 0;
    std::uint64_t bytes = 0;
    std::uint64_t dropped = 0;
    std::uint64_t dropped_after_read = 0;
    /// 0 if no value has a time.
    ticks oldest_time = 0;
    /// The fill of the fullest queue, from 0 to 1. A capacity of 1 is meant to overflow, and counts as empty.
    double fill = 0;

    void add(const backlog_total& other) noexcept {
        queues += other.queues;
        values += other.values;
        bytes += other.bytes;
        dropped += other.dropped;
        dropped_after_read += other.dropped_after_read;
        fill = std::max(fill, other.fill);
        if (other.oldest_time > 0 && (oldest_time == 0 || other.oldest_time < oldest_time))
            oldest_time = other.oldest_time;
    }

    [[nodiscard]] ticks age(ticks time) const noexcept {
        return oldest_time > 0 ? std::max<ticks>(time - oldest_time, 0) : 0;
    }
};

struct queue_overview {
    queue_info info;
    backlog_total backlog;
    /// These two cover all the queue's values, also those that only spare readers need. The bytes are an estimate.
    std::uint64_t bytes = 0;
    ticks oldest_time = 0;
    bool is_recording = false;
    /// Only a recording has these. Another queue's named readers are in `info`.
    std::vector<reader_overview> readers{};
    reader_total clients{};

    [[nodiscard]] std::uint64_t key() const noexcept { return (std::uint64_t{info.subscription_id} << 32U) | info.id; }
};

struct subscription_overview {
    subscription_record record;
    /// Nothing if the host does not use the publish engine, which notes a client's presence. For a kept user the
    /// bookmarks decide: the user is connected unless one of its clients is away.
    std::optional<presence> client;
    backlog_total backlog;
    /// The readers of a kept user's recordings.
    reader_total clients;

    [[nodiscard]] bool is_kept_user() const noexcept { return has_role(record, keep_role::recordings); }

    [[nodiscard]] std::uint64_t key() const noexcept { return record.id; }
};

/// What only a running store knows. Counts start when it opens.
struct running_figures {
    /// 0 for none.
    std::uint64_t quota_bytes = 0;
    std::uint64_t values_refused = 0;
    std::uint64_t commits = 0;
    std::uint64_t commit_failures = 0;
    /// Only with a mirror.
    std::optional<std::chrono::nanoseconds> mirror_lag{};
};

/// The `most` rows with the highest `score`. Among equal ones the longest backlog comes first, and then the lowest id.
template <class Row, std::invocable<const Row&> Score>
[[nodiscard]] std::vector<const Row*> worst_of(std::vector<const Row*> rows, std::size_t most, const Score& score) {
    const auto rank = [&](const Row* row) { return std::tuple{score(*row), row->backlog.values, ~row->key()}; };
    const auto last = rows.begin() + static_cast<std::ptrdiff_t>(std::min(rows.size(), most));
    std::ranges::partial_sort(rows, last, std::greater{}, rank);
    rows.erase(last, rows.end());
    return rows;
}

struct overview {
    /// Takes the store's lock for the list of queues, and then for one queue at a time. `records` is the storage of
    /// `source`, with its latest records, and must outlive this object.
    overview(engine& source, const checked_storage& records, bool is_open) : storage{&records}, open{is_open} {
        read_subscriptions();
        const std::vector<queue_image> listed = transaction{source}.queues();
        queues.reserve(listed.size());
        const reader_survey survey{*storage, open, time};
        for (const queue_image& queue : listed) add(source, queue, survey);
        lost = survey.lost();
        // A recording's own count includes what only spare readers have missed.
        backlog.dropped += lost[static_cast<std::size_t>(loss_cause::overflow)];
        for (auto& [id, one] : subscriptions) {
            if (one.is_kept_user()) one.client = presence_of(one.clients);
        }
    }

    /// When `lifetime_left` will have passed. 0 while the server is down, since lifetimes stand still then.
    [[nodiscard]] ticks expiry_after(std::optional<ticks> lifetime_left) const noexcept {
        return open && lifetime_left ? time + *lifetime_left : 0;
    }

    /// The `most` worst of the queues for which `wanted` holds. The fullest come first, then the longest, then by id.
    template <std::predicate<const queue_overview&> Wanted>
    [[nodiscard]] std::vector<const queue_overview*> worst_queues(std::size_t most, const Wanted& wanted) const {
        std::vector<const queue_overview*> all;
        for (const queue_overview& one : queues) {
            if (wanted(one)) all.push_back(&one);
        }
        return worst_of(std::move(all), most, [](const queue_overview& one) { return one.backlog.fill; });
    }

    template <std::predicate<const subscription_overview&> Wanted>
    [[nodiscard]] std::vector<const subscription_overview*> worst_subscriptions(std::size_t most,
                                                                                const Wanted& wanted) const {
        std::vector<const subscription_overview*> all;
        for (const auto& [id, one] : subscriptions) {
            if (wanted(one)) all.push_back(&one);
        }
        return worst_of(std::move(all), most, [](const subscription_overview& one) { return one.backlog.fill; });
    }

    /// In the order of their ids.
    [[nodiscard]] std::vector<const queue_overview*> recordings() const {
        std::vector<const queue_overview*> all;
        for (const queue_overview& one : queues) {
            if (one.is_recording) all.push_back(&one);
        }
        return all;
    }

    [[nodiscard]] std::vector<const subscription_overview*> kept_users() const {
        std::vector<const subscription_overview*> all;
        for (const auto& [id, one] : subscriptions) {
            if (one.is_kept_user()) all.push_back(&one);
        }
        return all;
    }

    /// Names the store by its directory, and measures the directory and the free space on its disk.
    void locate(const std::string& directory) {
        name = os::absolute_path(directory);
        directory_bytes = os::allocated_bytes_in(directory);
        if (const auto space = os::space_of(os::file::directory(directory))) disk_free_bytes = space->free_bytes;
    }

    const checked_storage* storage;
    /// Some process has the store open.
    bool open;
    ticks time = now();
    /// Both in the order of their ids.
    std::vector<queue_overview> queues;
    std::map<std::uint32_t, subscription_overview> subscriptions;
    backlog_total backlog;
    /// What kept users have lost over the store's life.
    lost_values lost{};

    // The caller fills in these fields.
    std::string name;
    std::uint64_t stored_bytes = 0;
    std::optional<std::uint64_t> directory_bytes;
    std::optional<std::uint64_t> disk_free_bytes;
    std::optional<running_figures> running;

private:
    void read_subscriptions() {
        storage->scan_unchecked(
            keys::of(keys::subscriptions, 1), keys::of(keys::subscriptions, 1ULL << 32U),
            [this](std::string_view key, std::string_view value) {
                const std::uint32_t id = keys::ids_in(key).subscription;
                subscription_record& record = subscriptions[id].record;
                // A subscription with a damaged record is still listed, since it has a backlog.
                if_readable([&] { record = decode_record<subscription_record>(storage->verified(key, value)); });
                return record.id = id, true;
            });
        for (auto& [id, one] : subscriptions) {
            one.client = read_presence(*storage, id);
            // The lifetime does not run while the server is down.
            if (one.client && !open) one.client = presence{.last_seen = one.client->last_seen};
        }
    }

    void add(engine& source, const queue_image& queue, const reader_survey& survey) {
        const auto found = subscriptions.find(queue.about.key.subscription);
        subscription_overview* parent = found != subscriptions.end() ? &found->second : nullptr;
        queue_overview& added = queues.emplace_back(queue_overview{queue.info(), {}, queue.backlog_bytes});
        const queue_info& info = added.info;
        added.oldest_time = time_of_oldest(source, queue, info.size);
        added.backlog = {
            1, info.size, added.bytes, info.counters.dropped, info.counters.dropped_after_read, added.oldest_time};
        if (parent != nullptr && parent->is_kept_user()) {
            added.is_recording = true;
            added.readers = survey.readers_of(queue, parent->record);
            added.backlog = backlog_at_risk(source, queue, added);
            for (const reader_overview& reader : added.readers) {
                added.clients.add(reader);
                parent->clients.add(reader);
            }
        }
        if (info.options.capacity > 1)
            added.backlog.fill = static_cast<double>(added.backlog.values) / info.options.capacity;
        backlog.add(added.backlog);
        if (parent != nullptr) parent->backlog.add(added.backlog);
    }

    [[nodiscard]] backlog_total backlog_at_risk(engine& source, const queue_image& queue,
                                                const queue_overview& recording) const {
        std::uint32_t count = 0;
        for (const reader_overview& reader : recording.readers) {
            if (reader.is_at_risk) count = std::max(count, reader.info.size);
        }
        const std::uint32_t all = recording.info.size;
        if (count == all)
            return {.queues = 1, .values = all, .bytes = recording.bytes, .oldest_time = recording.oldest_time};
        const double bytes = static_cast<double>(recording.bytes) * count / all;
        return {.queues = 1,
                .values = count,
                .bytes = static_cast<std::uint64_t>(bytes),
                .oldest_time = time_of_oldest(source, queue, count)};
    }

    /// The time of the oldest of the queue's newest `count` values. 0 if there is no such value, or it has no time.
    [[nodiscard]] ticks time_of_oldest(engine& source, const queue_image& queue, std::uint32_t count) const {
        if (count == 0) return 0;
        std::vector<queue_image> with_tail = transaction{source}.queues(queue.about.key, queue.about.key, true);
        if (with_tail.empty()) return 0;
        queue_status& status = with_tail.front().status;
        status.head = std::clamp(queue.status.end - count, status.head, status.end);
        return std::max<ticks>(oldest_time_of(*storage, with_tail.front()).value_or(0), 0);
    }

    [[nodiscard]] std::optional<presence> presence_of(const reader_total& clients) const noexcept {
        if (clients.away != 0) return presence{false, clients.last_seen, expiry_after(clients.lifetime_left)};
        return clients.connected != 0 ? std::optional{presence{true, time}} : std::nullopt;
    }
};

} // namespace duraq::detail
