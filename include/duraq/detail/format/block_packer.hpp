#pragma once

#include <duraq/core/detail/platform/dispatch.hpp>
#include <duraq/detail/format/block.hpp>
#include <duraq/detail/format/entry_columns.hpp>
#include <duraq/detail/format/word_column.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail {

/// Compresses a block by columns, and unpacks it to the very same bytes. Reuse one packer, to reuse its workspace.
class block_packer {
public:
    /// Packs all of the block but its indexes. The packed form is the bytes appended to `out`, followed by the returned
    /// view. That view has the entries if they stay plain, which saves a copy.
    [[nodiscard]] std::string_view pack(const block& source, std::string& out) {
        const context& base = source.base;
        for (const std::uint64_t field : {base.source_time, base.step, base.lag, base.word})
            put_varint(out, zigzag(field));
        put_varint(out, marks_of(base.status, base.gap));
        const std::size_t start = out.size();
        const std::size_t bytes = source.bytes.size();
        const std::uint64_t count = source.end - source.first;
        if (bytes <= largest_packed_block && count <= most_packed_entries && bytes <= largest_mean_entry * count) {
            put_varint(out, bytes);
            put_columns(source, out);
            if (out.size() <= start + bytes) return {};
            out.resize(start);
        }
        put_varint(out, 0);
        return source.bytes.view();
    }

    /// With `leaves_columns`, the block stays packed for entries_of(), which is quicker if it is read only once.
    [[nodiscard]] block unpack(std::string_view packed, std::uint64_t first, std::uint64_t end,
                               bool leaves_columns = false) {
        block result{.bytes = {}, .end = end, .first = first, .base = {}};
        context& base = result.base;
        byte_reader in{packed};
        for (std::uint64_t* field : {&base.source_time, &base.step, &base.lag, &base.word})
            *field = unzigzag(in.varint());
        const std::uint64_t start_marks = in.varint();
        base.status = static_cast<std::uint32_t>(start_marks >> 1U);
        base.gap = (start_marks & 1U) != 0;
        const std::size_t bytes = in.varint(largest_packed_block);
        if (end - first > (bytes == 0 ? in.size() : std::min(bytes, most_packed_entries)))
            malformed("a block's count is impossible");
        // Copy into a byte_buffer, whose padding lets the decoder read whole words.
        result.bytes = byte_buffer{in.rest()};
        result.unpacked_bytes = static_cast<std::uint32_t>(bytes);
        if (bytes == 0 || leaves_columns) return result;
        block plain{byte_buffer{{}, bytes}, end, first, base};
        with_newer_instructions([&] { encode(entries_of(result), plain); });
        return plain;
    }

    /// For a block that is still packed. The entries are valid while the block lives, and until the next call.
    [[nodiscard]] DURAQ_NOINLINE entry_columns entries_of(const block& source) {
        take_columns(source);
        return {count_,
                source.base.source_time,
                of(times).data(),
                of(lags).data(),
                of(marks).data(),
                of(words).data(),
                extras_.empty() ? nullptr : extras_.data()};
    }

private:
    using numbers = number_column::numbers;
    using workspace = std::uint64_t[]; // NOLINT(*-avoid-c-arrays): a vector would first fill it with zeros

    static constexpr std::size_t largest_packed_block = std::size_t{2} << 20U;
    /// A few packed bytes can stand for any number of entries, so this keeps the workspace within 16 MiB.
    static constexpr std::size_t most_packed_entries = std::size_t{1} << 17U;
    /// Larger entries are mostly payload, which stays as it is.
    static constexpr std::size_t largest_mean_entry = 128;
    /// Payloads of one size up to this are taken for numbers, or for structures of numbers.
    static constexpr std::size_t largest_sliced_payload = 64;

    enum column : std::uint8_t {
        times,
        lags,
        marks,
        payload_sizes,
        diagnostics_sizes,
        words,
        slice,
        spare,
        column_count
    };

    [[nodiscard]] static std::uint64_t marks_of(std::uint32_t status, bool gap) noexcept {
        return (std::uint64_t{status} << 1U) | (gap ? 1U : 0U);
    }

    /// Slices are cut from the end, since a type's tag comes before its number.
    [[nodiscard]] static std::size_t slice_before(std::size_t end) noexcept {
        return std::min<std::size_t>(std::bit_floor(end), 8);
    }

    void resize(std::size_t count) {
        count_ = count;
        if (count <= most_count_) return;
        workspace_ = std::make_unique_for_overwrite<workspace>(2 * count * column_count);
        most_count_ = 2 * count;
    }

    [[nodiscard]] numbers of(column which) noexcept { return {workspace_.get() + (which * count_), count_}; }

    /// Sets the columns of sizes only if it finds a payload or diagnostics.
    DURAQ_NOINLINE void decode(const block& source) {
        resize(static_cast<std::size_t>(source.end - source.first));
        extras_.clear();
        byte_reader in{source.bytes.view()};
        context state = source.base;
        state.source_time = 0;
        std::uint64_t usual_marks = marks_of(state.status, false);
        const std::size_t count = count_;
        for (std::uint64_t *row = workspace_.get(), *last = row + count; row != last; ++row) {
            const bool has_extras = decode_differences(in, state);
            row[times * count] = state.source_time;
            row[lags * count] = state.lag;
            row[marks * count] = usual_marks;
            row[words * count] = state.word;
            if (!has_extras) continue;
            in.take(decode_extras(in, row));
            usual_marks = row[marks * count] & ~std::uint64_t{1};
        }
    }

    /// Returns the length of the extras in bytes.
    DURAQ_NOINLINE std::size_t decode_extras(byte_reader in, std::uint64_t* row) {
        const std::size_t count = count_;
        const entry_extras found = entry_extras::load(in, static_cast<std::uint32_t>(row[marks * count] >> 1U));
        row[marks * count] = marks_of(found.status, found.gap);
        if (found.payload.empty() && found.diagnostics.empty()) return found.bytes;
        if (extras_.empty()) {
            for (const column which : {payload_sizes, diagnostics_sizes}) std::ranges::fill(of(which), 0);
        }
        row[payload_sizes * count] = found.payload.size();
        row[diagnostics_sizes * count] = found.diagnostics.size();
        extras_.push_back({found.payload, found.diagnostics});
        return found.bytes;
    }

    void put_columns(const block& source, std::string& out) {
        decode(source);
        for (const column which : {times, lags, marks}) number_column::pack(of(which), out);
        for (const column which : {payload_sizes, diagnostics_sizes})
            extras_.empty() ? put_varint(out, 0) : number_column::pack(of(which), out);
        word_column::pack(of(words), of(spare), out);
        put_payloads(out);
    }

    void put_payloads(std::string& out) {
        std::size_t usual = extras_.empty() ? 0 : extras_[extras_.size() / 2].payload.size();
        if (usual > largest_sliced_payload) usual = 0;
        put_varint(out, usual);
        for (std::size_t end = usual; end != 0; end -= slice_before(end)) {
            const std::size_t width = slice_before(end);
            const numbers slices = of(slice);
            std::size_t count = 0;
            for (const extra_bytes& one : extras_) {
                if (one.payload.size() != usual) continue;
                slices[count++] = load_little<std::uint64_t>(one.payload.data() + end - width) &
                                  number_column::mask_of(8 * static_cast<unsigned>(width));
            }
            word_column::pack(slices.first(count), of(spare).first(count), out);
        }
        for (const extra_bytes& one : extras_)
            out.append(one.payload.size() == usual ? "" : one.payload).append(one.diagnostics);
    }

    /// Fills `sliced_`, and returns the size of each payload in it.
    std::size_t take_slices(byte_reader& in, std::size_t most_bytes, numbers sizes) {
        const std::size_t usual = in.varint(largest_sliced_payload);
        if (usual == 0) return 0;
        const auto count = static_cast<std::size_t>(std::ranges::count(sizes, usual));
        if (count * usual > most_bytes) malformed("a block's payloads are too large");
        sliced_.resize(count * usual);
        for (std::size_t end = usual; end != 0; end -= slice_before(end)) {
            const std::size_t width = slice_before(end);
            const numbers slices = of(slice).first(count);
            word_column::unpack(in, slices, of(spare).first(count));
            for (std::size_t place = end - width; const std::uint64_t word : slices) {
                std::array<char, 8> bytes{};
                store_little(bytes.data(), word);
                copy_bytes(&sliced_[std::exchange(place, place + usual)], {bytes.data(), width});
            }
        }
        return usual;
    }

    void take_columns(const block& source) {
        resize(static_cast<std::size_t>(source.end - source.first));
        byte_reader in{source.bytes.view()};
        for (const column which : {times, lags, marks}) number_column::unpack(in, of(which));
        const bool has_payloads = number_column::unpack_unless_zero(in, of(payload_sizes));
        const bool has_diagnostics = number_column::unpack_unless_zero(in, of(diagnostics_sizes));
        word_column::unpack(in, of(words), of(spare));
        const std::size_t usual = take_slices(in, source.unpacked_bytes, has_payloads ? of(payload_sizes) : numbers{});

        extras_.resize(has_payloads || has_diagnostics ? count_ : 0);
        byte_reader sliced{sliced_};
        for (std::size_t index = 0; index < extras_.size(); ++index) {
            const std::uint64_t size = has_payloads ? of(payload_sizes)[index] : 0;
            extras_[index] = {size == usual ? sliced.take(size) : in.take(size),
                              in.take(has_diagnostics ? of(diagnostics_sizes)[index] : 0)};
        }
        in.expect_end();
    }

    /// The encoded entries must fill the room of `target` exactly.
    static void encode(const entry_columns& values, block& target) {
        context state = target.base;
        char* out = target.bytes.end();
        const char* const end = out + target.bytes.room();
        for (std::size_t index = 0; index < values.count; ++index) {
            const entry value = values[index];
            const entry_encoding encoded{state, value};
            if (encoded.entry_bytes() > static_cast<std::size_t>(end - out))
                malformed("a block is longer than it says");
            encoded.write(std::exchange(out, out + encoded.entry_bytes()), value);
            state = encoded.after();
        }
        if (out != end) malformed("a block is shorter than it says");
        target.bytes.extend(target.bytes.room());
    }

    /// The columns, one after another, each of `count_` numbers.
    std::unique_ptr<workspace> workspace_;
    std::size_t most_count_ = 0;
    std::size_t count_ = 0;
    /// The entries' payloads and diagnostics. While packing, entries that have neither are left out.
    std::vector<extra_bytes> extras_;
    std::string sliced_;
};

} // namespace duraq::detail
