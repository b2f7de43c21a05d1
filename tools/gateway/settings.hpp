#pragma once

#include <duraq/subscription/keep.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gateway {

struct upstream_settings {
    std::string url;
    /// The parts of the URL.
    std::string host;
    std::uint16_t port = 4840;
    std::string path;
    /// Empty for an anonymous login.
    std::string user;
    std::string password;
    std::chrono::seconds timeout{10};
    std::chrono::milliseconds publishing_interval{100};
    std::chrono::seconds lifetime{600};
    std::uint32_t queue_size = 1000;
    std::uint32_t max_items = 100'000;
};

/// Has either a password or a certificate.
struct user {
    std::string name;
    std::string password{};
    /// The certificate's thumbprint, in the form that a duraq::identity has.
    std::string thumbprint{};
    bool may_write = false;
    std::optional<duraq::keep_terms> kept{};
};

struct settings {
    upstream_settings upstream;
    std::string store;
    std::string address = "127.0.0.1";
    std::uint16_t port = 4841;
    std::vector<user> users;
    bool allows_anonymous = false;
    std::optional<duraq::keep_terms> anonymous_kept;
    bool allows_insecure = false;
    std::uint64_t quota_mebibytes = 0;
    std::chrono::milliseconds sync_interval{100};
    std::uint16_t max_sessions = 100;
    std::uint32_t max_requests = 200;
    std::string metrics_file;
    std::chrono::seconds metrics_interval{15};
    bool is_verbose = false;

    /// Null for an anonymous client, and for a user who has been removed.
    [[nodiscard]] const user* find(const duraq::identity& who) const noexcept {
        const bool has_certificate = who.token == duraq::token_type::certificate;
        if (!has_certificate && who.token != duraq::token_type::user_name) return nullptr;
        for (const user& one : users) {
            if (has_certificate != one.thumbprint.empty() &&
                who.user_id == (has_certificate ? one.thumbprint : one.name))
                return &one;
        }
        return nullptr;
    }

    [[nodiscard]] std::optional<duraq::keep_terms> terms_for(const duraq::identity& who) const {
        if (who.token == duraq::token_type::anonymous) return anonymous_kept;
        const user* found = find(who);
        return found != nullptr ? found->kept : std::nullopt;
    }
};

/// The largest message to or from a client.
inline constexpr std::uint32_t max_message_bytes = 16U << 20U;
/// Larger, since a server sends what it has held through an outage in one piece.
inline constexpr std::uint32_t max_upstream_message_bytes = 64U << 20U;
inline constexpr std::uint32_t max_items_a_request = 100'000;

/// Returns nothing after --help, --version or --check. A mistake throws examples::usage_error, which quotes no secret.
[[nodiscard]] std::optional<settings> read_settings(int count, char** words);

} // namespace gateway
