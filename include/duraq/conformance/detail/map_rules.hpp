#pragma once

#include <duraq/conformance/detail/dice.hpp>
#include <duraq/conformance/detail/modelled_storage.hpp>
#include <duraq/core/limits.hpp>

#include <array>
#include <cstddef>
#include <future>
#include <string>
#include <string_view>

// What every storage does: it is an ordered map of bytes. Each check relies only on those above it.
namespace duraq::conformance::detail {

inline constexpr std::size_t max_key_bytes = 64;

[[nodiscard]] inline std::string numbered_key(std::size_t number) {
    return fmt::format("k{:05}", number);
}

[[nodiscard]] inline batch numbered_puts(std::size_t count, std::string_view value) {
    batch steps;
    for (std::size_t number = 0; number < count; ++number)
        steps.push_back(put(numbered_key(number), fmt::format("{}{}", value, number)));
    return steps;
}

inline void check_starts_empty(modelled_storage& subject) {
    subject.expect_contents();
    subject.expect_get("a");
    subject.apply({put("a", "at the first place")});
    subject.move_on();
    subject.expect_contents();
    subject.expect_get("a");
}

inline void check_get(modelled_storage& subject) {
    for (const step& one : {put("b", "first"), put("bb", "other"), put("b", "a longer one"), put("b", "short")}) {
        subject.apply({one});
        for (const std::string_view key : {"a", "b", "B", "b ", "ba", "bb", "bbb", "c"}) subject.expect_get(key);
    }
}

inline void check_any_bytes(modelled_storage& subject) {
    std::string every_byte;
    for (int byte = 0; byte <= 0xFF; ++byte) every_byte += static_cast<char>(byte);
    const std::string stem(max_key_bytes - 1, 'k');
    const std::string zero(1, '\0');
    batch steps;
    for (const std::string& key :
         {std::string{first_key}, std::string{"\xfe"}, std::string{"k"}, "k" + zero, "k" + zero + "a", "k" + zero + "b",
          std::string{"k\xff\x80"}, std::string{"k'\"%_*?[\\\r\n"}, stem + "a", stem + "b"}) {
        steps.push_back(put(key, every_byte + key));
    }
    for (const step& one : steps) subject.apply({one});
    for (const step& one : steps) subject.expect_get(one.key);
}

inline void check_empty_value(modelled_storage& subject) {
    subject.expect_effect({put("a", "")});
    subject.expect_effect({put("a", "something")});
    subject.expect_effect({put("a", "")});
}

inline void check_large_values(modelled_storage& subject) {
    // The largest value and its diagnostics share a block with smaller ones.
    constexpr std::size_t largest = max_value_bytes + (std::size_t{2} << 20U);
    dice random;
    for (const std::size_t size : std::array<std::size_t, 7>{255, 256, 4097, 65'535, 65'536, largest, 1})
        subject.expect_effect({put("a", random.bytes(size))});
}

inline void check_order(modelled_storage& subject) {
    for (const std::string_view key : {"b", "9", "ab", "10", "B", "a", "a ", "aa"}) subject.apply({put(key, key)});
    subject.expect_contents();
    batch steps;
    for (int count = 0; count <= 0xFF; ++count) {
        // An odd factor reaches every byte, out of order.
        const char byte = static_cast<char>(count * 77);
        steps.push_back(put(std::string{'a', byte}, "second byte"));
        steps.push_back(put(std::string{'a', '\0', byte}, "third byte"));
        if (byte != '\0' && byte != '\xff') steps.push_back(put(std::string{byte}, "first byte"));
    }
    subject.apply(steps);
    subject.expect_contents();
}

/// Keys that are each other's neighbours and prefixes.
[[nodiscard]] inline batch close_keys() {
    using namespace std::string_view_literals;
    batch steps;
    for (const auto key : {first_key, "b"sv, "b\0"sv, "b\0\0"sv, "b\xff"sv, "c"sv, "d"sv, "\x80"sv, "\xfe\xff"sv})
        steps.push_back(put(key, key));
    return steps;
}

/// Bounds that lie at and between the keys of close_keys().
inline constexpr std::array<std::string_view, 8> close_bounds{first_key, "a", "b",    std::string_view{"b\0", 2},
                                                              "bb",      "c", "\x80", past_all_keys};

inline void check_scan_bounds(modelled_storage& subject) {
    subject.apply(close_keys());
    for (const std::string_view from : close_bounds) {
        for (const std::string_view to : close_bounds) {
            if (from != past_all_keys) subject.expect_scan(from, to);
        }
    }
}

inline void check_long_scan(modelled_storage& subject) {
    const batch steps = numbered_puts(5000, "value ");
    constexpr std::ptrdiff_t at_once = 250;
    for (auto next = steps.begin(); next != steps.end(); next += at_once) subject.apply({next, next + at_once});
    subject.expect_contents();
    // A storage that scans in pages is likely to end a page at these counts.
    for (const std::size_t count : {64U, 100U, 256U, 1000U, 1024U, 1025U})
        subject.expect_scan(numbered_key(7), numbered_key(7 + count));
}

inline void check_early_stop(modelled_storage& subject) {
    subject.apply(numbered_puts(300, "value "));
    for (const std::size_t count : {1U, 2U, 16U, 64U, 100U, 256U, 299U, 300U}) {
        subject.expect_scan(first_key, past_all_keys, count);
        subject.apply({put(numbered_key(count - 1), "after a stop")});
    }
    subject.expect_contents();
}

inline void check_throwing_visitor(modelled_storage& subject) {
    struct thrown {};
    subject.apply(numbered_puts(300, "value "));
    for (const std::size_t fatal_visit : {1U, 2U, 300U}) {
        std::size_t visits = 0;
        try {
            subject.storage().scan(first_key, past_all_keys, [&](std::string_view, std::string_view) {
                if (++visits == fatal_visit) throw thrown{};
                return true;
            });
            throw violation{"scan() returned, though its visitor threw"};
        } catch (const thrown&) {
            expect(visits == fatal_visit, "scan() went on after its visitor threw");
        }
        subject.expect_effect({put(numbered_key(fatal_visit - 1), "after an exception")});
    }
}

inline void check_erase_bounds(modelled_storage& subject) {
    for (const std::string_view from : close_bounds) {
        for (const std::string_view to : close_bounds) {
            if (from == past_all_keys) continue;
            subject.apply(close_keys());
            try {
                subject.expect_effect({erase(from, to)});
            } catch (violation& found) {
                found.evidence =
                    fmt::format("after an erase from {} to {}, {}", shown(from), shown(to), found.evidence);
                throw;
            }
        }
    }
}

inline void check_step_order(modelled_storage& subject) {
    subject.expect_effect({put("a", "first"), put("a", "second")});
    subject.expect_effect({put("b", "erased at once"), erase("b", "c")});
    subject.expect_effect({erase("a", "c"), put("a", "put after the erase")});
    subject.expect_effect(
        {put("c", "1"), put("d", "2"), erase("a", "d"), put("b", "3"), erase("d", "e"), put("d", "4")});
    subject.expect_effect({});
}

inline void check_repeated_batch(modelled_storage& subject) {
    subject.apply({put("a", "old"), put("c", "old")});
    const batch steps{put("a", "new"), put("b", "new"), erase("c", "e"), put("d", "new")};
    subject.expect_effect(steps);
    subject.expect_effect(steps);
    // A storage may skip a batch as a repeat only if it equals the batch just before.
    subject.expect_effect({erase("a", "b")});
    subject.expect_effect(steps);
}

inline void check_large_batch(modelled_storage& subject) {
    constexpr std::size_t count = 10'000;
    subject.apply(numbered_puts(count, dice{}.bytes(500)));
    subject.expect_contents();
    batch every_other;
    for (std::size_t number = 0; number < count / 10; number += 2)
        every_other.push_back(erase(numbered_key(number), numbered_key(number + 1)));
    every_other.push_back(erase(numbered_key(count / 10), numbered_key(count - 1)));
    subject.apply(every_other);
    subject.expect_contents();
}

inline void check_any_thread(modelled_storage& subject) {
    for (const std::string_view key : {"a", "b"}) {
        std::async(std::launch::async, [&] { subject.expect_effect({put(key, "from another thread")}); }).get();
        subject.expect_effect({put(key, "from the first thread")});
    }
}

inline void check_reopening(modelled_storage& subject) {
    for (const batch& steps : {batch{}, close_keys(), batch{put("b", ""), erase("c", "\x81")},
                               batch{put("c", dice{}.bytes(100'000))}, batch{erase(first_key, past_all_keys)}}) {
        subject.apply(steps);
        subject.place.reopen();
        subject.expect_contents();
    }
}

inline void check_random_calls(modelled_storage& subject) {
    dice random;
    const auto any_key = [&] {
        constexpr std::string_view letters{"\x01\x7f\x80\xfe\xff\0", 6};
        std::string key{letters[random.below(4)]};
        for (std::size_t more = random.below(4); more != 0; --more) key += letters[random.below(letters.size())];
        if (random.one_in(20)) key.resize(max_key_bytes, key.back());
        return key;
    };
    for (int round = 1; round <= 120; ++round) {
        batch steps;
        for (std::size_t count = 1 + random.below(12); count != 0; --count) {
            const std::string key = any_key();
            const std::size_t size = random.below(random.one_in(10) ? 10'000 : 40);
            steps.push_back(random.one_in(12) ? erase(key, any_key()) : put(key, random.bytes(size)));
        }
        subject.apply(steps);
        if (round % 40 == 0) subject.place.reopen();
        subject.expect_contents();
        subject.expect_get(any_key());
        const std::string from = any_key();
        const std::string to = any_key();
        subject.expect_scan(from, to, 1 + random.below(20));
    }
}

} // namespace duraq::conformance::detail
