#pragma once

#include <duraq/conformance/detail/dice.hpp>
#include <duraq/conformance/detail/modelled_storage.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <future>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>

// What a storage promises by having an optional member.
namespace duraq::conformance::detail {

inline void check_directory(modelled_storage& subject) {
    const std::string directory = subject.storage().traits().directory;
    if (directory.empty()) return;
    expect(std::filesystem::is_directory(directory), "'{}' is no directory", directory);
    subject.place.reopen();
    expect(subject.storage().traits().directory == directory, "it was '{}', and is '{}' after reopening", directory,
           subject.storage().traits().directory);
    subject.move_on();
    expect(subject.storage().traits().directory != directory, "two places share '{}'", directory);
}

inline void check_reserve(modelled_storage& subject) {
    const any_storage& storage = subject.storage();
    if (!storage.traits().measures_space) return;
    constexpr std::size_t count = 512;
    constexpr std::size_t value_bytes = 4000;
    constexpr std::uint64_t bytes = count * value_bytes;
    const storage_space before = storage.reserve(bytes);
    expect(before.reserved_bytes != 0, "reserve({}) set nothing aside", bytes);
    const std::uint64_t owned = before.used_bytes + before.reserved_bytes;
    expect(owned >= before.used_bytes && owned + before.free_bytes >= owned, "the sum of its figures overflows");

    dice random;
    batch steps;
    for (std::size_t number = 0; number < count; ++number)
        steps.push_back(put(std::to_string(number), random.bytes(value_bytes)));
    subject.apply(steps);
    const std::uint64_t filled = storage.reserve(0).used_bytes;
    expect(filled >= before.used_bytes + (bytes / 2), "{} bytes of values took used_bytes from {} to {}", bytes,
           before.used_bytes, filled);
    subject.expect_contents();

    subject.apply({erase(first_key, past_all_keys)});
    const std::uint64_t drained = storage.reserve(0).used_bytes;
    expect(drained + (bytes / 2) <= filled, "erasing {} bytes of values took used_bytes from {} to {}", bytes, filled,
           drained);
}

inline void check_confirmations(modelled_storage& subject) {
    const any_storage& storage = subject.storage();
    const auto later = storage.confirmations();
    if (!later) return;
    expect(later == storage.confirmations(), "a second call gave another object");
    duraq::detail::opening_steps::end(*later);
    subject.apply({put("key", "value")});
    const auto confirmed = std::make_shared<std::promise<void>>();
    later->when_confirmed([confirmed] { confirmed->set_value(); });
    later->await_confirmation();
    expect(confirmed->get_future().wait_for(std::chrono::seconds{5}) == std::future_status::ready,
           "await_confirmation() returned, and when_confirmed() did not call back");
}

/// Each batch erases all keys and puts them back with the next letter. A scan may span several batches, but no read may
/// miss a key, or see an earlier letter than the read before it.
inline void check_overlapping_reads(modelled_storage& subject) {
    const any_storage& storage = subject.storage();
    if (!storage.traits().concurrent_reads) return;
    constexpr std::string_view keys = "12345678";
    constexpr std::size_t value_bytes = 3000;
    const auto write = [&](char letter) {
        batch steps{erase(first_key, past_all_keys)};
        for (const char key : keys) steps.push_back(put(std::string{key}, std::string(value_bytes, letter)));
        subject.apply(steps);
    };
    const auto read = [&](char& latest) {
        std::string found;
        const auto note = [&](std::string_view key, std::string_view value) {
            if (value.empty() || value[0] < latest || value != std::string(value_bytes, value[0])) return false;
            latest = value[0];
            found += key;
            return true;
        };
        storage.scan(first_key, past_all_keys, note);
        for (const std::string_view key : {"1", "8"}) note(key, storage.get(key).value_or(""));
        if (found != "1234567818") throw violation{"a read that overlapped apply() saw part of it", atomicity_rule};
        std::ignore = storage.reserve(0);
    };

    write('A');
    std::atomic<bool> done = false;
    std::atomic<int> started = 0;
    const auto keep_reading = [&] {
        ++started;
        char latest = 'A';
        do {
            read(latest);
            std::this_thread::yield();
        } while (!done);
    };
    std::future<void> first;
    std::future<void> second;
    try {
        first = std::async(std::launch::async, keep_reading);
        second = std::async(std::launch::async, keep_reading);
        while (started != 2) std::this_thread::yield();
        for (char letter = 'B'; letter <= 'Z'; ++letter) write(letter);
    } catch (...) {
        done = true;
        throw;
    }
    done = true;
    first.get();
    second.get();
}

} // namespace duraq::conformance::detail
