// An open62541 server with durable subscriptions. Only enable_durability() and the administration concern duraq.

#include "support/administration.hpp"
#include "support/certificates.hpp"
#include "support/command_line.hpp"
#include "support/open62541_server.hpp"
#include "support/plant.hpp"

#include <duraq/failover.hpp>
#include <duraq/open62541.hpp>
#include <duraq/storage/redis.hpp>

#include <open62541/plugin/accesscontrol_default.h>
#include <open62541/server_config_default.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace {

using namespace examples;

constexpr std::string_view application_uri = "urn:duraq:durable_server";
constexpr int exit_fenced = 3;
constexpr std::uint32_t max_queue_size = 1'000'000;
constexpr std::uint32_t max_lifetime_hours = 720;

struct settings {
    std::string store;
    std::uint16_t port = 0;
    std::string address = "127.0.0.1";
    std::vector<std::pair<std::string, std::string>> users;
    std::set<std::string> kept_users;
    bool keep_anonymous = false;
    duraq::keep_terms terms;
    std::set<std::string> administrators;
    std::vector<std::string> trusted;
    std::uint64_t quota_mebibytes = 0;
    std::chrono::milliseconds commit_interval = duraq::store_options{}.commit_interval;
    std::string mirror;
    duraq::mirror_options mirroring{.on_fenced = [] { stopping = true; }};
    bool allow_insecure = false;
    bool report_downtime = false;

    [[nodiscard]] bool keeps_anyone() const { return keep_anonymous || !kept_users.empty(); }

    [[nodiscard]] bool keeps(const duraq::identity& who) const {
        if (who.token == duraq::token_type::anonymous) return keep_anonymous;
        return std::ranges::any_of(kept_users, [&](const std::string& name) { return duraq::names_user(name, who); });
    }
};

void enable_durability(UA_Server* server, const settings& chosen) {
    duraq::open62541::options options{.max_durable_notification_queue_size = max_queue_size,
                                      .max_durable_event_queue_size = max_queue_size,
                                      .max_durable_subscription_lifetime_hours = max_lifetime_hours,
                                      .allow_insecure_transfer = chosen.allow_insecure};
    // The default log leaves out the info lines, which tell what becomes of each subscription.
    options.store.log = [](duraq::log_level level, std::string_view text) {
        fmt::print(stderr, "duraq: {}: {}\n", duraq::to_string(level), text);
    };
    options.store.quota_bytes = chosen.quota_mebibytes << 20U;
    options.store.commit_interval = chosen.commit_interval;
    options.report_downtime = chosen.report_downtime;
    if (chosen.keeps_anyone()) {
        options.keep = [chosen](const duraq::identity& who) {
            return chosen.keeps(who) ? std::optional{chosen.terms} : std::nullopt;
        };
    }
    if (chosen.mirror.empty()) return duraq::open62541::enable_durable_subscriptions(server, chosen.store, options);

    const auto open_mirror = [chosen] {
        const char* password = std::getenv("MIRROR_PASSWORD");
        duraq::redis_storage shared{chosen.mirror, {.password = password != nullptr ? password : ""}};
        return duraq::mirror_storage{duraq::lmdb_storage{chosen.store}, std::move(shared), chosen.mirroring};
    };
    duraq::open62541::enable_durable_subscriptions(server, open_mirror, options);
}

std::pair<std::string, std::string> parse_user(const std::string& text) {
    const std::size_t colon = text.find(':');
    if (colon == 0 || colon == std::string::npos || colon + 1 == text.size())
        throw usage_error{"--user needs NAME:PASSWORD, neither of them empty"};
    return {text.substr(0, colon), text.substr(colon + 1)};
}

/// Whether a certificate could have that name.
bool is_thumbprint(std::string_view name) {
    constexpr std::size_t sha1_digits = 40;
    // openssl prints a label before the digits.
    const std::size_t label_end = name.find('=');
    duraq::identity holder{.token = duraq::token_type::certificate};
    for (const char typed : name.substr(label_end == std::string_view::npos ? 0 : label_end + 1)) {
        const auto letter = static_cast<unsigned char>(typed);
        if (std::isxdigit(letter) != 0 && holder.user_id.size() < sha1_digits)
            holder.user_id += static_cast<char>(std::toupper(letter));
    }
    return holder.user_id.size() == sha1_digits && duraq::names_user(name, holder);
}

/// A misspelt name would keep nothing, and nobody would notice before the first outage.
void check_names(const settings& chosen) {
    const auto is_user = [&](const std::string& name) {
        return std::ranges::any_of(chosen.users, [&](const auto& user) { return user.first == name; });
    };
    for (const std::string& name : chosen.kept_users) {
        if (!is_user(name) && !is_thumbprint(name))
            throw usage_error{fmt::format(
                "--keep-for '{}' needs a --user of that name, or must be a certificate's SHA-1 thumbprint", name)};
    }
    for (const std::string& name : chosen.administrators) {
        if (!is_user(name)) throw usage_error{fmt::format("--admin '{}' needs a --user of that name", name)};
    }
}

/// Nothing after --help.
std::optional<settings> parse(int count, char** words) {
    settings chosen;
    command_line line{"durable_server"};
    line.footer("MIRROR_PASSWORD in the environment is the copy's password. A server that another has taken over from "
                "exits with 3.");
    line.add_option("--store", chosen.store, "the directory for subscriptions and the server's certificate");
    line.add_number("--port", chosen.port, 0, 65'535, "0 picks a free one");
    line.add_repeatable(
        "--user", [&](const std::string& text) { chosen.users.push_back(parse_user(text)); },
        "NAME:PASSWORD of a user who may log in, beside anonymous ones; repeatable");
    line.add_repeatable(
        "--keep-for", [&](const std::string& name) { chosen.kept_users.insert(name); },
        "keep a user's data while their client is away, though it does not ask. The name of a --user, or the SHA-1 "
        "thumbprint of a user's certificate; repeatable");
    line.add_flag("--keep-anonymous", chosen.keep_anonymous,
                  "the same for anonymous clients, each by the ApplicationUri that its signed channel proves");
    line.add_number("--keep-seconds", chosen.terms.lifetime, 1, UINT32_MAX,
                    "how long kept data waits for a client; by default 30 days");
    line.add_number("--keep-values", chosen.terms.min_queue_size, 1, UINT32_MAX,
                    "how many values are kept for each user and node; by default 1,000,000");
    line.add_repeatable(
        "--admin", [&](const std::string& name) { chosen.administrators.insert(name); },
        "let that user list and erase everyone's durable subscriptions; repeatable");
    line.add_number("--quota", chosen.quota_mebibytes, 4, 1U << 30U,
                    "the most MiB that the store may take; by default its disk's room");
    line.add_number("--commit-interval", chosen.commit_interval, 1, 86'400'000,
                    "the most ms of values that a power cut may take; a longer one writes less to the disk");
    line.add_flag("--report-downtime", chosen.report_downtime,
                  "after a restart, give each durable data item a Bad status for the time that nothing was sampled, as "
                  "kept items always get");
    line.add_flag("--allow-insecure", chosen.allow_insecure,
                  "permit passwords and anonymous transfer on an unsecured channel, for trials");
    line.add_option("--listen", chosen.address, "an address instead of 127.0.0.1");
    line.add_repeatable(
        "--trust", [&](const std::string& file) { chosen.trusted.push_back(read_certificate_file(file)); },
        "a file with a client's or user's certificate, in DER; repeatable. Without any, all are accepted");
    line.add_option("--mirror", chosen.mirror, "keep a copy for a standby, at redis://HOST[:PORT][?store=NAME]");
    line.add_flag("--mirror-wait", chosen.mirroring.sync_waits, "publish only what that copy has");
    line.add_flag("--promote", chosen.mirroring.promote,
                  "take over from the server that wrote that copy; for one start only");
    line.add_number("--numbers-skipped", chosen.mirroring.numbers_skipped, 0, 1U << 28U,
                    "by how much that advances sequence numbers; 0 only if that server always had --mirror-wait");
    if (!line.read(count, words)) return std::nullopt;

    if (chosen.store.empty() || line.count("--port") == 0) throw usage_error{"--store and --port are required"};
    if (line.count("--mirror") != 0 && chosen.mirror.empty()) throw usage_error{"--mirror needs a URL"};
    if (chosen.address.empty()) throw usage_error{"--listen needs an address"};
    if (chosen.mirror.empty() && (chosen.mirroring.promote || chosen.mirroring.sync_waits))
        throw usage_error{"--promote and --mirror-wait need --mirror"};
    if (!chosen.keeps_anyone() && line.count("--keep-seconds") + line.count("--keep-values") != 0)
        throw usage_error{"--keep-seconds and --keep-values need --keep-for or --keep-anonymous"};
    check_names(chosen);
    return chosen;
}

server_handle configure(const settings& chosen, const credentials& own) {
    std::vector<UA_ByteString> trusted;
    trusted.reserve(chosen.trusted.size());
    for (const std::string& certificate : chosen.trusted) trusted.push_back(ua_text(certificate));
    std::vector<UA_UsernamePasswordLogin> logins;
    logins.reserve(chosen.users.size());
    for (const auto& [name, password] : chosen.users) logins.push_back({ua_text(name), ua_text(password)});

    const UA_ByteString certificate = ua_text(own.certificate);
    const UA_ByteString key = ua_text(own.key);
    UA_ServerConfig config{};
    config.logging = warning_logger();
    require(UA_ServerConfig_setDefaultWithSecurityPolicies(&config, chosen.port, &certificate, &key, trusted.data(),
                                                           trusted.size(), nullptr, 0, nullptr, 0),
            "load the certificates");
    if (trusted.empty()) accept_all_certificates(config);
    require(UA_AccessControl_default(&config, true, nullptr, logins.size(), logins.data()), "add the users");
    set_text(config.applicationDescription.applicationUri, application_uri);
    set_text(config.applicationDescription.applicationName.text, "duraq durable_server");
    config.allowNonePolicyPassword = chosen.allow_insecure;
    config.publishingIntervalLimits.min = 10;
    config.samplingIntervalLimits.min = 10;
    return make_server(config, chosen.address, chosen.port);
}

} // namespace

int main(int count, char** words) {
    return run_main("durable_server", [&] {
        const std::optional<settings> parsed = parse(count, words);
        if (!parsed) return 0;
        const settings& chosen = *parsed;
        const credentials own{chosen.store, application_uri, chosen.address};
        const server_handle server = configure(chosen, own);
        plant simulated{server.get()};
        if (!chosen.administrators.empty()) administration::add_to(server.get(), chosen.administrators);
        try {
            enable_durability(server.get(), chosen);
        } catch (const duraq::error& failure) {
            if (failure.code() != duraq::errc::fenced) throw;
            return fmt::print(stderr, "durable_server: {}\n", failure.what()), exit_fenced;
        }
        own.keep();
        serve(server.get());
        const auto mirror = duraq::open62541::statistics(server.get()).mirror;
        return mirror && mirror->state == duraq::mirror_state::fenced ? exit_fenced : 0;
    });
}
