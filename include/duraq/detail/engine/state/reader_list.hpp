#pragma once

#include <duraq/detail/bytes.hpp>
#include <duraq/detail/engine/state/read_receipt.hpp>
#include <duraq/detail/format/gaps.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail {

struct reader_state {
    std::string name;
    /// A push moves no reader. So a position before the queue's head means that the reader has missed values.
    read_position at;
    /// Without those between `at` and the head.
    std::uint64_t missed = 0;
    /// It is not stored.
    read_receipt receipt{};
};

/// The named readers of one queue. The journal names a reader by its slot, which is its place in this list.
class reader_list {
public:
    [[nodiscard]] bool empty() const noexcept { return readers_.empty(); }
    [[nodiscard]] std::size_t size() const noexcept { return readers_.size(); }
    [[nodiscard]] auto begin() const noexcept { return readers_.begin(); }
    [[nodiscard]] auto end() const noexcept { return readers_.end(); }
    [[nodiscard]] reader_state& operator[](std::size_t slot) noexcept { return readers_[slot]; }

    /// size() if there is no such reader.
    [[nodiscard]] std::size_t slot_of(std::string_view name) const noexcept {
        return static_cast<std::size_t>(std::ranges::find(readers_, name, &reader_state::name) - readers_.begin());
    }

    void add(reader_state reader) { readers_.push_back(std::move(reader)); }
    void erase(std::size_t slot) noexcept { readers_.erase(readers_.begin() + static_cast<std::ptrdiff_t>(slot)); }

    /// How many values from `head` on all readers have passed. Without readers, none.
    [[nodiscard]] std::uint64_t passed_from(std::uint64_t head) const noexcept {
        std::uint64_t slowest = empty() ? head : no_index;
        for (const reader_state& reader : readers_) slowest = std::min(slowest, reader.at.index);
        return slowest - std::min(slowest, head);
    }

    void move_all_to(std::uint64_t index) noexcept {
        for (reader_state& reader : readers_) reader.at = {index};
    }

    /// A reader at `end` that has been told of an earlier gap there is told again.
    void note_gap_at(std::uint64_t end) noexcept {
        for (reader_state& reader : readers_) {
            if (reader.at == read_position{end, front_gap::absent}) reader.at.front = front_gap::as_stored;
        }
    }

    /// The values from `index` up to `end` are being replaced. A reader that had them all has missed nothing by that.
    void step_back(std::uint64_t index, std::uint64_t end, bool gap_at_end) noexcept {
        for (reader_state& reader : readers_) {
            reader.receipt.note_rewrite_from(index);
            if (reader.at.index < index || reader.at == read_position{index, front_gap::present}) continue;
            const bool had_all = reader.at.index == end && !gap_before_oldest(reader.at.front, gap_at_end);
            const front_gap otherwise = reader.at.index == end ? front_gap::present : front_gap::as_stored;
            reader.at = {index, had_all ? front_gap::absent : otherwise};
        }
    }

    /// As one number, which counts back from the queue's `end`, so that it mostly takes one byte.
    [[nodiscard]] static std::uint64_t packed(read_position at, std::uint64_t end) noexcept {
        return ((end - at.index) * fronts) + static_cast<unsigned>(at.front);
    }

    [[nodiscard]] static read_position unpacked(std::uint64_t number, std::uint64_t end) {
        if (number / fronts > end) malformed("a reader's position is impossible");
        return {end - (number / fronts), static_cast<front_gap>(number % fronts)};
    }

    static void save(std::string& out, const reader_state& reader, std::uint64_t end) {
        put_sized(out, reader.name);
        put_varint(out, packed(reader.at, end));
        put_varint(out, reader.missed);
    }

    void load_one(byte_reader& in, std::uint64_t end) {
        reader_state loaded{std::string{in.sized()}, unpacked(in.varint(), end), in.varint()};
        if (size() >= max_readers || slot_of(loaded.name) != size()) malformed("a queue's readers are impossible");
        add(std::move(loaded));
    }

private:
    static constexpr unsigned fronts = 3;

    std::vector<reader_state> readers_;
};

} // namespace duraq::detail
