#pragma once

#include <duraq/open62541/item_source.hpp>

#include <bit>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>

// The form of the gateway's notes in the store: each number in decimal with a space, and each text after its length.
namespace gateway {

class field_writer {
public:
    std::string bytes;

    template <std::integral Number>
    void add(Number number) {
        bytes += fmt::format_int{number}.c_str();
        bytes += ' ';
    }

    void add(double number) { add(std::bit_cast<std::uint64_t>(number)); }

    void add(std::string_view text) {
        add(text.size());
        bytes += text;
    }

    void add(const duraq::open62541::sampled_item& item) {
        const duraq::item_target& target = item.target;
        for (const std::string* text :
             {&target.namespace_uri, &target.node, &target.index_range, &target.encoding, &item.filter})
            add(*text);
        add(target.attribute_id);
        add(item.interval_ms);
    }
};

class field_reader {
public:
    explicit field_reader(std::string_view bytes) noexcept : rest_{bytes} {}

    [[nodiscard]] bool at_end() const noexcept { return rest_.empty(); }

    template <std::integral Number>
    void take(Number& number) {
        const std::string_view digits = bytes(rest_.find(' '));
        if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc{}) fail();
        rest_.remove_prefix(1);
    }

    void take(double& number) { number = std::bit_cast<double>(next<std::uint64_t>()); }
    void take(std::string& text) { text = bytes(next<std::size_t>()); }

    void take(duraq::open62541::sampled_item& item) {
        duraq::item_target& target = item.target;
        for (std::string* text :
             {&target.namespace_uri, &target.node, &target.index_range, &target.encoding, &item.filter})
            take(*text);
        take(target.attribute_id);
        take(item.interval_ms);
    }

    template <std::default_initializable T>
    [[nodiscard]] T next() {
        T value{};
        take(value);
        return value;
    }

private:
    [[noreturn]] static void fail() { throw std::runtime_error{"the gateway's notes in the store cannot be read"}; }

    std::string_view bytes(std::size_t count) {
        if (count > rest_.size()) fail();
        const std::string_view first = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return first;
    }

    std::string_view rest_;
};

} // namespace gateway
