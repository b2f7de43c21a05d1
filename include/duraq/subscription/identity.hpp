#pragma once

#include <cstdint>
#include <string>

namespace duraq {

enum class token_type : std::uint8_t { anonymous, user_name, certificate, issued };

enum class security_mode : std::uint8_t { none, sign, sign_and_encrypt };

/// Who a session is, once the host has authenticated it; and so who owns a subscription. It has no place for a
/// password.
struct identity {
    token_type token = token_type::anonymous;
    /// Stored, so no secret: a user name, a certificate's thumbprint, or a stable id behind an issued token.
    std::string user_id{};
    std::string application_uri{};
    security_mode security = security_mode::none;
    /// Never stored. It identifies the holder of an issued token for whom the host has no user id.
    std::string issued_token{};

    /// Whether it can be recognised after a restart.
    [[nodiscard]] bool storable() const noexcept { return token == token_type::anonymous || !user_id.empty(); }

    friend bool operator==(const identity&, const identity&) = default;
};

namespace detail {

[[nodiscard]] inline bool same_owner(const identity& left, const identity& right) noexcept {
    if (left.token != right.token) return false;
    if (left.token == token_type::anonymous) return left.application_uri == right.application_uri;
    if (!left.user_id.empty() || !right.user_id.empty()) return left.user_id == right.user_id;
    return !left.issued_token.empty() && left.issued_token == right.issued_token;
}

} // namespace detail

/// The owner check of TransferSubscriptions. Only a signed channel proves an anonymous caller's ApplicationUri;
/// `allow_insecure` takes the caller's word for it.
[[nodiscard]] inline bool may_transfer(const identity& owner, const identity& caller,
                                       bool allow_insecure = false) noexcept {
    const bool proved = caller.token != token_type::anonymous ||
                        (caller.security != security_mode::none && !caller.application_uri.empty());
    return (proved || allow_insecure) && detail::same_owner(owner, caller);
}

} // namespace duraq
