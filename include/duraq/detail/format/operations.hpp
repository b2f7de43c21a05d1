#pragma once

#include <duraq/core/detail/bytes.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// The journal is a series of segments, one for each commit, and a segment is a series of operations.
namespace duraq::detail {

enum class opcode : std::uint8_t {
    // The first four are the append modes.
    add,
    evict,
    overwrite,
    displace,
    retract,
    advance,
    duplicate,
    seal,
    snapshot,
    cut,
    add_block,
    erase_queue,
    put_record,
    erase_records,
    mark_loss,
    sync_point,
    age,
    dropped_after_read,
    add_reader,
    move_reader,
    erase_reader,
    stored_sizes,
};

[[nodiscard]] constexpr bool changes_one_queue(opcode code) noexcept {
    return code <= opcode::erase_queue || (code >= opcode::age && code <= opcode::erase_reader);
}

inline constexpr unsigned opcode_bits = 5;
inline constexpr std::size_t max_operation_header_bytes = 2 * max_varint_bytes;

/// Names each queue by its distance from the previous one, so queues used in turn cost one byte.
class operation_writer {
public:
    explicit operation_writer(std::uint64_t previous_queue = 0) noexcept : queue_{previous_queue} {}

    [[nodiscard]] std::uint64_t previous_queue() const noexcept { return queue_; }

    /// Returns where the body goes.
    DURAQ_ALWAYS_INLINE char* begin(char* out, opcode code, std::uint64_t queue, std::size_t body_bytes) noexcept {
        out = store_varint(out, tag_of(code, queue));
        queue_ = queue;
        return store_varint(out, body_bytes);
    }

    void append(std::string& out, opcode code, std::uint64_t queue, std::string_view body) {
        std::array<char, max_operation_header_bytes> header{};
        out.append(header.data(),
                   static_cast<std::size_t>(begin(header.data(), code, queue, body.size()) - header.data()));
        out += body;
    }

private:
    [[nodiscard]] std::uint64_t tag_of(opcode code, std::uint64_t queue) const noexcept {
        return (zigzag(queue - queue_) << opcode_bits) | static_cast<unsigned>(code);
    }

    std::uint64_t queue_;
};

struct operation {
    opcode code = opcode::sync_point;
    std::uint64_t queue = 0;
    std::string_view body;
};

class operation_reader {
public:
    explicit operation_reader(std::string_view segment) noexcept : in_{segment} {}

    [[nodiscard]] bool done() const noexcept { return in_.empty(); }
    [[nodiscard]] std::size_t bytes_left() const noexcept { return in_.size(); }
    [[nodiscard]] std::uint64_t previous_queue() const noexcept { return queue_; }

    DURAQ_ALWAYS_INLINE operation next() {
        const std::uint64_t tag = in_.varint();
        const auto code = static_cast<opcode>(tag & ((1U << opcode_bits) - 1));
        if (code > opcode::stored_sizes) malformed("a journal operation is unknown");
        queue_ += unzigzag(tag >> opcode_bits);
        return {code, queue_, in_.sized()};
    }

private:
    byte_reader in_;
    std::uint64_t queue_ = 0;
};

} // namespace duraq::detail
