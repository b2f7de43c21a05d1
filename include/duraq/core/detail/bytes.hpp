#pragma once

#include <duraq/core/detail/assert.hpp>
#include <duraq/core/detail/text.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>

// Fixed-order integers and varints: the alphabet of everything stored.
namespace duraq::detail {

inline constexpr std::size_t max_varint_bytes = 10;

template <std::unsigned_integral Word>
[[nodiscard]] constexpr Word reverse_bytes(Word word) noexcept {
    return static_cast<Word>(byte_swap(word) >> (64U - (8U * sizeof word)));
}

template <std::unsigned_integral Word>
void store_little(char* target, Word word) noexcept {
    if constexpr (std::endian::native == std::endian::big) word = reverse_bytes(word);
    std::memcpy(target, &word, sizeof word);
}

template <std::unsigned_integral Word>
[[nodiscard]] Word load_little(const char* source) noexcept {
    Word word{};
    std::memcpy(&word, source, sizeof word);
    if constexpr (std::endian::native == std::endian::big) word = reverse_bytes(word);
    return word;
}

/// Returns the end of the copy. For the few bytes of a number, calling memcpy would cost more than the copying.
DURAQ_ALWAYS_INLINE inline char* copy_bytes(char* target, std::string_view bytes) noexcept {
    const std::size_t size = bytes.size();
    if (size < 8 || size > 16) return target + bytes.copy(target, size);
    std::memcpy(target, bytes.data(), 8);
    std::memcpy(target + size - 8, bytes.data() + size - 8, 8);
    return target + size;
}

[[nodiscard]] constexpr std::size_t varint_bytes(std::uint64_t number) noexcept {
    return static_cast<std::size_t>(70 - std::countl_zero(number | 1U)) / 7;
}

/// Returns the end of what it wrote.
inline char* store_varint(char* target, std::uint64_t number) noexcept {
    for (; number >= 0x80; number >>= 7U) *target++ = static_cast<char>(number | 0x80U);
    *target++ = static_cast<char>(number);
    return target;
}

/// Maps a wrapped difference near zero, of either sign, to a small number.
[[nodiscard]] constexpr std::uint64_t zigzag(std::uint64_t difference) noexcept {
    return (difference << 1U) ^ (0 - (difference >> 63U));
}

[[nodiscard]] constexpr std::uint64_t unzigzag(std::uint64_t number) noexcept {
    return (number >> 1U) ^ (0 - (number & 1U));
}

template <std::unsigned_integral Word>
void put_little(std::string& out, Word word) {
    std::array<char, sizeof word> bytes{};
    store_little(bytes.data(), word);
    out.append(bytes.data(), bytes.size());
}

/// For keys, which sort as bytes.
template <std::unsigned_integral Word>
void put_big(std::string& out, Word word) {
    put_little(out, reverse_bytes(word));
}

inline void put_varint(std::string& out, std::uint64_t number) {
    std::array<char, max_varint_bytes> bytes{};
    out.append(bytes.data(), static_cast<std::size_t>(store_varint(bytes.data(), number) - bytes.data()));
}

inline void put_sized(std::string& out, std::string_view bytes) {
    put_varint(out, bytes.size());
    out.append(bytes);
}

inline constexpr std::string_view malformed_prefix = "malformed data: ";

/// A decoder does not know which store or record it reads, so its caller adds that to the message.
[[noreturn]] DURAQ_COLD inline void malformed(const char* what) {
    fail(errc::damaged, "{}{}", malformed_prefix, what);
}

[[nodiscard]] inline bool is_malformed(const error& failure) noexcept {
    return std::string_view{failure.what()}.starts_with(malformed_prefix);
}

/// Reads untrusted bytes. Every overrun throws errc::damaged.
class byte_reader {
public:
    explicit byte_reader(std::string_view bytes) noexcept : next_{bytes.data()}, end_{bytes.data() + bytes.size()} {}

    [[nodiscard]] bool empty() const noexcept { return next_ == end_; }
    [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(end_ - next_); }

    DURAQ_ALWAYS_INLINE std::string_view take(std::uint64_t count) {
        if (count > size()) malformed("a length runs past the end");
        const std::string_view taken{next_, static_cast<std::size_t>(count)};
        next_ += count;
        return taken;
    }

    std::string_view rest() { return take(size()); }
    DURAQ_ALWAYS_INLINE std::string_view sized() { return take(varint()); }

    template <std::unsigned_integral Word>
    DURAQ_ALWAYS_INLINE Word little() {
        return load_little<Word>(take(sizeof(Word)).data());
    }

    template <std::unsigned_integral Word>
    Word big() {
        return reverse_bytes(little<Word>());
    }

    template <std::unsigned_integral Word = std::uint64_t>
    DURAQ_ALWAYS_INLINE Word varint(Word limit = std::numeric_limits<Word>::max()) {
        std::uint64_t number = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint64_t byte = little<std::uint8_t>();
            number |= (byte & 0x7FU) << shift;
            if (byte >= 0x80) continue;
            if (number > limit) break;
            return static_cast<Word>(number);
        }
        malformed("a number is out of range");
    }

    bool flag() { return varint<std::uint8_t>(1) != 0; }

    /// An enumerator from 0 to `last`.
    template <class Enum>
    Enum choice(Enum last) {
        return static_cast<Enum>(varint(static_cast<std::uint8_t>(last)));
    }

    void expect_end() const {
        if (!empty()) malformed("bytes are left over");
    }

private:
    const char* next_;
    const char* end_;
};

} // namespace duraq::detail
