#pragma once

#include "../../examples/support/temporary_directory.hpp"

#include <duraq/detail/stored/side_files.hpp>
#include <duraq/duraq.hpp>

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace testing {

namespace fs = std::filesystem;

struct scratch : examples::temporary_directory {
    [[nodiscard]] const std::string& root() const { return path(); }
};

inline std::string read_file(const fs::path& path) {
    std::ostringstream bytes;
    bytes << std::ifstream{path, std::ios::binary}.rdbuf();
    return bytes.str();
}

inline void write_file(const fs::path& path, std::string_view bytes) {
    std::ofstream{path, std::ios::binary} << bytes;
}

/// Into a directory that exists, which MinGW's fs::copy refuses.
inline void copy_files(const fs::path& from, const fs::path& to) {
    for (const auto& file : fs::directory_iterator{from}) fs::copy_file(file, to / file.path().filename());
}

/// A copy of a running or killed store that opens as the store itself would after a kill, and not as a backup.
inline void copy_as_killed(const fs::path& from, const fs::path& to) {
    fs::create_directory(to);
    copy_files(from, to);
    duraq::detail::side_files::vouch_for_copies(to.string(), from.string());
}

/// Waits for another thread or process. False after about two minutes, which only ends a test that hangs.
[[nodiscard]] inline bool eventually(const std::function<bool()>& holds) {
    for (int naps = 0; !holds(); ++naps) {
        if (naps == 120'000) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return true;
}

/// Every file's name and bytes. LMDB rewrites its lock file, which holds no data, at each open.
inline std::map<std::string, std::string> files_in(const fs::path& directory) {
    std::map<std::string, std::string> files;
    for (const auto& file : fs::directory_iterator{directory}) {
        files[file.path().filename().string()] = file.path().filename() == "lock.mdb" ? "" : read_file(file);
    }
    return files;
}

/// Checks that `action` throws a duraq::error with this code, whose text holds each of `phrases`.
inline void check_error(duraq::errc code, std::initializer_list<std::string_view> phrases,
                        const std::function<void()>& action) {
    try {
        action();
        FAIL_CHECK("expected " << to_string(code));
    } catch (const duraq::error& failure) {
        const std::string text = failure.what();
        CAPTURE(text);
        CHECK(to_string(failure.code()) == to_string(code));
        for (const std::string_view phrase : phrases) CHECK_MESSAGE(text.find(phrase) != std::string::npos, phrase);
    }
}

/// The value of the first series that starts with `series`, or -1.
inline double metric(const std::string& text, std::string_view series) {
    const std::size_t start = text.find(fmt::format("\nduraq_{}", series));
    if (start == std::string::npos) return -1;
    return std::stod(text.substr(text.rfind(' ', text.find('\n', start + 1))));
}

/// Collects a store's log.
class log_capture {
public:
    [[nodiscard]] duraq::log_sink sink() {
        return [this](duraq::log_level level, std::string_view line) {
            const std::lock_guard guard{mutex_};
            text_ += fmt::format("{}: {}\n", level, line);
        };
    }

    [[nodiscard]] std::string text() const {
        const std::lock_guard guard{mutex_};
        return text_;
    }

    [[nodiscard]] bool has(std::string_view phrase) const { return text().find(phrase) != std::string::npos; }

private:
    mutable std::mutex mutex_;
    std::string text_;
};

/// The same numbers from a seed with every standard library.
class dice {
public:
    explicit dice(std::uint64_t seed) : engine_{seed} {}

    std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(engine_() % bound); }
    bool one_in(std::size_t bound) { return below(bound) == 0; }
    std::uint64_t word() { return engine_(); }

private:
    std::mt19937_64 engine_;
};

/// Values in the notation of the specification's tables: "3* 4 5", or "OVF e3 e4".
template <class T>
std::string notation(const duraq::data_value<T>& sample) {
    return fmt::format("{}{}", sample.value, sample.overflow() ? "*" : "");
}

template <class E>
std::string notation(const duraq::queued_event<E>& event) {
    return event.overflow ? "OVF" : fmt::format("e{}", event.value);
}

template <class Value>
std::string notation(const std::vector<Value>& values) {
    std::string text;
    for (const Value& value : values) text += (text.empty() ? "" : " ") + notation(value);
    return text;
}

template <class Value>
std::string notation(const std::optional<Value>& value) {
    return value ? notation(*value) : "nothing";
}

template <class Queue>
std::string contents(Queue& queue) {
    return notation(queue.read(duraq::max_capacity));
}

template <class Queue>
void push_range(Queue& queue, int first, int last) {
    for (int number = first; number <= last; ++number) {
        if constexpr (std::same_as<typename Queue::input_type, int>) {
            queue.push(number);
        } else {
            queue.push({.value = static_cast<decltype(Queue::input_type::value)>(number)});
        }
    }
}

} // namespace testing
