#pragma once

#include <duraq/detail/bytes.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// One queued value as bytes. It is encoded once, against its predecessor, for both the journal and its block.
namespace duraq::detail {

struct entry {
    std::uint64_t word = 0;
    std::int64_t source_time = 0;
    std::int64_t server_time = 0;
    std::uint32_t status = 0;
    /// Values were lost just before this one.
    bool gap = false;
    std::string_view payload{};
    std::string_view diagnostics{};
};

/// What the next entry is encoded against. Arithmetic wraps, so any times survive.
struct context {
    std::uint64_t source_time = 0;
    std::uint64_t step = 0;
    std::uint64_t lag = 0;
    std::uint64_t word = 0;
    std::uint32_t status = 0;
    bool gap = false;

    [[nodiscard]] std::int64_t server_time() const noexcept { return static_cast<std::int64_t>(source_time + lag); }
};

namespace entry_format {

inline constexpr unsigned lag_shift = 2;
inline constexpr unsigned word_shift = 4;
inline constexpr unsigned has_extras = 0x80;
inline constexpr unsigned extra_gap = 1;
inline constexpr unsigned extra_status = 2;
inline constexpr unsigned extra_payload = 4;
inline constexpr unsigned extra_diagnostics = 8;

// Tables of hexadecimal digits, lowest first: a code's width, and the narrowest code for 0 to 8 bytes.
inline constexpr std::uint64_t time_widths = 0x8420;
inline constexpr std::uint64_t time_codes = 0x333322110;
inline constexpr std::uint64_t word_widths = 0x87643210;
inline constexpr std::uint64_t word_codes = 0x765543210;

[[nodiscard]] constexpr unsigned look_up(std::uint64_t table, unsigned index) noexcept {
    return static_cast<unsigned>(table >> (4 * index)) & 0xFU;
}

} // namespace entry_format

/// An entry's encoding up to its payload and diagnostics, which follow it unchanged.
class envelope {
public:
    static constexpr std::size_t max_bytes = 48;

    envelope(const context& before, const entry& value) noexcept {
        using namespace entry_format;
        const auto source_time = static_cast<std::uint64_t>(value.source_time);
        after_ = {source_time,
                  source_time - before.source_time,
                  static_cast<std::uint64_t>(value.server_time) - source_time,
                  value.word,
                  value.status,
                  value.gap};

        char* out = bytes_.data() + 1;
        unsigned header = put_difference(out, after_.step - before.step, time_codes, time_widths);
        header |= put_difference(out, after_.lag - before.lag, time_codes, time_widths) << lag_shift;
        header |= put_difference(out, after_.word - before.word, word_codes, word_widths) << word_shift;

        const unsigned extras = (value.gap ? extra_gap : 0) | (value.status != before.status ? extra_status : 0) |
                                (value.payload.empty() ? 0 : extra_payload) |
                                (value.diagnostics.empty() ? 0 : extra_diagnostics);
        if (extras != 0) {
            header |= has_extras;
            *out++ = static_cast<char>(extras);
            if ((extras & extra_status) != 0) out = store_varint(out, value.status);
            if ((extras & extra_payload) != 0) out = store_varint(out, value.payload.size());
            if ((extras & extra_diagnostics) != 0) out = store_varint(out, value.diagnostics.size());
        }
        bytes_[0] = static_cast<char>(header);
        size_ = static_cast<std::size_t>(out - bytes_.data());
        entry_bytes_ = size_ + value.payload.size() + value.diagnostics.size();
    }

    [[nodiscard]] const context& after() const noexcept { return after_; }
    [[nodiscard]] std::size_t entry_bytes() const noexcept { return entry_bytes_; }

    /// Writes the whole entry, and may scribble on the `overrun_bytes` after it.
    void write(char* target, const entry& value) const noexcept {
        if (entry_bytes_ == size_ && size_ <= overrun_bytes) [[likely]] {
            std::memcpy(target, bytes_.data(), overrun_bytes);
            return;
        }
        std::memcpy(target, bytes_.data(), size_);
        target += size_;
        target += value.payload.copy(target, value.payload.size());
        value.diagnostics.copy(target, value.diagnostics.size());
    }

    static constexpr std::size_t overrun_bytes = 16;

private:
    static unsigned put_difference(char*& out, std::uint64_t difference, std::uint64_t codes,
                                   std::uint64_t widths) noexcept {
        const std::uint64_t number = zigzag(difference);
        const unsigned code = entry_format::look_up(codes, static_cast<unsigned>(71 - std::countl_zero(number)) / 8);
        store_little(out, number);
        out += entry_format::look_up(widths, code);
        return code;
    }

    std::array<char, max_bytes> bytes_{};
    std::size_t size_ = 0;
    std::size_t entry_bytes_ = 0;
    context after_;
};

/// Reads the entry that follows `state`, and moves `state` past it.
inline entry decode_entry(byte_reader& in, context& state) {
    using namespace entry_format;
    const unsigned header = in.little<std::uint8_t>();
    state.step += unzigzag(in.truncated(look_up(time_widths, header & 3U)));
    state.lag += unzigzag(in.truncated(look_up(time_widths, (header >> lag_shift) & 3U)));
    state.word += unzigzag(in.truncated(look_up(word_widths, (header >> word_shift) & 7U)));
    state.source_time += state.step;
    state.gap = false;

    entry value;
    if ((header & has_extras) != 0) {
        const unsigned extras = in.varint<std::uint8_t>(0xF);
        state.gap = (extras & extra_gap) != 0;
        if ((extras & extra_status) != 0) state.status = in.varint<std::uint32_t>();
        const std::uint64_t payload_bytes = (extras & extra_payload) != 0 ? in.varint() : 0;
        const std::uint64_t diagnostics_bytes = (extras & extra_diagnostics) != 0 ? in.varint() : 0;
        value.payload = in.take(payload_bytes);
        value.diagnostics = in.take(diagnostics_bytes);
    }
    value.word = state.word;
    value.source_time = static_cast<std::int64_t>(state.source_time);
    value.server_time = state.server_time();
    value.status = state.status;
    value.gap = state.gap;
    return value;
}

} // namespace duraq::detail
