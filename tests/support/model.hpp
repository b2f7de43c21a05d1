#pragma once

#include "testing.hpp"

#include <algorithm>
#include <deque>

// The queue rules once more, written plainly over what a reader would see.
namespace testing {

struct data_model {
    using input = duraq::data_value<double>;

    duraq::queue_options options;
    duraq::queue_counters counters;
    std::deque<input> values;
    std::optional<input> last_pushed;
    bool flag_next = false;
    duraq::ticks window_start = 0;

    [[nodiscard]] std::size_t size() const { return values.size(); }

    void push(input value) {
        const duraq::ticks elapsed = value.server_time - window_start;
        const bool too_soon = elapsed >= 0 && elapsed < options.sampling_interval_ticks;
        if (!values.empty() &&
            (too_soon || (values.back().status & 0xFFFF0000U) == duraq::status::bad_waiting_for_initial_data)) {
            return overwrite_newest(value);
        }
        window_start = value.server_time;
        append(std::move(value), false);
        shrink();
    }

    void overwrite_newest(input value) {
        if (values.empty()) return push(value);
        const bool flagged = values.back().overflow();
        values.pop_back();
        append(std::move(value), flagged);
        ++counters.overwritten;
    }

    void resize(const duraq::queue_options& changed) {
        options = changed;
        if (size() > options.capacity && options.capacity > 1 && options.discard == duraq::discard::newest)
            window_start = values.back().server_time;
        shrink();
    }

    void skip(std::size_t count) {
        count = std::min(count, size());
        if (count == 0) return;
        drop(0, count);
        if (values.empty()) {
            mark_gap();
        } else {
            set_flag(values.front(), true);
        }
    }

    void clear() {
        values.clear();
        last_pushed.reset();
        flag_next = false;
    }

    void mark_gap() { flag_next = flag_next || options.capacity > 1; }

private:
    void set_flag(input& value, bool flagged) const {
        value.status &= ~duraq::status::overflow;
        if (flagged && options.capacity > 1) value.status |= duraq::status::overflow;
    }

    void append(input value, bool flagged) {
        if (!options.keep_diagnostics) value.diagnostics.clear();
        last_pushed = value;
        set_flag(value, std::exchange(flag_next, false) || flagged);
        values.push_back(std::move(value));
    }

    void drop(std::size_t from, std::size_t count) {
        values.erase(values.begin() + static_cast<long>(from), values.begin() + static_cast<long>(from + count));
        counters.dropped += count;
    }

    void shrink() {
        if (size() <= options.capacity) return;
        const std::size_t gap = options.discard == duraq::discard::oldest ? 0 : options.capacity - 1;
        drop(gap, size() - options.capacity);
        set_flag(values[gap], true);
    }
};

struct event_model {
    using input = std::string;

    duraq::queue_options options;
    duraq::queue_counters counters;
    /// Nothing stands for an overflow event.
    std::deque<std::optional<std::string>> values;

    [[nodiscard]] std::size_t size() const {
        return values.size() - static_cast<std::size_t>(std::count(values.begin(), values.end(), std::nullopt));
    }

    void push(const input& event) {
        if (size() == options.capacity && options.discard == duraq::discard::newest) {
            *nth(size() - 1) = event;
            ++counters.dropped;
            return mark_gap();
        }
        values.emplace_back(event);
        skip(size() - std::min<std::size_t>(size(), options.capacity));
    }

    void overwrite_newest(const input& event) {
        if (size() == 0) return push(event);
        *nth(size() - 1) = event;
        ++counters.overwritten;
    }

    void resize(const duraq::queue_options& changed) {
        options = changed;
        if (size() <= options.capacity) return;
        if (options.discard == duraq::discard::oldest) return skip(size() - options.capacity);
        counters.dropped += size() - options.capacity;
        const auto after = values.erase(nth(options.capacity - 1), nth(size() - 2) + 1);
        if (!*after && after != values.begin() && !after[-1]) values.erase(after);
        mark_gap();
    }

    void skip(std::size_t count) {
        count = std::min(count, size());
        if (count == 0) return;
        counters.dropped += count;
        values.erase(values.begin(), nth(count - 1) + 1);
        if (values.empty() || values.front()) values.emplace_front();
    }

    void clear() { values.clear(); }

    void mark_gap() {
        if (values.empty() || values.back()) values.emplace_back();
    }

private:
    std::deque<std::optional<std::string>>::iterator nth(std::size_t number) {
        return std::find_if(values.begin(), values.end(), [&](const auto& value) { return value && number-- == 0; });
    }
};

inline bool same(const duraq::data_value<double>& real, const duraq::data_value<double>& expected) {
    return real == expected;
}

inline bool same(const duraq::queued_event<std::string>& real, const std::optional<std::string>& expected) {
    return expected ? !real.overflow && real.value == *expected : real.overflow;
}

} // namespace testing
