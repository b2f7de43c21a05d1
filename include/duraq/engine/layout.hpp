#pragma once

#include <duraq/core/queue_options.hpp>
#include <duraq/detail/bytes.hpp>
#include <duraq/engine/journal.hpp>

#include <cstdint>
#include <string>
#include <string_view>

// What a store keeps under which key. docs/format.md describes the bytes.
namespace duraq::detail {

inline constexpr std::uint32_t format_version = 1;
inline constexpr std::string_view format_magic = "duraq";

namespace keys {

inline constexpr char blocks = 'b';
inline constexpr std::string_view format = "f";
inline constexpr char journal_chunks = 'j';
inline constexpr std::string_view last_commit = "m";
inline constexpr char queues = 'q';
/// For the layers above the engine.
inline constexpr char records = 'r';
/// Left by a promotion, for the subscription layer.
inline constexpr std::string_view numbers_skipped = "rk";

inline constexpr std::string_view first = "\x01";
inline constexpr std::string_view past_all = "\xff";

inline constexpr std::string_view mirror_copy = "\377c";
inline constexpr std::string_view mirror_role = "\377r";

[[nodiscard]] inline std::string numbered(char family, std::uint64_t number) {
    std::string key{family};
    put_big(key, number);
    return key;
}

/// A block is keyed by its end, so a scan from an index's successor starts at the block that holds the index.
[[nodiscard]] inline std::string block(std::uint64_t queue, std::uint64_t end) {
    std::string key = numbered(blocks, queue);
    put_big(key, end);
    return key;
}

[[nodiscard]] inline std::string after(std::string_view key) {
    return std::string{key} + '\0';
}

[[nodiscard]] inline std::uint64_t number_in(std::string_view key) {
    byte_reader in{key.substr(1)};
    return in.big<std::uint64_t>();
}

[[nodiscard]] inline std::string describe(std::string_view key) {
    if (key == format) return "the format record";
    if (key == last_commit) return "the record of the last commit";
    if (key.size() == 17 && key.front() == blocks)
        return fmt::format("the block of values before number {}", number_in(key.substr(8)));
    if (key.size() == 9 && key.front() == journal_chunks) return fmt::format("journal chunk {}", number_in(key));
    if (key.size() == 9 && key.front() == queues) return "a queue's description";
    return fmt::format("the record '{}'", printable(key));
}

} // namespace keys

inline constexpr std::uint32_t max_numbers_skipped = 1U << 28U;

[[nodiscard]] inline std::uint32_t load_numbers_skipped(std::string_view bytes) {
    byte_reader in{bytes};
    const std::uint32_t count = in.varint(max_numbers_skipped);
    in.expect_end();
    return count;
}

/// The name by which users know a queue.
struct queue_key {
    std::uint32_t subscription = 0;
    std::uint32_t id = 0;

    friend auto operator<=>(queue_key, queue_key) = default;
};

[[nodiscard]] inline std::string to_string(queue_key key) {
    if (key.subscription == 0) return fmt::format("queue {}", key.id);
    return fmt::format("the queue of item {} of subscription {}", key.id, key.subscription);
}

/// What a queue is, as opposed to what it holds.
struct descriptor {
    queue_key key;
    queue_kind kind = queue_kind::data;
    std::uint32_t revision = 0;
    std::string value_type;
    std::string serializer;

    [[nodiscard]] std::string save() const {
        std::string out;
        for (const std::uint32_t field : {key.subscription, key.id, static_cast<std::uint32_t>(kind), revision})
            put_varint(out, field);
        put_sized(out, value_type);
        put_sized(out, serializer);
        return out;
    }

    [[nodiscard]] static descriptor load(std::string_view bytes) {
        byte_reader in{bytes};
        descriptor loaded{.key = {in.varint<std::uint32_t>(), in.varint<std::uint32_t>()},
                          .kind = in.choice(queue_kind::event),
                          .revision = in.varint<std::uint32_t>(),
                          .value_type = std::string{in.sized()},
                          .serializer = std::string{in.sized()}};
        in.expect_end();
        return loaded;
    }
};

/// Written by every commit.
struct commit_record {
    /// The segment that continues this commit.
    segment_id next_segment;
    /// The stored journal is the chunks from the first up to the end.
    std::uint64_t first_chunk = 0;
    std::uint64_t end_chunk = 0;
    std::uint64_t next_queue_number = 0;
    std::uint64_t queue_count = 0;
    /// The store was closed, so nothing came after this commit.
    bool closed = true;

    [[nodiscard]] std::string save() const {
        std::string out;
        for (const std::uint64_t field : {next_segment.commit, std::uint64_t{next_segment.seed}, first_chunk, end_chunk,
                                          next_queue_number, queue_count, static_cast<std::uint64_t>(closed)}) {
            put_varint(out, field);
        }
        return out;
    }

    [[nodiscard]] static commit_record load(std::string_view bytes) {
        byte_reader in{bytes};
        const commit_record loaded{.next_segment = {in.varint(), in.varint<std::uint32_t>()},
                                   .first_chunk = in.varint(),
                                   .end_chunk = in.varint(),
                                   .next_queue_number = in.varint(),
                                   .queue_count = in.varint(),
                                   .closed = in.flag()};
        in.expect_end();
        return loaded;
    }
};

} // namespace duraq::detail
