#pragma once

#include <duraq/core/mirror_status.hpp>
#include <duraq/maintenance/detail/snapshot.hpp>
#include <duraq/subscription/detail/opcua_reader.hpp>
#include <duraq/subscription/detail/presence.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

// What an operator is told about a store: by `duraq info`, and as metrics.
namespace duraq::detail {

/// How many of the worst queues and subscriptions are shown one by one.
inline constexpr std::size_t worst_shown = 20;

/// Its server time, or else its source time. Nothing if the queue is empty or that value is damaged.
[[nodiscard]] inline std::optional<ticks> oldest_time_of(const checked_storage& storage, const queue_image& queue) {
    std::optional<ticks> time;
    walk_intact(storage, queue, [&](const entry& oldest) {
        return time = oldest.server_time != 0 ? oldest.server_time : oldest.source_time, false;
    });
    return time;
}

/// As the command takes it: ID, or SUBSCRIPTION/ITEM.
[[nodiscard]] inline std::string queue_address(const queue_info& queue) {
    return queue.subscription_id == 0 ? std::to_string(queue.id)
                                      : fmt::format("{}/{}", queue.subscription_id, queue.id);
}

/// Nothing if the queue has no item, or if that record is damaged.
[[nodiscard]] inline std::optional<item_record> item_of(const checked_storage& storage, const queue_info& queue) {
    std::optional<item_record> item;
    if (queue.subscription_id == 0) return item;
    attempt([&] {
        if (const auto bytes = storage.get(keys::of(keys::items, queue.subscription_id, queue.id)))
            item = decode_record<item_record>(*bytes);
    });
    return item;
}

/// The name that it was opened by, or the node of its item, or nothing.
[[nodiscard]] inline std::string name_of(const checked_storage& storage, const queue_info& queue) {
    const std::optional<item_record> item = item_of(storage, queue);
    return item ? opcua::target_text(item->target, queue.serializer == opcua::serializer) : queue.name;
}

/// What waits in one queue, or in several.
struct backlog_total {
    std::uint64_t queues = 0;
    std::uint64_t values = 0;
    std::uint64_t bytes = 0;
    std::uint64_t dropped = 0;
    std::uint64_t dropped_after_read = 0;
    /// 0 if no value has a time.
    ticks oldest_time = 0;
    /// Of the fullest queue, from 0 to 1. A queue of 1 is meant to hold only the newest value, and counts as empty.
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

    [[nodiscard]] std::uint64_t key() const noexcept { return (std::uint64_t{info.subscription_id} << 32U) | info.id; }
};

struct subscription_overview {
    subscription_record record;
    /// Nothing if its host does not use the publish engine, which makes these notes.
    std::optional<presence> client;
    backlog_total backlog;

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

struct overview {
    /// It holds the store's lock for the list of queues, and then for one queue at a time. `source` must outlive it.
    overview(engine& source, bool is_open) : storage{&source.storage()}, open{is_open} {
        read_subscriptions();
        const std::vector<queue_image> listed = transaction{source}.queues();
        queues.reserve(listed.size());
        for (const queue_image& queue : listed) add(source, queue);
    }

    /// The fullest first, then the longest, then by id.
    [[nodiscard]] std::vector<const queue_overview*> worst_queues(std::size_t most) const {
        std::vector<const queue_overview*> all;
        all.reserve(queues.size());
        for (const queue_overview& one : queues) all.push_back(&one);
        return worst_of(std::move(all), most);
    }

    [[nodiscard]] std::vector<const subscription_overview*> worst_subscriptions(std::size_t most) const {
        std::vector<const subscription_overview*> all;
        all.reserve(subscriptions.size());
        for (const auto& [id, one] : subscriptions) all.push_back(&one);
        return worst_of(std::move(all), most);
    }

    const checked_storage* storage;
    /// Some process has the store open.
    bool open;
    ticks time = now();
    /// Both in the order of their ids.
    std::vector<queue_overview> queues;
    std::map<std::uint32_t, subscription_overview> subscriptions;
    backlog_total backlog;

    // The caller knows these.
    std::uint64_t stored_bytes = 0;
    std::optional<std::uint64_t> disk_free_bytes;
    std::optional<running_figures> running;

private:
    void read_subscriptions() {
        storage->scan_unchecked(
            keys::of(keys::subscriptions, 1), keys::of(keys::subscriptions, 1ULL << 32U),
            [this](std::string_view key, std::string_view value) {
                const std::uint32_t id = keys::ids_in(key).subscription;
                subscription_record& record = subscriptions[id].record;
                // One that is damaged still has its backlog.
                attempt([&] { record = decode_record<subscription_record>(storage->verified(key, value)); });
                return record.id = id, true;
            });
        for (auto& [id, one] : subscriptions) {
            one.client = read_presence(*storage, id);
            // The lifetime does not run while the server is down.
            if (one.client && !open) one.client = presence{.last_seen = one.client->last_seen};
        }
    }

    void add(engine& source, const queue_image& queue) {
        const queue_key key = queue.about.key;
        queue_info info = queue.info();
        backlog_total own{1, info.size, queue.backlog_bytes, info.counters.dropped, info.counters.dropped_after_read};
        if (info.options.capacity > 1) own.fill = static_cast<double>(info.size) / info.options.capacity;
        if (info.size != 0) {
            const std::vector<queue_image> with_tail = transaction{source}.queues(key, key, true);
            if (!with_tail.empty())
                own.oldest_time = std::max<ticks>(oldest_time_of(*storage, with_tail.front()).value_or(0), 0);
        }
        backlog.add(own);
        if (const auto parent = subscriptions.find(key.subscription); parent != subscriptions.end())
            parent->second.backlog.add(own);
        queues.push_back({std::move(info), own});
    }

    template <class Row>
    [[nodiscard]] static std::vector<const Row*> worst_of(std::vector<const Row*> rows, std::size_t most) {
        const auto rank = [](const Row* row) {
            return std::tuple{row->backlog.fill, row->backlog.values, ~row->key()};
        };
        std::ranges::sort(rows, std::greater{}, rank);
        rows.resize(std::min(rows.size(), most));
        return rows;
    }
};

/// Nothing if the store has no directory, or its file system does not say.
[[nodiscard]] inline std::optional<std::uint64_t> free_bytes_at(const std::string& directory) {
    const auto space = directory.empty() ? std::nullopt : os::space_of(os::file::directory(directory));
    return space ? std::optional{space->free_bytes} : std::nullopt;
}

} // namespace duraq::detail
