// The functions of <duraq/open62541.h>. A program compiles this file once, as C++20.

#include <duraq/open62541.h>

#include <duraq/core/detail/text.hpp>
#include <duraq/core/error.hpp>
#include <duraq/core/printable.hpp>
#include <duraq/open62541.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <new>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::open62541::detail::c_api {
namespace {

using duraq::detail::attempt;
using duraq::detail::fail;

constexpr std::size_t max_options_bytes = 4096;

thread_local std::string error_text;
thread_local const char* last_error = "";

/// The caller's struct may be that of an older or a newer header.
duraq_options read_options(const duraq_options* given) {
    duraq_options known{};
    if (given == nullptr) return known;
    const std::size_t size = given->size;
    if (size == 0 || size > max_options_bytes || size % alignof(duraq_options) != 0) {
        fail(errc::invalid_argument,
             "duraq_options.size is {}; start from DURAQ_OPTIONS_INIT, or set it to the "
             "size of the struct",
             size);
    }
    const std::span bytes{reinterpret_cast<const unsigned char*>(given), size};
    const std::size_t known_bytes = std::min(size, sizeof known);
    if (std::ranges::any_of(bytes.subspan(known_bytes), [](unsigned char byte) { return byte != 0; }))
        fail(errc::not_supported, "duraq_options sets a member that only a newer duraq has");
    std::memcpy(&known, given, known_bytes);
    return known;
}

/// Views `text`, which must outlive the result.
UA_String view_of(const std::string& text) noexcept {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): UA_String has no const form.
    return {text.size(), reinterpret_cast<UA_Byte*>(const_cast<char*>(text.data()))};
}

UA_UserTokenType to_c(token_type token) noexcept {
    switch (token) {
    case token_type::anonymous: break;
    case token_type::user_name: return UA_USERTOKENTYPE_USERNAME;
    case token_type::certificate: return UA_USERTOKENTYPE_CERTIFICATE;
    case token_type::issued: return UA_USERTOKENTYPE_ISSUEDTOKEN;
    }
    return UA_USERTOKENTYPE_ANONYMOUS;
}

UA_MessageSecurityMode to_c(security_mode security) noexcept {
    switch (security) {
    case security_mode::none: break;
    case security_mode::sign: return UA_MESSAGESECURITYMODE_SIGN;
    case security_mode::sign_and_encrypt: return UA_MESSAGESECURITYMODE_SIGNANDENCRYPT;
    }
    return UA_MESSAGESECURITYMODE_NONE;
}

duraq_identity to_c(const identity& who) noexcept {
    return {to_c(who.token), view_of(who.user_id), view_of(who.application_uri), to_c(who.security)};
}

UA_LogLevel to_c(log_level level) noexcept {
    switch (level) {
    case log_level::info: return UA_LOGLEVEL_INFO;
    case log_level::warning: return UA_LOGLEVEL_WARNING;
    case log_level::error: break;
    }
    return UA_LOGLEVEL_ERROR;
}

UA_StatusCode to_c(errc code) noexcept {
    switch (code) {
    case errc::invalid_argument: return UA_STATUSCODE_BADINVALIDARGUMENT;
    case errc::invalid_state:
    case errc::closed:
    case errc::fenced: return UA_STATUSCODE_BADINVALIDSTATE;
    case errc::bad_path: return UA_STATUSCODE_BADNOTWRITABLE;
    case errc::in_use: return UA_STATUSCODE_BADALREADYEXISTS;
    case errc::not_a_store:
    case errc::unsupported_format:
    case errc::type_mismatch: return UA_STATUSCODE_BADDATAENCODINGUNSUPPORTED;
    case errc::too_large: return UA_STATUSCODE_BADOUTOFRANGE;
    case errc::not_supported: return UA_STATUSCODE_BADNOTSUPPORTED;
    case errc::busy:
    case errc::no_space: return UA_STATUSCODE_BADRESOURCEUNAVAILABLE;
    case errc::damaged:
    case errc::serializer_failure: return UA_STATUSCODE_BADDATALOST;
    case errc::not_synced:
    case errc::storage_failure: return UA_STATUSCODE_BADDEVICEFAILURE;
    case errc::access_denied: return UA_STATUSCODE_BADUSERACCESSDENIED;
    }
    return UA_STATUSCODE_BADINTERNALERROR;
}

template <std::unsigned_integral Number>
void set_unless_zero(Number& option, std::uint64_t value) noexcept {
    if (value != 0) option = static_cast<Number>(std::min<std::uint64_t>(value, std::numeric_limits<Number>::max()));
}

store_options store_options_from(const duraq_options& given) {
    store_options made;
    if (given.commit_every_change) made.commits = commit_mode::every_change;
    if (given.commit_interval_ms != 0) made.commit_interval = std::chrono::milliseconds{given.commit_interval_ms};
    set_unless_zero(made.memory_budget_bytes, given.memory_budget_bytes);
    made.quota_bytes = given.quota_bytes;
    made.file_permissions = static_cast<std::uint32_t>(std::min<std::uint64_t>(given.file_permissions, UINT32_MAX));
    if (given.refuse_when_busy) made.when_busy = when_busy::refuse;
    if (given.refuse_when_full) made.when_full = when_full::refuse;
    made.skip_damaged_blocks = given.skip_damaged_blocks;
    if (given.log != nullptr) {
        made.log = [given](log_level level, std::string_view text) {
            given.log(given.context, to_c(level), std::string{text}.c_str());
        };
    }
    if (given.on_synced != nullptr) made.on_synced = [given] { given.on_synced(given.context); };
    return made;
}

std::shared_ptr<void> make_session_context(const duraq_options& given, const identity& owner) {
    const duraq_identity who = to_c(owner);
    void* made = nullptr;
    if (const UA_StatusCode outcome = given.session_context(given.context, &who, &made); outcome != UA_STATUSCODE_GOOD)
        fail(errc::access_denied, "session_context returned {}", UA_StatusCode_name(outcome));
    return {made, [context = given.context, release = given.free_session_context](void* unused) {
                if (unused != nullptr && release != nullptr) attempt([&] { release(context, unused); });
            }};
}

keep_terms from_c(const duraq_keep_terms& terms) noexcept {
    backlog_pace pace;
    if (terms.pace_speed != 0) pace.speed = terms.pace_speed;
    set_unless_zero(pace.min_values_per_second, terms.min_values_per_second);
    return {std::chrono::seconds{terms.lifetime_seconds}, terms.min_queue_size,
            terms.unpaced ? std::nullopt : std::optional{pace}, terms.live_first};
}

void set_keep_rule(options& made, const duraq_options& given) {
    std::set<std::string> users;
    for (const char* const* user = given.keep_users; user != nullptr && *user != nullptr; ++user) {
        // That is the user id of every anonymous session.
        if (**user == '\0') fail(errc::invalid_argument, "keep_users has an empty user id");
        users.emplace(*user);
    }
    if (users.empty() && given.keep == nullptr) return;

    duraq_keep_terms usual{};
    set_unless_zero(usual.lifetime_seconds,
                    std::max(static_cast<std::uint64_t>(keep_terms{}.lifetime.count()),
                             std::uint64_t{made.max_durable_subscription_lifetime_hours} * 3600));
    usual.min_queue_size = std::max(
        {keep_terms{}.min_queue_size, made.max_durable_notification_queue_size, made.max_durable_event_queue_size});
    made.keep = [given, usual, users = std::move(users)](const identity& client) -> std::optional<keep_terms> {
        duraq_keep_terms terms = usual;
        const duraq_identity who = to_c(client);
        const bool is_listed =
            std::ranges::any_of(users, [&](const std::string& name) { return names_user(name, client); });
        if (!is_listed && (given.keep == nullptr || !given.keep(given.context, &who, &terms))) return std::nullopt;
        return from_c(terms);
    };
}

/// Only within a catch block.
UA_StatusCode report_failure() noexcept {
    last_error = attempt([] { error_text = printable(duraq::detail::current_failure()); }) ? error_text.c_str()
                                                                                           : "out of memory";
    try {
        throw;
    } catch (const error& failure) {
        return to_c(failure.code());
    } catch (const std::bad_alloc&) {
        return UA_STATUSCODE_BADOUTOFMEMORY;
    } catch (...) {
        return UA_STATUSCODE_BADINTERNALERROR;
    }
}

template <std::invocable Action>
UA_StatusCode as_status(const Action& action) noexcept {
    try {
        action();
        last_error = "";
        return UA_STATUSCODE_GOOD;
    } catch (...) {
        return report_failure();
    }
}

template <std::predicate Erase>
UA_StatusCode erasure_status(const Erase& erase, UA_StatusCode if_missing, const char* cause) noexcept {
    bool found = true;
    const UA_StatusCode outcome = as_status([&] { found = erase(); });
    if (!found) return last_error = cause, if_missing;
    // Here errc::in_use means that the client is connected.
    return outcome == to_c(errc::in_use) ? UA_STATUSCODE_BADINVALIDSTATE : outcome;
}

} // namespace

/// It has external linkage for the tests.
options options_from(const duraq_options* caller_options) {
    const duraq_options given = read_options(caller_options);
    options made;
    set_unless_zero(made.max_durable_notification_queue_size, given.max_durable_notification_queue_size);
    set_unless_zero(made.max_durable_event_queue_size, given.max_durable_event_queue_size);
    set_unless_zero(made.max_durable_subscription_lifetime_hours, given.max_durable_subscription_lifetime_hours);
    made.continue_on_restore_failure = given.continue_on_restore_failure;
    made.allow_insecure_transfer = given.allow_insecure_transfer;
    made.report_downtime = given.report_downtime;
    made.store = store_options_from(given);
    set_keep_rule(made, given);
    if (given.session_context != nullptr)
        made.session_context = [given](const identity& owner) { return make_session_context(given, owner); };
    if (given.issued_user_id != nullptr) {
        made.issued_user_id = [given](void* session_context) {
            const UA_String id = given.issued_user_id(given.context, session_context);
            return id.length == 0 ? std::string{} : std::string{reinterpret_cast<const char*>(id.data), id.length};
        };
    }
    return made;
}

} // namespace duraq::open62541::detail::c_api

namespace c_api = duraq::open62541::detail::c_api;

UA_StatusCode duraq_enable_durable_subscriptions(UA_Server* server, const char* directory,
                                                 const duraq_options* options) {
    return c_api::as_status([&] {
        if (directory == nullptr)
            duraq::detail::fail(duraq::errc::invalid_argument, "durable subscriptions need a directory, not NULL");
        duraq::open62541::enable_durable_subscriptions(server, std::string{directory}, c_api::options_from(options));
    });
}

UA_StatusCode duraq_list_subscriptions(UA_Server* server, duraq_summary_visitor each, void* context) {
    return c_api::as_status([&] {
        if (each == nullptr) duraq::detail::fail(duraq::errc::invalid_argument, "a list needs a visitor, not NULL");
        for (const auto& one : duraq::open62541::list_subscriptions(server)) {
            const duraq_subscription_summary parent{
                one.id,      c_api::to_c(one.owner), one.kept, one.connected, one.last_seen,
                one.expires, one.holds_recordings};
            each(context, &parent, nullptr);
            for (const auto& item : one.items) {
                const duraq_item_summary child{item.id, c_api::view_of(item.node), item.values, item.capacity};
                each(context, &parent, &child);
            }
        }
    });
}

UA_StatusCode duraq_erase_subscription(UA_Server* server, uint32_t subscription_id) {
    return c_api::erasure_status([&] { return duraq::open62541::erase_subscription(server, subscription_id); },
                                 UA_STATUSCODE_BADSUBSCRIPTIONIDINVALID, "there is no such durable subscription");
}

UA_StatusCode duraq_erase_kept_item(UA_Server* server, uint32_t subscription_id, uint32_t item_id) {
    return c_api::erasure_status([&] { return duraq::open62541::erase_kept_item(server, subscription_id, item_id); },
                                 UA_STATUSCODE_BADMONITOREDITEMIDINVALID, "there is no such item");
}

UA_StatusCode duraq_prometheus_metrics(UA_Server* server, UA_String* text) {
    return c_api::as_status([&] {
        if (text == nullptr) duraq::detail::fail(duraq::errc::invalid_argument, "the metrics need a string, not NULL");
        const std::string metrics = duraq::open62541::prometheus_metrics(server);
        const UA_String view = c_api::view_of(metrics);
        duraq::open62541::detail::check(UA_String_copy(&view, text), "copy the metrics");
    });
}

const char* duraq_last_error() {
    return c_api::last_error;
}
