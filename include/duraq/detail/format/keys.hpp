#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/detail/crc32c.hpp>
#include <duraq/detail/format/descriptor.hpp>

#include <cstdint>
#include <string>
#include <string_view>

// What a store keeps under which key. docs/format.md describes the bytes.
namespace duraq::detail {

inline constexpr std::uint32_t format_version = 3;
inline constexpr std::string_view format_magic = "duraq";

[[nodiscard]] constexpr bool is_known_format(std::uint64_t version) noexcept {
    return version >= 1 && version <= format_version;
}

/// The value of keys::format.
[[nodiscard]] inline std::string format_record() {
    std::string value{format_magic};
    put_little(value, format_version);
    return value;
}

namespace keys {

inline constexpr char blocks = 'b';
inline constexpr std::string_view format = "f";
inline constexpr char journal_chunks = 'j';
inline constexpr std::string_view last_commit = "m";
inline constexpr char queues = 'q';
/// For the layers above the engine.
inline constexpr char records = 'r';

inline constexpr std::string_view first = "\x01";
inline constexpr std::string_view past_all = "\xff";

[[nodiscard]] inline std::string numbered(char family, std::uint64_t number) {
    std::string key{family};
    put_big(key, number);
    return key;
}

/// Blocks are keyed by their end, so a scan from an index's successor starts at the record that holds the index.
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
    if (key.size() >= 17 && key.front() == blocks)
        return fmt::format("the block of values before number {}", number_in(key.substr(8)));
    if (key.size() == 9 && key.front() == journal_chunks) return fmt::format("journal chunk {}", number_in(key));
    if (key.size() == 9 && key.front() == queues) return "a queue's description";
    return fmt::format("the record '{}'", printable(key));
}

} // namespace keys

/// Identifies a segment: its commit's number, and a checksum seed that only the true previous segment leads to.
struct segment_id {
    std::uint64_t commit = 0;
    std::uint32_t seed = 0;

    [[nodiscard]] segment_id next(std::uint32_t final_crc) const noexcept {
        std::array<char, 8> number{};
        store_little(number.data(), commit + 1);
        return {commit + 1, crc32c(final_crc, {number.data(), number.size()})};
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
