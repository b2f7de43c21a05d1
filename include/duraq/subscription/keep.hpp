#pragma once

#include <duraq/subscription/identity.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace duraq {

/// How fast a returning client gets its backlog. Collectors acknowledge at once and buffer little, so a burst would be
/// lost inside them.
struct backlog_pace {
    /// As a multiple of the rate at which the backlog was recorded.
    double speed = 10;
    /// For all the items of one session together.
    std::uint32_t min_values_per_second = 500;

    friend bool operator==(const backlog_pace&, const backlog_pace&) = default;
};

/// The least that a kept user gets, whatever its client asks for. No maximum of the server cuts these.
struct keep_terms {
    /// How long the server runs without a client before it gives up that client's backlog.
    std::chrono::seconds lifetime = std::chrono::days{30};
    /// For each node.
    std::uint32_t min_queue_size = 1'000'000;
    /// Nothing means as fast as the client asks.
    std::optional<backlog_pace> pace = backlog_pace{};
    /// New values overtake the backlog.
    bool live_first = false;

    friend bool operator==(const keep_terms&, const keep_terms&) = default;
};

/// Says whose data the server keeps although the client does not ask for that. Nothing means that it is not kept.
using keep_rule = std::function<std::optional<keep_terms>(const identity&)>;

namespace detail {

/// In capitals, without what tools print around and between a thumbprint's digits.
[[nodiscard]] inline std::string plain_thumbprint(std::string_view text) {
    std::string digits;
    for (const char letter : text.substr(text.find('=') + 1)) {
        if (letter != ':' && letter != ' ' && letter != '-')
            digits += letter >= 'a' && letter <= 'f' ? static_cast<char>(letter - 'a' + 'A') : letter;
    }
    return digits;
}

} // namespace detail

/// Whether `name` is this user's id, as an operator would type it. A certificate's thumbprint may have small letters,
/// colons or spaces, as `sha1sum` and `openssl x509 -fingerprint` print it. No name matches an anonymous client.
[[nodiscard]] inline bool names_user(std::string_view name, const identity& who) {
    if (who.token == token_type::anonymous || who.user_id.empty()) return false;
    return name == who.user_id || (who.token == token_type::certificate &&
                                   detail::plain_thumbprint(name) == detail::plain_thumbprint(who.user_id));
}

} // namespace duraq
