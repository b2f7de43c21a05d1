#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/core/detail/text.hpp>
#include <duraq/subscription/detail/opcua_names.hpp>
#include <duraq/subscription/records.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace duraq::detail::opcua {

/// What precedes a node's identifier, as in OPC 10000-6, 5.1.12.
[[nodiscard]] inline std::string namespace_prefix(std::string_view uri) {
    if (uri.empty() || uri == "http://opcfoundation.org/UA/") return "";
    if (uri == own_namespace) return "ns=1;";
    std::string prefix = "nsu=";
    for (const char letter : uri)
        prefix += letter == ';' || letter == '%' ? fmt::format("%{:02X}", int{letter}) : std::string{letter};
    return prefix + ';';
}

/// Reads the names and texts of OPC UA's binary encoding (OPC 10000-6, 5.2). Malformed bytes throw errc::damaged.
class reader : public byte_reader {
public:
    /// `namespaces` gives the URI of each index, and must outlive the reader.
    explicit reader(std::string_view bytes, std::span<const std::string> namespaces = {}) noexcept
        : byte_reader{bytes}, namespaces_{namespaces} {}

    std::uint8_t byte() { return static_cast<std::uint8_t>(take(1).front()); }

    /// The length of a string or an array. The stored -1, which means null, becomes 0.
    std::size_t length() { return static_cast<std::size_t>(std::max(static_cast<std::int32_t>(word()), 0)); }
    std::uint32_t word() { return little<std::uint32_t>(); }
    std::string_view text() { return take(length()); }

    std::string guid() {
        std::string digits = fmt::format("{:08x}-", word());
        for (int part = 0; part < 2; ++part) digits += fmt::format("{:04x}-", little<std::uint16_t>());
        for (int place = 0; place < 8; ++place) digits += fmt::format("{}{:02x}", place == 2 ? "-" : "", byte());
        return digits;
    }

    /// A NodeId or an ExpandedNodeId, as text.
    std::string node_id() {
        constexpr unsigned has_uri = 0x80;
        constexpr unsigned has_server = 0x40;
        const unsigned mask = byte();
        const unsigned form = mask & ~(has_uri | has_server);
        std::uint16_t index = 0;
        if (form != 0) index = form == 1 ? std::uint16_t{byte()} : little<std::uint16_t>();
        const std::string name = identifier(form);
        const std::string space = (mask & has_uri) != 0 ? namespace_prefix(text()) : prefix_of(index);
        return ((mask & has_server) != 0 ? fmt::format("svr={};", word()) : "") + space + name;
    }

    std::string qualified_name() {
        const std::string space = prefix_of(little<std::uint16_t>());
        return space + std::string{text()};
    }

private:
    std::string identifier(unsigned form) {
        switch (form) {
        case 0: return fmt::format("i={}", byte());
        case 1: return fmt::format("i={}", little<std::uint16_t>());
        case 2: return fmt::format("i={}", word());
        case 3: return fmt::format("s={}", text());
        case 4: return "g=" + guid();
        case 5: return "b=" + base64(text());
        default: malformed("a NodeId has an unknown form");
        }
    }

    [[nodiscard]] std::string prefix_of(std::size_t index) const {
        if (index < namespaces_.size()) return namespace_prefix(namespaces_[index]);
        return index == 0 ? "" : fmt::format("ns={};", index);
    }

    [[nodiscard]] static std::string base64(std::string_view bytes) {
        constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        std::string result;
        for (std::size_t start = 0; start < bytes.size(); start += 3) {
            const std::string_view group = bytes.substr(start, 3);
            unsigned bits = 0;
            for (std::size_t place = 0; place < 3; ++place)
                bits = (bits << 8U) | (place < group.size() ? static_cast<unsigned char>(group[place]) : 0U);
            for (std::size_t place = 0; place < 4; ++place)
                result += place <= group.size() ? digits[(bits >> (18 - (6 * place))) & 0x3FU] : '=';
        }
        return result;
    }

    std::span<const std::string> namespaces_;
};

/// What an item watches, such as `ns=1;s=Level[2:3]`. Set `is_binary` for the adapter's encoded nodes. Other hosts'
/// nodes are taken as text.
[[nodiscard]] inline std::string target_text(const item_target& target, bool is_binary) {
    std::string node = target.node;
    if (is_binary) tolerate(errc::damaged, [&] { node = reader{target.node}.node_id(); });
    node.insert(0, namespace_prefix(target.namespace_uri));
    if (!target.index_range.empty()) node += fmt::format("[{}]", target.index_range);
    const bool is_usual =
        target.attribute_id == item_target{}.attribute_id || target.attribute_id == item_target::event_notifier;
    return is_usual ? node : fmt::format("{} (attribute {})", node, target.attribute_id);
}

} // namespace duraq::detail::opcua
