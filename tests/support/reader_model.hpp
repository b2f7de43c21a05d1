#pragma once

#include "testing.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <vector>

// The rules for named readers once more. Here each reader has a list of its own, and nothing is shared.
namespace testing {

/// What one reader has yet to see. Nothing stands for a gap, and no two gaps are neighbours.
class reader_model {
public:
    explicit reader_model(bool holds_events) : holds_events_{holds_events} {}

    std::string name;
    std::uint64_t missed = 0;

    [[nodiscard]] std::size_t size() const {
        return ahead_.size() - static_cast<std::size_t>(std::count(ahead_.begin(), ahead_.end(), std::nullopt));
    }

    void add(const std::string& value) { ahead_.emplace_back(value); }

    void mark_gap() {
        if (ahead_.empty() || ahead_.back()) ahead_.emplace_back();
    }

    void clear() { ahead_.clear(); }

    /// Forgets all but the newest `count` values. A gap after the last of those forgotten stays.
    void keep_newest(std::size_t count) {
        if (count < size()) ahead_.erase(ahead_.begin(), from_end(count) + 1);
    }

    void lose_all_but(std::size_t count) {
        if (count >= size()) return;
        missed += size() - count;
        keep_newest(count);
        if (ahead_.empty() || ahead_.front()) ahead_.emplace_front();
    }

    void replace_newest(const std::string& value, bool is_loss) {
        if (size() == 0) return add(value);
        missed += is_loss ? 1 : 0;
        if (holds_events_) {
            *from_end(0) = value;
            if (is_loss) mark_gap();
            return;
        }
        const bool has_gap = is_loss || !ahead_.back();
        ahead_.erase(from_end(0), ahead_.end());
        if (has_gap) mark_gap();
        add(value);
    }

    /// Loses the `count` values before the newest, as far as the reader has not passed them.
    void lose_before_newest(std::size_t count) {
        if (size() < 2) return;
        // The gap before a reader's next value goes if the value before that gap is lost too.
        if (size() <= count && !ahead_.front()) ahead_.pop_front();
        count = std::min(count, size() - 1);
        missed += count;
        const std::deque<std::optional<std::string>> rest(from_end(1) + 1, ahead_.end());
        ahead_.erase(from_end(count), ahead_.end());
        if (!holds_events_) mark_gap();
        for (const auto& element : rest) element ? add(*element) : mark_gap();
        if (holds_events_) mark_gap();
    }

    /// Takes what a pop would return, in the form of notation().
    std::string pop(duraq::read_limit limit) {
        std::string text;
        bool has_value = false;
        for (; limit.values != 0 && !ahead_.empty() && (!has_value || limit.bytes != 0); --limit.values) {
            const bool is_flagged = !holds_events_ && !ahead_.front();
            if (is_flagged && ahead_.size() == 1) break;
            const std::optional<std::string> next = ahead_[is_flagged ? 1 : 0];
            const std::size_t bytes = next ? std::max<std::size_t>(next->size(), 8) : 0;
            if (has_value && bytes > limit.bytes) break;
            limit.bytes -= std::min(bytes, limit.bytes);
            has_value = has_value || next;
            text += text.empty() ? "" : " ";
            text += !next ? "OVF" : (holds_events_ ? "e" : "") + *next + (is_flagged ? "*" : "");
            ahead_.erase(ahead_.begin(), ahead_.begin() + (is_flagged ? 2 : 1));
        }
        return text;
    }

    [[nodiscard]] std::string peek(duraq::read_limit limit) const { return reader_model{*this}.pop(limit); }

private:
    /// The value that has `count` others after it.
    std::deque<std::optional<std::string>>::iterator from_end(std::size_t count) {
        const auto is_it = [&](const auto& element) { return element && count-- == 0; };
        return std::find_if(ahead_.rbegin(), ahead_.rend(), is_it).base() - 1;
    }

    bool holds_events_;
    std::deque<std::optional<std::string>> ahead_;
};

/// A queue that always has a named reader. A data queue must have room for two values, so that it marks its gaps.
class shared_queue_model {
public:
    explicit shared_queue_model(bool holds_events) : newcomer_{holds_events} {}

    duraq::queue_options options;
    std::vector<reader_model> readers;

    [[nodiscard]] std::size_t size() const { return newcomer_.size(); }

    void add_reader(const std::string& name) {
        readers.push_back(newcomer_);
        readers.back().name = name;
        readers.back().missed = 0;
    }

    /// Comes after a reader has moved or gone.
    void drop_passed() {
        std::size_t wanted = 0;
        for (const reader_model& reader : readers) wanted = std::max(wanted, reader.size());
        newcomer_.keep_newest(wanted);
    }

    void push(const std::string& value) {
        if (size() == options.capacity && options.discard == duraq::discard::newest)
            return for_all([&](reader_model& one) { one.replace_newest(value, true); });
        for_all([&](reader_model& one) { one.add(value); });
        resize(options);
    }

    void overwrite_newest(const std::string& value) {
        if (size() == 0) return push(value);
        for_all([&](reader_model& one) { one.replace_newest(value, false); });
    }

    void resize(const duraq::queue_options& changed) {
        options = changed;
        if (size() <= options.capacity) return;
        const std::size_t excess = size() - options.capacity;
        if (options.discard == duraq::discard::oldest) return skip(excess);
        for_all([&](reader_model& one) { one.lose_before_newest(excess); });
    }

    void skip(std::size_t count) {
        for_all([left = size() - std::min(count, size())](reader_model& one) { one.lose_all_but(left); });
    }

    void clear() { for_all(std::mem_fn(&reader_model::clear)); }
    void mark_gap() { for_all(std::mem_fn(&reader_model::mark_gap)); }

    [[nodiscard]] std::vector<duraq::reader_info> infos() const {
        std::vector<duraq::reader_info> all;
        all.reserve(readers.size());
        for (const reader_model& one : readers)
            all.push_back({one.name, static_cast<std::uint32_t>(one.size()), one.missed});
        return all;
    }

private:
    void for_all(const std::function<void(reader_model&)>& action) {
        action(newcomer_);
        for (reader_model& reader : readers) action(reader);
    }

    /// What a new reader would see.
    reader_model newcomer_;
};

} // namespace testing
