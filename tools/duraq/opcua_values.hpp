#pragma once

#include <duraq/maintenance/store_reader.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Just enough of the OPC UA binary encoding (Part 6, 5.2) to show what the open62541 adapter has queued.
namespace tool {

using content = duraq::stored_value::content;

inline constexpr std::string_view opcua_value_type = "open62541.variant";
inline constexpr std::string_view opcua_event_type = "open62541.event";

/// Reads scalar Booleans, numbers, texts and times. Other Variants stay bytes, if it can tell where they end.
class opcua_reader {
public:
    explicit opcua_reader(std::span<const std::byte> bytes) : rest_{bytes} {}

    /// A DataValue without status and times. Nothing if the bytes are not that.
    std::optional<content> data_value() {
        constexpr unsigned has_value = 0x01;
        constexpr unsigned has_picoseconds = 0x30;
        // A sample that the server itself made, to report a status, has no bytes.
        const auto mask = rest_.empty() ? 0U : static_cast<unsigned>(number(1));
        content value = (mask & has_value) != 0 ? variant() : content{};
        take(2 * static_cast<std::size_t>(std::popcount(mask & has_picoseconds)));
        if (!is_whole() || (mask & ~(has_value | has_picoseconds)) != 0) return std::nullopt;
        return value;
    }

    /// The fields of an EventFieldList. Nothing if the bytes are not that.
    std::optional<std::vector<content>> event_fields() {
        constexpr std::size_t client_handle_bytes = 4;
        take(client_handle_bytes);
        std::vector<content> fields;
        for (std::size_t left = length(); left > 0 && !failed_; --left) fields.push_back(variant());
        if (!is_whole()) return std::nullopt;
        return fields;
    }

private:
    enum type : std::uint8_t {
        null,
        boolean,
        int8,
        uint8,
        int16,
        uint16,
        int32,
        uint32,
        int64,
        uint64,
        float32,
        float64,
        string,
        date_time,
        guid,
        byte_string,
        xml_element,
        node_id,
        status_code = 19,
        qualified_name,
        localized_text,
    };

    [[nodiscard]] bool is_whole() const { return !failed_ && rest_.empty(); }

    /// After a failure every read is empty, or 0.
    std::span<const std::byte> take(std::size_t count) {
        failed_ = failed_ || count > rest_.size();
        if (failed_) return {};
        const auto taken = rest_.first(count);
        rest_ = rest_.subspan(count);
        return taken;
    }

    std::uint64_t number(std::size_t bytes) {
        std::uint64_t word = 0;
        for (unsigned shift = 0; const std::byte byte : take(bytes))
            word |= std::to_integer<std::uint64_t>(byte) << std::exchange(shift, shift + 8);
        return word;
    }

    /// Of a string or an array, where -1 stands for none.
    std::size_t length() {
        const auto count = static_cast<std::int32_t>(number(4));
        return count < 0 ? 0 : static_cast<std::size_t>(count);
    }

    std::string text() {
        const auto bytes = take(length());
        return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
    }

    content variant() {
        constexpr unsigned is_array = 0x80;
        constexpr unsigned has_dimensions = 0x40;
        const auto start = rest_;
        const auto mask = static_cast<unsigned>(number(1));
        const auto element = static_cast<type>(mask & ~(is_array | has_dimensions));
        if ((mask & is_array) == 0) {
            if (auto readable = scalar(static_cast<type>(mask))) return std::move(*readable);
        } else {
            // Every other element takes a byte at least, so the bytes bound the loop.
            failed_ = failed_ || element == null;
            for (std::size_t left = length(); left > 0 && !failed_; --left) scalar(element);
            for (std::size_t left = (mask & has_dimensions) != 0 ? length() : 0; left > 0 && !failed_; --left) take(4);
        }
        const auto bytes = start.first(start.size() - rest_.size());
        return std::vector<std::byte>{bytes.begin(), bytes.end()};
    }

    /// Nothing for a type that is only skipped.
    std::optional<content> scalar(type what) {
        switch (what) {
        case null: return content{};
        case boolean: return number(1) != 0;
        case int8: return std::int64_t{static_cast<std::int8_t>(number(1))};
        case int16: return std::int64_t{static_cast<std::int16_t>(number(2))};
        case int32: return std::int64_t{static_cast<std::int32_t>(number(4))};
        case int64: return static_cast<std::int64_t>(number(8));
        case uint8: return number(1);
        case uint16: return number(2);
        case uint32: return number(4);
        case uint64: return number(8);
        case float32: return std::bit_cast<float>(static_cast<std::uint32_t>(number(4)));
        case float64: return std::bit_cast<double>(number(8));
        case string:
        case xml_element: return text();
        case date_time: return duraq::to_iso_string(static_cast<duraq::ticks>(number(8)));
        case status_code: return fmt::format("0x{:08X}", number(4));
        case localized_text: return text_without_locale();
        case guid: take(16); break;
        case byte_string: take(length()); break;
        case qualified_name: take(2), take(length()); break;
        case node_id: skip_node_id(); break;
        default: failed_ = true;
        }
        return std::nullopt;
    }

    std::string text_without_locale() {
        const std::uint64_t mask = number(1);
        if ((mask & 1U) != 0) take(length());
        return (mask & 2U) != 0 ? text() : "";
    }

    void skip_node_id() {
        switch (number(1)) {
        case 0: take(1); break;
        case 1: take(3); break;
        case 2: take(6); break;
        case 4: take(18); break;
        case 3:
        case 5: take(2), take(length()); break;
        default: failed_ = true;
        }
    }

    std::span<const std::byte> rest_;
    bool failed_ = false;
};

} // namespace tool
