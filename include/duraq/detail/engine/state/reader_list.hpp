#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/detail/engine/state/reader_state.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail {

/// The named readers of one queue. The journal names a reader by its slot, which is its place in this list.
class reader_list {
public:
    [[nodiscard]] bool empty() const noexcept { return readers_.empty(); }
    [[nodiscard]] std::size_t size() const noexcept { return readers_.size(); }
    [[nodiscard]] auto begin() const noexcept { return readers_.begin(); }
    [[nodiscard]] auto end() const noexcept { return readers_.end(); }
    [[nodiscard]] auto begin() noexcept { return readers_.begin(); }
    [[nodiscard]] auto end() noexcept { return readers_.end(); }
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

    /// A position as one number. It counts back from the queue's `end`, so it mostly takes one byte.
    [[nodiscard]] static std::uint64_t packed(read_position at, std::uint64_t end) noexcept {
        return ((end - at.index) * marks) + (at.spared ? fronts : 0) + static_cast<unsigned>(at.front);
    }

    [[nodiscard]] static read_position unpacked(std::uint64_t number, std::uint64_t end) {
        if (number / marks > end) malformed("a reader's position is impossible");
        return {end - (number / marks), static_cast<front_gap>(number % fronts), number % marks >= fronts};
    }

    static void save(std::string& out, const reader_state& reader, std::uint64_t end) {
        put_sized(out, reader.name);
        put_varint(out, packed(reader.at, end));
        put_varint(out, reader.missed);
    }

    void load_one(byte_reader& in, std::uint64_t end) {
        reader_state loaded{std::string{in.sized()}, unpacked(in.varint(), end), in.varint()};
        if (loaded.name.empty() || loaded.name.size() > max_reader_name_bytes)
            malformed("a reader's name is impossible");
        if (size() >= max_readers || slot_of(loaded.name) != size()) malformed("a queue's readers are impossible");
        add(std::move(loaded));
    }

private:
    static constexpr unsigned fronts = 3;
    static constexpr unsigned marks = 2 * fronts;

    std::vector<reader_state> readers_;
};

} // namespace duraq::detail
