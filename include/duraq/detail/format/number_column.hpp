#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/detail/platform/dispatch.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>

// A series of integers in few bits. Arithmetic wraps, so any series survives. docs/format.md describes the bytes.
namespace duraq::detail::number_column {

using numbers = std::span<std::uint64_t>;

inline constexpr unsigned is_present = 1;
inline constexpr unsigned has_differences = 2;
inline constexpr unsigned has_signs = 4;
/// A wider field that starts inside a byte would not fit one load, so it takes all 64 bits.
inline constexpr unsigned widest_field = 56;
inline constexpr std::size_t sample_count = 11;

[[nodiscard]] inline unsigned bits_in(std::uint64_t number) noexcept {
    return static_cast<unsigned>(std::bit_width(number));
}

[[nodiscard]] inline unsigned field_for(unsigned bits) noexcept {
    return bits > widest_field ? 64 : bits;
}

[[nodiscard]] inline std::uint64_t mask_of(unsigned width) noexcept {
    return width == 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << width) - 1;
}

[[nodiscard]] inline bool is_negative(std::uint64_t number) noexcept {
    return (number >> 63U) != 0;
}

[[nodiscard]] inline std::uint64_t magnitude(std::uint64_t number) noexcept {
    return is_negative(number) ? 0 - number : number;
}

/// The samples are spread evenly, and each has a predecessor if `count` is over 1.
[[nodiscard]] inline std::size_t sample_place(std::size_t sample, std::size_t count) noexcept {
    return count - 1 - (sample * (count - 1) / sample_count);
}

/// The median of some samples, and the bits that their distances from it take.
struct estimate {
    std::uint64_t centre = 0;
    unsigned bits = 0;

    estimate(numbers series, bool of_differences) noexcept {
        std::array<std::int64_t, sample_count> samples{};
        for (std::size_t sample = 0; sample < sample_count; ++sample) {
            const std::size_t place = sample_place(sample, series.size());
            samples[sample] =
                static_cast<std::int64_t>(series[place] - (of_differences && place != 0 ? series[place - 1] : 0));
        }
        std::ranges::sort(samples);
        centre = static_cast<std::uint64_t>(samples[sample_count / 2]);
        for (const std::int64_t one : samples) bits += bits_in(zigzag(static_cast<std::uint64_t>(one) - centre));
    }
};

/// Divides by multiplying, which is several times quicker.
class exact_divisor {
public:
    explicit exact_divisor(std::uint64_t factor) noexcept
        : twos_{std::countr_zero(factor)}, inverse_{factor >> static_cast<unsigned>(twos_)},
          most_{~std::uint64_t{0} / factor} {
        // Newton's method, modulo 2^64.
        for (std::uint64_t odd = inverse_, step = 0; step < 5; ++step) inverse_ *= 2 - (odd * inverse_);
    }

    [[nodiscard]] bool divides(std::uint64_t number) const noexcept {
        return std::rotr(magnitude(number) * inverse_, twos_) <= most_;
    }

    /// `number` is signed, and must be a multiple of the factor.
    [[nodiscard]] std::uint64_t quotient(std::uint64_t number) const noexcept {
        return static_cast<std::uint64_t>(static_cast<std::int64_t>(number) >> twos_) * inverse_;
    }

private:
    int twos_;
    std::uint64_t inverse_;
    std::uint64_t most_;
};

/// Divides the signed numbers by their common factor, and returns that.
[[nodiscard]] inline std::uint64_t remove_factor(numbers series) noexcept {
    const auto first = std::ranges::find_if(series, [](std::uint64_t number) { return number != 0; });
    if (first == series.end()) return 1;
    std::uint64_t factor = magnitude(*first);
    exact_divisor divisor{factor};
    for (auto next = first; next != series.end() && factor != 1; ++next) {
        if (!divisor.divides(*next)) divisor = exact_divisor{factor = std::gcd(factor, magnitude(*next))};
    }
    if (factor == 1) return 1;
    for (std::uint64_t& number : numbers{first, series.end()}) number = divisor.quotient(number);
    return factor;
}

/// How wide the fields are. Without signs they count up from the least number; with signs, a few may be too wide.
struct layout {
    unsigned width = 0;
    bool with_signs = false;
    std::uint64_t least = 0;
    std::size_t exceptions = 0;

    /// Finds the smallest layout for these signed numbers.
    explicit layout(numbers series) noexcept {
        std::int64_t lowest = 0;
        std::int64_t highest = 0;
        for (const std::uint64_t number : series) {
            lowest = std::min(lowest, static_cast<std::int64_t>(number));
            highest = std::max(highest, static_cast<std::int64_t>(number));
        }
        least = static_cast<std::uint64_t>(lowest);
        width = field_for(bits_in(static_cast<std::uint64_t>(highest) - least));
        // Exceptions pay only if most numbers are far inside the range.
        std::size_t far_out = 0;
        for (std::size_t sample = 0; sample < sample_count; ++sample) {
            const std::uint64_t number = series[sample_place(sample, series.size())];
            far_out += number != 0 && bits_in(zigzag(number)) + 1 >= width ? 1U : 0U;
        }
        if (width == 0 || far_out > sample_count / 2) return;
        std::array<std::uint32_t, 65> by_leading_zeros{};
        for (const std::uint64_t number : series)
            ++by_leading_zeros[static_cast<unsigned>(std::countl_zero(zigzag(number)))];
        std::size_t best = width * series.size();
        std::size_t too_wide = 0;
        std::size_t excess_bits = 0;
        for (unsigned bits = std::min(width + 1, 64U); bits-- > 0;) {
            too_wide += by_leading_zeros[63 - bits];
            excess_bits += too_wide;
            constexpr std::size_t bits_for_a_place = 14;
            const std::size_t cost_of_exceptions = (too_wide * bits_for_a_place) + (excess_bits * 8 / 7);
            if (cost_of_exceptions >= best) break;
            const std::size_t cost = (bits * series.size()) + cost_of_exceptions;
            if (cost >= best || bits > widest_field) continue;
            best = cost, width = bits, with_signs = true, least = 0, exceptions = too_wide;
        }
    }
};

/// Each number must fit `width` bits. `series` is overwritten, since the bytes are put together in its memory.
inline void put_fields(std::string& out, numbers series, unsigned width) {
    if (width == 0) return;
    const std::size_t bytes = ((series.size() * width) + 7) / 8;
    // Joining neighbours is cheap, and leaves fewer fields for the slower loop below.
    for (; 2 * width <= widest_field && series.size() > 1; width *= 2) {
        const std::size_t pairs = series.size() / 2;
        for (std::size_t pair = 0; pair < pairs; ++pair)
            series[pair] = series[2 * pair] | (series[(2 * pair) + 1] << width);
        series[pairs] = series.back();
        series = series.first(series.size() - pairs);
    }
    char* const start = reinterpret_cast<char*>(series.data());
    char* next = start;
    std::uint64_t pending = 0;
    unsigned pending_bits = 0;
    if (width == 64) {
        for (const std::uint64_t number : series) store_little(std::exchange(next, next + sizeof number), number);
    } else {
        for (const std::uint64_t number : series) {
            pending |= number << pending_bits;
            pending_bits += width;
            store_little(next, pending);
            next += pending_bits / 8;
            pending >>= pending_bits & ~7U;
            pending_bits %= 8;
        }
    }
    out.append(start, bytes);
}

template <std::convertible_to<std::uint64_t>... Numbers>
void put_varints(std::string& out, Numbers... all) {
    std::array<char, sizeof...(all) * max_varint_bytes> bytes{};
    char* end = bytes.data();
    ((end = store_varint(end, all)), ...);
    out.append(bytes.data(), static_cast<std::size_t>(end - bytes.data()));
}

/// For a constant with a few single exceptions, as most statuses and corrections are. It needs only one pass.
/// For any other series it changes nothing and returns false.
[[nodiscard]] inline bool pack_sparse(numbers series, std::string& out) {
    constexpr std::size_t most = 16;
    const std::uint64_t centre = series[series.size() / 2];
    const auto differs = [centre](std::uint64_t number) { return number != centre; };
    std::array<std::uint64_t, most> exceptions{};
    std::array<std::size_t, most> distances{};
    std::size_t count = 0;
    for (auto previous = series.begin(), next = previous;
         (next = std::find_if(next, series.end(), differs)) != series.end(); previous = next++) {
        // Two adjacent exceptions may be a step in the series, which takes fewer bytes as differences.
        if (count == std::min(most, series.size() / 32) || (count != 0 && next == previous + 1)) return false;
        distances[count] = static_cast<std::size_t>(next - previous);
        exceptions[count++] = *next - centre;
    }
    if (centre == 0 && count == 0) return put_varint(out, 0), true;
    put_varints(out, is_present | has_signs, zigzag(centre), remove_factor({exceptions.data(), count}), 0U, count);
    for (std::size_t one = 0; one < count; ++one) put_varints(out, distances[one], zigzag(exceptions[one]));
    return true;
}

/// Cuts the numbers to the fields' width, and returns the cut-off high bits as encoded exceptions.
[[nodiscard]] inline std::string take_exceptions(numbers series, const layout& fields) {
    std::string taken((1 + (2 * fields.exceptions)) * max_varint_bytes, '\0');
    char* end = store_varint(taken.data(), fields.exceptions);
    const unsigned width = fields.width;
    const std::uint64_t mask = mask_of(width);
    const std::uint64_t* previous = series.data();
    for (std::uint64_t& number : fields.exceptions == 0 ? numbers{} : series) {
        if (number <= mask) continue;
        end = store_varint(store_varint(end, static_cast<std::uint64_t>(&number - previous)), number >> width);
        number &= mask;
        previous = &number;
    }
    taken.resize(static_cast<std::size_t>(end - taken.data()));
    return taken;
}

inline void pack_dense(numbers series, std::string& out) {
    const estimate of_values{series, false};
    const estimate of_differences{series, true};
    const bool takes_differences = of_differences.bits < of_values.bits;
    const std::uint64_t centre = takes_differences ? of_differences.centre : of_values.centre;
    const std::uint64_t start = series.front() - centre;
    if (takes_differences) {
        // Backwards, so that no step waits for the one before.
        for (std::size_t place = series.size() - 1; place != 0; --place) series[place] -= series[place - 1] + centre;
        series.front() = 0;
    } else {
        for (std::uint64_t& number : series) number -= centre;
    }
    const std::uint64_t factor = remove_factor(series);
    const layout fields{series};
    if (fields.with_signs) {
        for (std::uint64_t& number : series) number = zigzag(number);
    } else {
        for (std::uint64_t& number : series) number -= fields.least;
    }

    put_varint(out, is_present | (takes_differences ? has_differences : 0) | (fields.with_signs ? has_signs : 0));
    if (takes_differences) put_varint(out, zigzag(start));
    put_varints(out, zigzag(centre + (fields.least * factor)), factor, fields.width);
    const std::string exceptions = take_exceptions(series, fields);
    put_fields(out, series, fields.width);
    out += exceptions;
}

/// `series` must not be empty, and is overwritten.
DURAQ_NOINLINE inline void pack(numbers series, std::string& out) {
    if (!pack_sparse(series, out)) with_newer_instructions([&] { pack_dense(series, out); });
}

inline void unpack_present(byte_reader& in, unsigned flags, numbers series) {
    std::uint64_t previous = (flags & has_differences) != 0 ? unzigzag(in.varint()) : 0;
    const std::uint64_t centre = unzigzag(in.varint());
    const std::uint64_t factor = in.varint();
    const unsigned width = in.varint(64U);
    const char* fields = in.take(((std::uint64_t{series.size()} * width) + 7) / 8).data();
    const std::uint64_t mask = mask_of(width);
    const bool with_signs = (flags & has_signs) != 0;
    const auto field_at = [=](std::size_t bit) {
        return (load_little<std::uint64_t>(fields + (bit / 8)) >> (bit % 8)) & mask;
    };
    if (width == 0) {
        std::ranges::fill(series, centre);
    } else if (std::size_t bit = 0; with_signs) {
        for (std::uint64_t& number : series)
            number = centre + (factor * unzigzag(field_at(std::exchange(bit, bit + width))));
    } else {
        for (std::uint64_t& number : series) number = centre + (factor * field_at(std::exchange(bit, bit + width)));
    }
    std::size_t place = 0;
    for (std::size_t left = in.varint(with_signs && width < 64 ? series.size() : 0); left != 0; --left) {
        place += in.varint(series.size() - 1 - place);
        series[place] = centre + (factor * unzigzag(field_at(place * width) | (in.varint() << width)));
    }
    if ((flags & has_differences) != 0) {
        for (std::uint64_t& number : series) previous = number += previous;
    }
}

/// Fills `series` and returns true, or only returns false if all of it is 0. Eight readable bytes must follow `in`.
[[nodiscard]] DURAQ_NOINLINE inline bool unpack_unless_zero(byte_reader& in, numbers series) {
    const unsigned flags = in.varint(is_present | has_differences | has_signs);
    if (flags != 0) with_newer_instructions([&] { unpack_present(in, flags, series); });
    return flags != 0;
}

inline void unpack(byte_reader& in, numbers series) {
    if (!unpack_unless_zero(in, series)) std::ranges::fill(series, 0);
}

} // namespace duraq::detail::number_column
