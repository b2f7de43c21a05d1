#pragma once

#include "cell.hpp"

#include <duraq/subscription/detail/opcua_reader.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Shows what the open62541 adapter has stored in OPC UA's binary encoding (OPC 10000-6, 5.2).
namespace tool {

inline constexpr std::string_view opcua_value_type = duraq::detail::opcua::value_type;
inline constexpr std::string_view opcua_event_type = duraq::detail::opcua::event_type;

/// Each public call reads all the bytes, and gives nothing if they are not what it expects.
class opcua_decoder {
public:
    explicit opcua_decoder(std::string_view bytes, std::span<const std::string> namespaces = {})
        : in_{bytes, namespaces} {}

    /// A sample that the server itself made, to report a status, has no bytes.
    std::optional<cell> sample() {
        return whole([this] { return in_.empty() ? cell{} : data_value(); });
    }

    /// Decodes an EventFieldList.
    std::optional<std::vector<cell>> event_fields() {
        return whole([this] {
            in_.word(); // The client's handle.
            std::vector<cell> fields;
            for (std::size_t left = in_.length(); left > 0; --left) fields.push_back(variant());
            return fields;
        });
    }

    /// The select clauses of an EventFilter in an ExtensionObject, such as `Message` or `ActiveState/Id`.
    std::optional<std::vector<std::string>> field_names() {
        return whole([this] {
            in_.node_id(), in_.byte(), in_.word();
            std::vector<std::string> names;
            for (std::size_t left = in_.length(); left > 0; --left) names.push_back(select_clause());
            in_.rest(); // The where clause.
            return names;
        });
    }

private:
    enum class type : std::uint8_t {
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
        expanded_node_id,
        status_code,
        qualified_name,
        localized_text,
        extension_object,
        data_value,
        variant,
        diagnostic_info,
    };

    static constexpr int deepest = 32;

    template <std::invocable Read>
    std::optional<std::invoke_result_t<Read>> whole(const Read& read) {
        try {
            auto result = read();
            in_.expect_end();
            return result;
        } catch (const duraq::error&) {
            return std::nullopt;
        }
    }

    std::string select_clause() {
        in_.node_id();
        std::string path;
        for (std::size_t left = in_.length(); left > 0; --left) {
            in_.take(2);
            path.append(path.empty() ? "" : "/").append(in_.text());
        }
        in_.word(); // The attribute.
        const std::string_view range = in_.text();
        // Only the condition itself is selected without a path.
        return (path.empty() ? "ConditionId" : path) + (range.empty() ? "" : fmt::format("[{}]", range));
    }

    /// Decodes a DataValue, and returns only its value.
    cell data_value() {
        const unsigned mask = in_.byte();
        cell value = (mask & 0x01U) != 0 ? variant() : cell{};
        const auto count = [mask](unsigned bits) { return static_cast<std::size_t>(std::popcount(mask & bits)); };
        in_.take((4 * count(0x02)) + (8 * count(0x0C)) + (2 * count(0x30)));
        return value;
    }

    cell variant() {
        constexpr unsigned is_array = 0x80;
        constexpr unsigned has_dimensions = 0x40;
        if (++depth_ > deepest) duraq::detail::malformed("values are nested too deeply");
        const unsigned mask = in_.byte();
        const auto element = static_cast<type>(mask & ~(is_array | has_dimensions));
        cell value = (mask & is_array) != 0 ? array(element, (mask & has_dimensions) != 0) : scalar(element);
        --depth_;
        return value;
    }

    /// An array with several dimensions becomes an array of arrays.
    cell array(type element, bool has_dimensions) {
        // Elements of every other type take at least a byte, so the input's length bounds the loop.
        if (element == type::null) duraq::detail::malformed("an array has no type");
        std::vector<cell> elements;
        for (std::size_t left = in_.length(); left > 0; --left) elements.push_back(scalar(element));
        const std::size_t rank = has_dimensions ? in_.length() : 0;
        if (rank > deepest) duraq::detail::malformed("an array has too many dimensions");
        std::vector<std::size_t> dimensions(rank);
        for (std::size_t& length : dimensions) length = in_.length();
        for (; dimensions.size() > 1 && !elements.empty(); dimensions.pop_back()) {
            const std::size_t length = dimensions.back();
            if (length == 0 || elements.size() % length != 0) break;
            std::vector<cell> rows;
            for (std::size_t start = 0; start < elements.size(); start += length)
                rows.push_back(cell::list(std::span{elements}.subspan(start, length)));
            elements = std::move(rows);
        }
        return cell::list(elements);
    }

    cell scalar(type what) {
        switch (what) {
        case type::null: return {};
        case type::boolean: return cell::number(in_.byte() != 0);
        case type::int8: return cell::number(int{static_cast<std::int8_t>(in_.byte())});
        case type::uint8: return cell::number(in_.byte());
        case type::int16: return cell::number(static_cast<std::int16_t>(in_.little<std::uint16_t>()));
        case type::uint16: return cell::number(in_.little<std::uint16_t>());
        case type::int32: return cell::number(static_cast<std::int32_t>(in_.word()));
        case type::uint32: return cell::number(in_.word());
        case type::int64: return cell::number(static_cast<std::int64_t>(in_.little<std::uint64_t>()));
        case type::uint64: return cell::number(in_.little<std::uint64_t>());
        case type::float32: return cell::number(std::bit_cast<float>(in_.word()));
        case type::float64: return cell::number(std::bit_cast<double>(in_.little<std::uint64_t>()));
        case type::string:
        case type::xml_element: return cell::text(in_.text());
        case type::date_time:
            return cell::text(duraq::to_iso_string(static_cast<duraq::ticks>(in_.little<std::uint64_t>())));
        case type::guid: return cell::text(in_.guid());
        case type::byte_string: return cell::bytes(in_.text());
        case type::node_id:
        case type::expanded_node_id: return cell::text(in_.node_id());
        case type::status_code: return cell::text(fmt::format("0x{:08X}", in_.word()));
        case type::qualified_name: return cell::text(in_.qualified_name());
        case type::localized_text: return text_without_locale();
        case type::extension_object: return structure();
        case type::data_value: return data_value();
        case type::variant: return variant();
        case type::diagnostic_info: return additional_info();
        }
        duraq::detail::malformed("a value's type is unknown");
    }

    cell text_without_locale() {
        const unsigned mask = in_.byte();
        if ((mask & 1U) != 0) in_.text();
        return cell::text((mask & 2U) != 0 ? in_.text() : "");
    }

    /// The store does not have the structure's definition, so its body stays bytes.
    cell structure() {
        const std::string encoding = json_string(in_.node_id());
        const cell body = in_.byte() != 0 ? cell::bytes(in_.text()) : cell{};
        return {cell::kind::json, fmt::format(R"({{"type":{},"body":{}}})", encoding, body.json())};
    }

    /// The outermost AdditionalInfo of a DiagnosticInfo. The other texts are indexes into a table that is not stored.
    cell additional_info() {
        std::optional<cell> outermost;
        for (unsigned mask = 0x40; (mask & 0x40U) != 0;) {
            mask = in_.byte();
            in_.take(4 * static_cast<std::size_t>(std::popcount(mask & 0x0FU)));
            const cell info = (mask & 0x10U) != 0 ? cell::text(in_.text()) : cell{};
            if ((mask & 0x20U) != 0) in_.word();
            if (!outermost) outermost = info;
        }
        return outermost.value_or(cell{});
    }

    duraq::detail::opcua::reader in_;
    int depth_ = 0;
};

} // namespace tool
