#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/printable.hpp>
#include <duraq/core/queue_options.hpp>

#include <compare>

namespace duraq::detail {

/// The name by which users know a queue. The engine only compares and prints it.
struct queue_key {
    std::uint32_t subscription = 0;
    std::uint32_t id = 0;

    /// Whether it is one of a store's own queues, and not a monitored item's.
    [[nodiscard]] bool stands_alone() const noexcept { return subscription == 0; }

    friend auto operator<=>(queue_key, queue_key) = default;
};

[[nodiscard]] inline std::string to_string(queue_key key) {
    if (key.stands_alone()) return fmt::format("queue {}", key.id);
    return fmt::format("the queue of item {} of subscription {}", key.id, key.subscription);
}

/// What a queue is, as opposed to what it holds.
struct descriptor {
    queue_key key;
    queue_kind kind = queue_kind::data;
    std::uint32_t revision = 0;
    std::string value_type{};
    std::string serializer{};
    std::string name{};

    [[nodiscard]] std::string save() const {
        std::string out;
        for (const std::uint32_t field : {key.subscription, key.id, static_cast<std::uint32_t>(kind), revision})
            put_varint(out, field);
        put_sized(out, value_type);
        put_sized(out, serializer);
        if (!name.empty()) put_sized(out, name);
        return out;
    }

    [[nodiscard]] static descriptor load(std::string_view bytes) {
        byte_reader in{bytes};
        descriptor loaded{.key = {in.varint<std::uint32_t>(), in.varint<std::uint32_t>()},
                          .kind = in.choice(queue_kind::event),
                          .revision = in.varint<std::uint32_t>(),
                          .value_type = std::string{in.sized()},
                          .serializer = std::string{in.sized()}};
        if (!in.empty()) loaded.name = in.sized();
        in.expect_end();
        return loaded;
    }
};

[[nodiscard]] inline std::string to_string(const descriptor& about) {
    return about.name.empty() ? to_string(about.key) : fmt::format("queue '{}'", printable(about.name));
}

/// A put, or with an end key an erase.
struct record_write {
    std::string key;
    std::string value;
    std::string end_key;

    /// The size of this write's operation body in the journal.
    [[nodiscard]] std::size_t body_bytes() const noexcept {
        return varint_bytes(key.size()) + key.size() + value.size() + end_key.size();
    }
};

} // namespace duraq::detail
