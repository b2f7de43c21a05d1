#pragma once

#include <duraq/detail/format/number_column.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cstdint>
#include <span>
#include <string>

// A series of words of unknown type. A reading such as 21.537 has 52 busy bits, but is the small integer 21537 with an
// exponent. So each word is stored as an integer, and as a correction that makes the integer's word exact.
namespace duraq::detail::word_column {

using number_column::numbers;

inline constexpr unsigned most_decimals = 18;
inline constexpr std::uint64_t top_bit = std::uint64_t{1} << 63U;
/// An integer is small within this distance from 0.
inline constexpr std::uint64_t small_limit = std::uint64_t{1} << 49U;

/// 10 to a negative power is about `mantissa` / 2^`shift`.
struct fraction {
    std::uint64_t mantissa = 0;
    unsigned shift = 0;
    double inverse = 1;
};

inline constexpr std::array<fraction, most_decimals + 1> fractions = [] {
    std::array<fraction, most_decimals + 1> all{};
    for (std::uint64_t power = 1; fraction & one : all) {
        one = {1 / power, 0, static_cast<double>(power)};
        for (std::uint64_t rest = 1 % power; (one.mantissa >> 63U) == 0; rest = 2 * rest % power, ++one.shift)
            one.mantissa = (2 * one.mantissa) + (2 * rest / power);
        power *= 10;
    }
    return all;
}();

/// The high half of the product, to within 2.
[[nodiscard]] DURAQ_ALWAYS_INLINE inline std::uint64_t high_product(std::uint64_t left, std::uint64_t right) noexcept {
    constexpr std::uint64_t low = 0xFFFF'FFFF;
    return ((left >> 32U) * (right >> 32U)) + (((left >> 32U) * (right & low)) >> 32U) +
           (((left & low) * (right >> 32U)) >> 32U);
}

/// How an integer stands for a word.
struct meaning {
    enum class kind : std::uint8_t { itself, signed_16, signed_32, float32, float32_widened, float64 };

    kind what = kind::itself;
    unsigned decimals = 0;

    /// In integers only, so that every processor, compiler flag and rounding mode reads the same values.
    [[nodiscard]] DURAQ_ALWAYS_INLINE std::uint64_t word_of(std::uint64_t number) const noexcept {
        switch (what) {
        case kind::itself: return number;
        case kind::signed_16: return number & 0xFFFFU;
        case kind::signed_32: return number & 0xFFFF'FFFFU;
        case kind::float32: return floating(number, 23, 127, 31);
        case kind::float32_widened: return floating(number, 23, 1023, 34) << 29U;
        default: return floating(number, 52, 1023, 63);
        }
    }

    /// An integer whose word is near `word`, or else `fallback`.
    [[nodiscard]] DURAQ_ALWAYS_INLINE std::uint64_t number_of(std::uint64_t word,
                                                              std::uint64_t fallback) const noexcept {
        const auto low = static_cast<std::uint32_t>(word);
        switch (what) {
        case kind::itself: return word;
        case kind::signed_16: return static_cast<std::uint64_t>(std::int64_t{static_cast<std::int16_t>(word)});
        case kind::signed_32: return static_cast<std::uint64_t>(std::int64_t{static_cast<std::int32_t>(word)});
        // Test the exponent's bits for a value under 2^63, since a build with fast math cannot detect a NaN otherwise.
        case kind::float32:
            return ((low >> 23U) & 0xFFU) < 127 + 63 ? scaled(std::bit_cast<float>(low), fallback) : fallback;
        default: return ((word >> 52U) & 0x7FFU) < 1023 + 63 ? scaled(std::bit_cast<double>(word), fallback) : fallback;
        }
    }

    /// Whether the two quick forms below apply. They have no branch, so a loop over them becomes vector instructions.
    /// They take only small integers, and need doubles that are calculated as such, which the x87 does not do.
    [[nodiscard]] bool has_quick_forms() const noexcept { return what == kind::float64 && FLT_EVAL_METHOD == 0; }

    /// As number_of(), for a word whose integer is small.
    [[nodiscard]] DURAQ_ALWAYS_INLINE std::uint64_t quick_number_of(std::uint64_t word) const noexcept {
        // The low bits of the sum count quarters, so no rounding mode can change a whole number.
        constexpr double offset = 0x1.8p50;
        const double sum = (std::bit_cast<double>(word) * fractions[decimals].inverse) + offset;
        return ((std::bit_cast<std::uint64_t>(sum) + 2) >> 2U) - (std::bit_cast<std::uint64_t>(offset) >> 2U);
    }

    /// Equal to word_of(), for a small integer.
    [[nodiscard]] DURAQ_ALWAYS_INLINE std::uint64_t quick_word_of(std::uint64_t number) const noexcept {
        // The subtraction is exact, and finds the highest bit.
        const std::uint64_t raised = number_column::magnitude(number) | std::bit_cast<std::uint64_t>(0x1p52);
        const auto size = std::bit_cast<std::uint64_t>(std::bit_cast<double>(raised) - 0x1p52);
        const std::uint64_t word = unsigned_floating((size << 11U) | top_bit, (size >> 52U) - 1022, 52, 1023);
        return ((number & top_bit) | word) & (number == 0 ? 0 : ~std::uint64_t{0});
    }

private:
    [[nodiscard]] DURAQ_ALWAYS_INLINE std::uint64_t scaled(double value, std::uint64_t fallback) const noexcept {
        const double product = value * fractions[decimals].inverse;
        if (product <= -0x1p62 || product >= 0x1p62) return fallback;
        return static_cast<std::uint64_t>(static_cast<std::int64_t>(product + (product < 0 ? -0.5 : 0.5)));
    }

    [[nodiscard]] DURAQ_ALWAYS_INLINE std::uint64_t floating(std::uint64_t number, unsigned mantissa_bits,
                                                             unsigned bias, unsigned sign_bit) const noexcept {
        if (number == 0) return 0;
        const std::uint64_t size = number_column::magnitude(number);
        const unsigned bits = number_column::bits_in(size);
        return ((number >> 63U) << sign_bit) | unsigned_floating(size << (64 - bits), bits, mantissa_bits, bias);
    }

    /// For an integer of `bits` bits, which `aligned` has at its top.
    [[nodiscard]] DURAQ_ALWAYS_INLINE std::uint64_t
    unsigned_floating(std::uint64_t aligned, std::uint64_t bits, unsigned mantissa_bits, unsigned bias) const noexcept {
        const std::uint64_t product = high_product(aligned, fractions[decimals].mantissa);
        const std::uint64_t carry = product >> 63U;
        const std::uint64_t mantissa = ((product >> carry >> (61 - mantissa_bits)) + 1) >> 1U;
        const std::uint64_t exponent = bias + 61 + carry + bits - fractions[decimals].shift;
        return (exponent << mantissa_bits) + mantissa;
    }
};

/// Whether the integers of these doubles are all small. A NaN has none.
[[nodiscard]] inline bool are_small_doubles(numbers words, unsigned decimals) noexcept {
    const auto most = std::bit_cast<std::uint64_t>(double{small_limit} / 2 / fractions[decimals].inverse);
    std::uint64_t margins = 0;
    for (const std::uint64_t word : words) margins |= most - (word & ~top_bit);
    return !number_column::is_negative(margins);
}

[[nodiscard]] inline bool are_small(numbers integers) noexcept {
    std::uint64_t used_bits = 0;
    for (const std::uint64_t number : integers) used_bits |= number + small_limit;
    return used_bits < 2 * small_limit;
}

/// About the bits that the samples take.
[[nodiscard]] inline unsigned cost_of(meaning way, numbers words) noexcept {
    unsigned bits = 0;
    unsigned changes = 0;
    std::uint64_t changed_bits = 0;
    for (std::size_t sample = 0; sample < number_column::sample_count; ++sample) {
        const std::size_t place = number_column::sample_place(sample, words.size());
        const std::uint64_t number = way.number_of(words[place], 0);
        const std::uint64_t step = number - way.number_of(words[place / 2], 0);
        bits +=
            number_column::bits_in(zigzag(step)) + number_column::bits_in(zigzag(words[place] - way.word_of(number)));
        changes += step != 0 ? 1 : 0;
        changed_bits |= step;
    }
    return bits - (changes * static_cast<unsigned>(std::countr_zero(changed_bits)));
}

/// The meaning with enough decimals for all samples but one.
[[nodiscard]] inline meaning with_decimals(meaning::kind what, numbers words) noexcept {
    // Arithmetic leaves a reading such as 74.93588199999998.
    const std::uint64_t tolerance = what == meaning::kind::float64 ? 8 : 0;
    unsigned most = 0;
    unsigned second = 0;
    for (std::size_t sample = 0; sample < number_column::sample_count; ++sample) {
        const std::uint64_t word = words[number_column::sample_place(sample, words.size())];
        meaning way{what, second};
        while (way.decimals <= most_decimals && zigzag(word - way.word_of(way.number_of(word, 0))) > tolerance)
            ++way.decimals;
        if (way.decimals > most_decimals) continue;
        second = std::min(most, way.decimals);
        most = std::max(most, way.decimals);
    }
    return {what, second};
}

[[nodiscard]] inline meaning best_meaning(numbers words) noexcept {
    using enum meaning::kind;
    std::uint64_t used_bits = 0;
    for (const std::uint64_t word : words) used_bits |= word;
    meaning best;
    // Any other meaning is slower, so it must save at least one bit per word.
    unsigned least = cost_of(best, words);
    const auto consider = [&](meaning way) {
        const unsigned cost = cost_of(way, words) + unsigned{number_column::sample_count};
        if (cost < least) least = cost, best = way;
    };
    if (least <= number_column::sample_count) return best;
    if ((used_bits >> 32U) == 0) {
        consider({(used_bits >> 16U) == 0 ? signed_16 : signed_32});
        consider(with_decimals(float32, words));
    } else {
        consider(with_decimals(float64, words));
        if (std::countr_zero(used_bits) >= 29) consider(with_decimals(float32_widened, words));
    }
    return best;
}

/// Puts the integers in `spare`, and leaves the corrections in `words`.
inline void split(meaning way, numbers words, numbers spare) noexcept {
    if (way.has_quick_forms() && are_small_doubles(words, way.decimals)) {
        for (std::size_t place = 0; place < words.size(); ++place) {
            const std::uint64_t word = words[place];
            spare[place] = way.quick_number_of(word);
            words[place] = word - way.quick_word_of(spare[place]);
        }
    } else {
        std::uint64_t number = 0;
        for (std::size_t place = 0; place < words.size(); ++place) {
            spare[place] = number = way.number_of(words[place], number);
            words[place] -= way.word_of(number);
        }
    }
}

/// Undoes split().
inline void join(meaning way, numbers words, numbers spare) noexcept {
    if (way.has_quick_forms() && are_small(spare)) {
        for (std::size_t place = 0; place < words.size(); ++place) words[place] += way.quick_word_of(spare[place]);
    } else {
        for (std::size_t place = 0; place < words.size(); ++place) words[place] += way.word_of(spare[place]);
    }
}

/// Overwrites `words` and `spare`, which must have the same length.
DURAQ_NOINLINE inline void pack(numbers words, numbers spare, std::string& out) {
    meaning way;
    with_newer_instructions([&] {
        way = best_meaning(words);
        if (way.what != meaning::kind::itself) split(way, words, spare);
    });
    put_varint(out, static_cast<std::uint64_t>(way.what));
    if (way.what == meaning::kind::itself) return number_column::pack(words, out);
    put_varint(out, way.decimals);
    number_column::pack(spare, out);
    number_column::pack(words, out);
}

DURAQ_NOINLINE inline void unpack(byte_reader& in, numbers words, numbers spare) {
    const meaning::kind what = in.choice(meaning::kind::float64);
    if (what == meaning::kind::itself) return number_column::unpack(in, words);
    const meaning way{what, in.varint(most_decimals)};
    number_column::unpack(in, spare);
    number_column::unpack(in, words);
    with_newer_instructions([&] { join(way, words, spare); });
}

} // namespace duraq::detail::word_column
