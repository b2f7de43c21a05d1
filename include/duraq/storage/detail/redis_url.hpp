#pragma once

#include <duraq/core/detail/text.hpp>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::detail::redis {

template <class Number>
[[nodiscard]] std::optional<Number> number_in(std::string_view text, int base = 10) noexcept {
    Number number{};
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    if (failure != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return number;
}

struct address {
    std::string host;
    std::uint16_t port = 6379;

    [[nodiscard]] std::string text() const {
        return fmt::format("{}:{}", host.find(':') == std::string::npos ? host : '[' + host + ']', port);
    }
};

/// redis://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/DATABASE][?store=NAME]
/// No error repeats any of it, since a mistyped one may have its password anywhere.
struct url {
    static constexpr std::size_t max_bytes = 4096;
    static constexpr std::size_t max_store_bytes = 128;

    explicit url(std::string_view text) {
        if (text.size() > max_bytes) refuse("it is longer than 4,096 bytes");
        if (text.starts_with("rediss://") || text.starts_with("valkeys://"))
            refuse("TLS is not supported; use a tunnel, or encrypted_storage");
        if (!text.starts_with("redis://") && !text.starts_with("valkey://"))
            refuse("it must start with redis:// or valkey://");
        text.remove_prefix(text.find('/') + 2);
        if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
            take_login(text.substr(0, at));
            text.remove_prefix(at + 1);
        }
        if (const auto query = cut(text, '?')) take_query(*query);
        if (const auto path = cut(text, '/'); path && !path->empty()) {
            const auto number = number_in<std::uint16_t>(*path);
            if (!number) refuse("its path must be a database's number; name the store with ?store=NAME");
            database = *number;
        }
        for (std::optional rest = text; rest;) {
            std::string_view one = *rest;
            rest = cut(one, ',');
            take_host(one);
        }
    }

    std::string user;
    std::string password;
    std::vector<address> hosts;
    std::uint16_t database = 0;
    std::string store = "default";

    [[nodiscard]] std::string without_login() const {
        std::string list;
        for (const address& one : hosts) list += (list.empty() ? "" : ",") + one.text();
        return fmt::format("redis://{}/{}?store={}", list, database, store);
    }

private:
    [[noreturn]] static void refuse(const char* cause) {
        fail(errc::invalid_argument,
             "the shared store's URL is wrong: {}. Its form is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]"
             "[?store=NAME]",
             cause);
    }

    /// Shortens `text` to what is before the first `separator`, and returns what is after it.
    static std::optional<std::string_view> cut(std::string_view& text, char separator) noexcept {
        const std::size_t place = text.find(separator);
        if (place == std::string_view::npos) return std::nullopt;
        const std::string_view after = text.substr(place + 1);
        text = text.substr(0, place);
        return after;
    }

    static bool is_name(std::string_view text, std::string_view punctuation) noexcept {
        return !text.empty() && std::ranges::all_of(text, [punctuation](char one) {
            return (one >= '0' && one <= '9') || (one >= 'a' && one <= 'z') || (one >= 'A' && one <= 'Z') ||
                   punctuation.find(one) != std::string_view::npos;
        });
    }

    static std::string unescaped(std::string_view text) {
        std::string plain;
        for (auto rest = cut(text, '%'); rest; rest = cut(text, '%')) {
            const auto byte = rest->size() < 2 ? std::nullopt : number_in<std::uint8_t>(rest->substr(0, 2), 16);
            if (!byte) refuse("a % in its user or password must be written as %25");
            plain.append(text).push_back(static_cast<char>(*byte));
            text = rest->substr(2);
        }
        return plain.append(text);
    }

    void take_login(std::string_view login) {
        password = unescaped(cut(login, ':').value_or(""));
        user = unescaped(login);
    }

    void take_query(std::string_view query) {
        const auto name = cut(query, '=');
        if (!name || query != "store") refuse("the only parameter is store");
        if (!is_name(*name, "-_.:") || name->size() > max_store_bytes)
            refuse("a store's name has 1 to 128 letters, digits and -_.:");
        store = *name;
    }

    void take_host(std::string_view host) {
        std::optional<std::string_view> port;
        if (host.starts_with('[')) {
            std::string_view after = cut(host, ']').value_or("unclosed");
            host.remove_prefix(1);
            port = cut(after, ':');
            if (!after.empty()) refuse("an IPv6 address is written as [ADDRESS] or [ADDRESS]:PORT");
        } else {
            port = cut(host, ':');
        }
        const auto number = number_in<std::uint16_t>(port.value_or("6379"));
        if (!number || *number == 0) refuse("a port is a number from 1 to 65535");
        if (!is_name(host, "-_.:%")) refuse("a host's name is missing, or has a character that names cannot have");
        hosts.push_back({std::string{host}, *number});
    }
};

} // namespace duraq::detail::redis
