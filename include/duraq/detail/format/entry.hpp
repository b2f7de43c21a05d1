#pragma once

#include <duraq/core/detail/bytes.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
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

    /// Whether it has nothing but its word, its times and its status.
    [[nodiscard]] bool is_word() const noexcept { return !gap && payload.empty() && diagnostics.empty(); }
};

/// Copies field by field, so that the original needs no address and can stay in registers.
[[nodiscard]] DURAQ_ALWAYS_INLINE inline entry copy_of(const entry& value) noexcept {
    return {value.word, value.source_time, value.server_time, value.status,
            value.gap,  value.payload,     value.diagnostics};
}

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

[[nodiscard]] DURAQ_ALWAYS_INLINE inline context context_after(const context& before, const entry& value) noexcept {
    const auto source_time = static_cast<std::uint64_t>(value.source_time);
    return {source_time,
            source_time - before.source_time,
            static_cast<std::uint64_t>(value.server_time) - source_time,
            value.word,
            value.status,
            value.gap};
}

namespace entry_format {

inline constexpr unsigned lag_shift = 2;
inline constexpr unsigned word_shift = 4;
inline constexpr unsigned has_extras = 0x80;
inline constexpr unsigned extra_gap = 1;
inline constexpr unsigned extra_status = 2;
inline constexpr unsigned extra_payload = 4;
inline constexpr unsigned extra_diagnostics = 8;

/// The bytes that each code in the header stands for.
inline constexpr std::array<std::uint8_t, 4> time_widths{0, 2, 4, 8};
inline constexpr std::array<std::uint8_t, 8> word_widths{0, 1, 2, 3, 4, 6, 7, 8};

/// For each count of bits: the narrowest width in the first byte, and its header code in the second. So one sum gives
/// an entry's length and its header.
using size_table = std::array<std::uint32_t, 64>;

[[nodiscard]] constexpr size_table sizes_for(std::span<const std::uint8_t> widths, unsigned shift) noexcept {
    size_table table{};
    unsigned code = 0;
    for (std::size_t bits = 0; bits < table.size(); ++bits) {
        if (bits > std::size_t{8} * widths[code]) ++code;
        table[bits] = (code << shift << 8U) | widths[code];
    }
    return table;
}

inline constexpr struct size_tables {
    size_table step = sizes_for(time_widths, 0);
    size_table lag = sizes_for(time_widths, lag_shift);
    size_table word = sizes_for(word_widths, word_shift);
} sizes;

[[nodiscard]] inline std::uint64_t load_difference(const char* source, unsigned width) noexcept {
    static constexpr std::array<std::uint64_t, 9> masks{0,
                                                        0xFF,
                                                        0xFFFF,
                                                        0xFF'FFFF,
                                                        0xFFFF'FFFF,
                                                        0xFF'FFFF'FFFF,
                                                        0xFFFF'FFFF'FFFF,
                                                        0xFF'FFFF'FFFF'FFFF,
                                                        ~std::uint64_t{0}};
    return unzigzag(load_little<std::uint64_t>(source) & masks[width]);
}

/// The bytes of the three differences after a header. One look-up is quicker than working them out.
struct difference_widths {
    std::uint8_t step = 0;
    std::uint8_t lag = 0;
    std::uint8_t word = 0;
    std::uint8_t total = 0;
};

inline constexpr std::array<difference_widths, 256> widths_by_header = [] {
    std::array<difference_widths, 256> all{};
    for (unsigned header = 0; header < all.size(); ++header) {
        const std::uint8_t step = time_widths[header & 3U];
        const std::uint8_t lag = time_widths[(header >> lag_shift) & 3U];
        const std::uint8_t word = word_widths[(header >> word_shift) & 7U];
        all[header] = {step, lag, word, static_cast<std::uint8_t>(step + lag + word)};
    }
    return all;
}();

} // namespace entry_format

/// How an entry is encoded, worked out before there is a place for it.
class entry_encoding {
public:
    /// Whole words are written and read, so this many bytes after an entry must be accessible.
    static constexpr std::size_t overrun_bytes = 16;
    /// The largest size of an entry that has only its differences.
    static constexpr std::size_t most_word_bytes = 25;

    DURAQ_ALWAYS_INLINE entry_encoding(const context& before, const entry& value) noexcept
        : after_{context_after(before, value)}, step_{zigzag(after_.step - before.step)},
          lag_{zigzag(after_.lag - before.lag)}, word_{zigzag(after_.word - before.word)},
          through_step_{size_of(step_, entry_format::sizes.step)},
          through_lag_{through_step_ + size_of(lag_, entry_format::sizes.lag)},
          through_word_{through_lag_ + size_of(word_, entry_format::sizes.word)}, extras_{extras_of(before, value)},
          entry_bytes_{1 + width_in(through_word_)} {
        if (extras_ != 0) entry_bytes_ += extras_bytes(extras_, value);
    }

    /// The largest size that `value` can take, whatever entry comes before it.
    [[nodiscard]] static std::size_t most_bytes(const entry& value) noexcept {
        return most_word_bytes + 1 + (3 * max_varint_bytes) + value.payload.size() + value.diagnostics.size();
    }

    [[nodiscard]] const context& after() const noexcept { return after_; }
    [[nodiscard]] std::size_t entry_bytes() const noexcept { return entry_bytes_; }

    DURAQ_ALWAYS_INLINE void write(char* out, const entry& value) const noexcept {
        *out = static_cast<char>((through_word_ >> 8U) | (extras_ != 0 ? entry_format::has_extras : 0));
        store_little(out + 1, step_);
        store_little(out + 1 + width_in(through_step_), lag_);
        store_little(out + 1 + width_in(through_lag_), word_);
        if (extras_ != 0) write_extras(out + 1 + width_in(through_word_), extras_, value);
    }

private:
    [[nodiscard]] DURAQ_ALWAYS_INLINE static std::uint32_t size_of(std::uint64_t number,
                                                                   const entry_format::size_table& sizes) noexcept {
        // As std::bit_width(), but at most 63, and with no branch for 0.
        return sizes[highest_bit(number | ((2 * number) + 1))];
    }

    [[nodiscard]] static std::size_t width_in(std::uint32_t sizes) noexcept { return sizes & 0x1FU; }

    DURAQ_ALWAYS_INLINE static unsigned extras_of(const context& before, const entry& value) noexcept {
        using namespace entry_format;
        return (value.gap ? extra_gap : 0) | (value.status != before.status ? extra_status : 0) |
               (value.payload.empty() ? 0 : extra_payload) | (value.diagnostics.empty() ? 0 : extra_diagnostics);
    }

    DURAQ_ALWAYS_INLINE static std::size_t extras_bytes(unsigned extras, const entry& value) noexcept {
        const auto sized = [](std::string_view bytes) {
            return bytes.empty() ? 0 : varint_bytes(bytes.size()) + bytes.size();
        };
        return 1 + ((extras & entry_format::extra_status) != 0 ? varint_bytes(value.status) : 0) +
               sized(value.payload) + sized(value.diagnostics);
    }

    DURAQ_ALWAYS_INLINE static void write_extras(char* out, unsigned extras, const entry& value) noexcept {
        *out++ = static_cast<char>(extras);
        if ((extras & entry_format::extra_status) != 0) out = store_varint(out, value.status);
        if (!value.payload.empty()) out = store_varint(out, value.payload.size());
        if (!value.diagnostics.empty()) out = store_varint(out, value.diagnostics.size());
        copy_bytes(copy_bytes(out, value.payload), value.diagnostics);
    }

    context after_;
    std::uint64_t step_;
    std::uint64_t lag_;
    std::uint64_t word_;
    // Running sums from the size tables.
    std::uint32_t through_step_;
    std::uint32_t through_lag_;
    std::uint32_t through_word_;
    unsigned extras_;
    std::size_t entry_bytes_;
};

/// What follows the differences of an entry that has more.
struct entry_extras {
    std::uint32_t status = 0;
    bool gap = false;
    std::string_view payload{};
    std::string_view diagnostics{};
    /// The encoded size of these extras.
    std::size_t bytes = 0;

    [[nodiscard]] DURAQ_ALWAYS_INLINE static entry_extras load(byte_reader in, std::uint32_t status_before) {
        using namespace entry_format;
        const std::size_t available = in.size();
        const unsigned flags = in.varint<std::uint8_t>(0xF);
        entry_extras loaded{(flags & extra_status) != 0 ? in.varint<std::uint32_t>() : status_before,
                            (flags & extra_gap) != 0};
        const std::uint64_t payload_bytes = (flags & extra_payload) != 0 ? in.varint() : 0;
        const std::uint64_t diagnostics_bytes = (flags & extra_diagnostics) != 0 ? in.varint() : 0;
        loaded.payload = in.take(payload_bytes);
        loaded.diagnostics = in.take(diagnostics_bytes);
        loaded.bytes = available - in.size();
        return loaded;
    }
};

/// The first part of decode_entry(): moves the times and the word of `state` on, and says whether extras follow.
DURAQ_ALWAYS_INLINE inline bool decode_differences(byte_reader& in, context& state) {
    using namespace entry_format;
    const unsigned header = in.little<std::uint8_t>();
    const difference_widths& widths = widths_by_header[header];
    const char* differences = in.take(widths.total).data();
    state.step += load_difference(differences, widths.step);
    state.lag += load_difference(differences + widths.step, widths.lag);
    state.word += load_difference(differences + widths.step + widths.lag, widths.word);
    state.source_time += state.step;
    return (header & has_extras) != 0;
}

/// Reads the entry that follows `state`, and moves `state` past it. `entry_encoding::overrun_bytes` must follow `in`.
DURAQ_ALWAYS_INLINE inline entry decode_entry(byte_reader& in, context& state) {
    entry value;
    const bool has_extras = decode_differences(in, state);
    state.gap = false;
    if (has_extras) {
        const entry_extras extras = entry_extras::load(in, state.status);
        in.take(extras.bytes);
        state.gap = extras.gap;
        state.status = extras.status;
        value.payload = extras.payload;
        value.diagnostics = extras.diagnostics;
    }
    value.word = state.word;
    value.source_time = static_cast<std::int64_t>(state.source_time);
    value.server_time = state.server_time();
    value.status = state.status;
    value.gap = state.gap;
    return value;
}

/// The times and the word that the entry at `bytes` was encoded against. `after` is the context after that entry.
[[nodiscard]] inline context context_before(const char* bytes, const context& after) noexcept {
    using namespace entry_format;
    const unsigned header = load_little<std::uint8_t>(bytes);
    const unsigned step_width = time_widths[header & 3U];
    const unsigned lag_width = time_widths[(header >> lag_shift) & 3U];
    const unsigned word_width = word_widths[(header >> word_shift) & 7U];
    return {after.source_time - after.step, after.step - load_difference(bytes + 1, step_width),
            after.lag - load_difference(bytes + 1 + step_width, lag_width),
            after.word - load_difference(bytes + 1 + step_width + lag_width, word_width)};
}

} // namespace duraq::detail
