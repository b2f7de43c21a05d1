#include "settings.hpp"

#include "../../examples/support/command_line.hpp"
#include "certificate.hpp"
#include "text_file.hpp"
#include "toml_file.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gateway {
namespace {

using examples::command_line;
using examples::whole_number;
using text_list = std::vector<std::string>;

constexpr std::size_t max_name_bytes = 200;
constexpr std::size_t max_password_bytes = 1000;
constexpr std::uint32_t max_keep_days = 3650;

/// Flag values that become settings only together with other flags.
struct typed_words {
    text_list users;
    text_list user_certificates;
    text_list writers;
    text_list kept;
    std::string users_file;
    std::string upstream_password_file;
    bool keeps_anonymous = false;
    bool only_checks = false;
    std::chrono::days keep_days = std::chrono::floor<std::chrono::days>(duraq::keep_terms{}.lifetime);
    duraq::keep_terms terms;
};

void add_list(command_line& line, const std::string& flag, text_list& target, const std::string& form,
              const std::string& purpose) {
    // Without extra arguments, CLI11 does not read a password in brackets as a list.
    line.add_option(flag, target, purpose + "; repeatable")->take_all()->allow_extra_args(false)->type_name(form);
}

void add_upstream_flags(command_line& line, upstream_settings& chosen, typed_words& typed) {
    line.option_defaults()->group("The upstream server");
    line.add_option("--upstream", chosen.url, "its address, such as opc.tcp://plc:4840")->type_name("URL");
    line.add_option("--upstream-user", chosen.user, "the gateway's login there; anonymous without it")
        ->type_name("NAME");
    line.add_option("--upstream-password", chosen.password, "that login's password");
    line.add_option("--upstream-password-file", typed.upstream_password_file, "a file with that password")
        ->type_name("FILE");
    line.add_number("--upstream-timeout", chosen.timeout, 1, 100,
                    "seconds of silence that mean a lost line; default 10");
    line.add_number("--upstream-interval", chosen.publishing_interval, 1, 10'000,
                    "ms between its messages with new values; default 100");
    line.add_number("--upstream-queue", chosen.queue_size, 2, 1'000'000,
                    "values that it is asked to hold for each item; default 1000");
    line.add_number("--upstream-lifetime", chosen.lifetime, 10, 86'400,
                    "seconds that it is asked to go on sampling without the gateway; default 600");
    line.add_number("--max-items", chosen.max_items, 1, 100'000, "the most items to monitor there; default 100000");
}

void add_client_flags(command_line& line, settings& chosen, typed_words& typed) {
    line.option_defaults()->group("Clients");
    line.add_option("--listen", chosen.address, "the address for clients; default 127.0.0.1, and 0.0.0.0 is every one")
        ->type_name("ADDRESS");
    line.add_number("--port", chosen.port, 0, 65'535, "default 4841; 0 picks a free one");
    add_list(line, "--user", typed.users, "NAME:PASSWORD", "a user who may log in");
    line.add_option("--users-file", typed.users_file, "a file with one NAME:PASSWORD a line")->type_name("FILE");
    add_list(line, "--user-certificate", typed.user_certificates, "NAME:FILE",
             "a user who logs in with this certificate");
    line.add_flag("--anonymous", chosen.allows_anonymous, "let clients in without a login");
    add_list(line, "--writer", typed.writers, "NAME", "a user who may write values and call methods");
    line.add_number("--max-sessions", chosen.max_sessions, 1, 500, "default 100");
    line.add_number("--max-requests", chosen.max_requests, 1, 10'000,
                    "of one session, that may wait for the upstream server; default 200");

    line.option_defaults()->group("Keeping data");
    line.add_option("--store", chosen.store, "the directory for data and certificates")->type_name("DIRECTORY");
    add_list(line, "--keep-for", typed.kept, "NAME[,TERM=N]",
             "keep this user's data while its client is away. Own terms: days, values, and speed, where 0 sends a "
             "backlog as fast as the client asks");
    line.add_flag("--keep-anonymous", typed.keeps_anonymous, "the same for anonymous clients, by their ApplicationUri");
    line.add_number("--keep-days", typed.keep_days, 1, max_keep_days, "how long data waits; default 30");
    line.add_number("--keep-values", typed.terms.min_queue_size, 2, UINT32_MAX,
                    "how many values wait for each user and node; default 1000000");
    line.add_number("--quota", chosen.quota_mebibytes, 4, 1U << 30U,
                    "the most MiB for the store; default its disk's room");
    line.add_number("--sync-interval", chosen.sync_interval, 1, 86'400'000,
                    "ms between writes to the disk; default 100");
}

void add_general_flags(command_line& line, settings& chosen, typed_words& typed) {
    line.set_config("--config", "", "a TOML file with any of these flags, such as port = 4841")->type_name("FILE");
    line.config_formatter(std::make_shared<toml_file>(line));
    line.add_flag("--check", typed.only_checks, "check the settings, show the main ones, and stop");
    line.add_flag("--version")->description("show the version")->configurable(false);
    line.add_flag("--allow-insecure", chosen.allows_insecure, "permit plain channels and passwords, on both sides");
    line.add_option("--metrics", chosen.metrics_file, "write Prometheus metrics to this file")->type_name("FILE");
    line.add_number("--metrics-interval", chosen.metrics_interval, 1, 86'400,
                    "seconds between those writes; default 15");
    line.add_flag("--verbose", chosen.is_verbose, "also log what the OPC UA stack says");
}

/// A stray word may be part of a password, so only a flag's name is quoted.
void refuse_extras(const command_line& line) {
    const text_list extras = line.remaining();
    if (extras.empty()) return;
    if (!extras.front().starts_with("--"))
        throw usage_error{
            "a word follows no flag; put a value that has spaces in quotes, and repeat a flag for each value"};
    throw usage_error{
        fmt::format("'{}' is not an option here", extras.front().substr(0, extras.front().find_first_of("=: ")))};
}

void split_url(upstream_settings& chosen) {
    constexpr std::string_view scheme = "opc.tcp://";
    if (chosen.url.find('@') != std::string::npos)
        throw usage_error{"--upstream takes no login; use --upstream-user and --upstream-password-file"};
    const usage_error mistake{fmt::format("--upstream needs an address such as opc.tcp://plc:4840, not '{}'",
                                          chosen.url.substr(0, max_name_bytes))};
    if (!chosen.url.starts_with(scheme) || chosen.url.size() > 1000 || chosen.url.find(' ') != std::string::npos)
        throw usage_error{mistake};
    std::string host = chosen.url.substr(scheme.size());
    const std::size_t slash = std::min(host.find('/'), host.size());
    chosen.path = host.substr(slash);
    host.resize(slash);
    if (const std::size_t colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']')) {
        chosen.port =
            static_cast<std::uint16_t>(whole_number("the port in --upstream", host.substr(colon + 1), 1, 65'535));
        host.resize(colon);
    }
    chosen.host = host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
    if (chosen.host.empty()) throw usage_error{mistake};
}

/// Nobody would notice a leading or trailing space in a file.
void refuse_outer_space(std::string_view text, const std::string& place) {
    if (trimmed(text) != text)
        throw usage_error{fmt::format("{}: a name or password begins or ends with a space; remove that", place)};
}

void read_upstream_login(upstream_settings& chosen, const std::string& password_file) {
    if (!password_file.empty()) {
        if (!chosen.password.empty())
            throw usage_error{"give --upstream-password or --upstream-password-file, not both"};
        const std::vector<text_line> lines = lines_of(password_file);
        if (lines.size() != 1) throw usage_error{fmt::format("{} must hold one line: the password", password_file)};
        refuse_outer_space(lines.front().text, lines.front().place);
        chosen.password = lines.front().text;
    }
    if (chosen.user.empty() && !chosen.password.empty())
        throw usage_error{"an upstream password needs --upstream-user"};
    if (!chosen.user.empty() && chosen.password.empty())
        throw usage_error{"--upstream-user needs --upstream-password-file or --upstream-password"};
    if (chosen.password.size() > max_password_bytes) throw usage_error{"the upstream password is over 1000 bytes"};
}

std::pair<std::string, std::string> split_login(const std::string& text, const std::string& place,
                                                std::string_view form) {
    const std::size_t colon = text.find(':');
    if (colon == 0 || colon == std::string::npos || colon + 1 == text.size())
        throw usage_error{fmt::format("{} needs {}, neither of them empty", place, form)};
    if (colon > max_name_bytes || text.size() - colon - 1 > max_password_bytes)
        throw usage_error{fmt::format("{}: a name has at most 200 bytes, and what follows it 1000", place)};
    if (text.find(',') < colon) throw usage_error{fmt::format("{}: a name cannot have a comma", place)};
    return {text.substr(0, colon), text.substr(colon + 1)};
}

void add_user(settings& chosen, user added) {
    if (added.password == "...")
        throw usage_error{fmt::format("choose a password for '{}' in place of the three dots", added.name)};
    for (const user& known : chosen.users) {
        if (known.name == added.name) throw usage_error{fmt::format("the user '{}' is given twice", added.name)};
        if (!added.thumbprint.empty() && known.thumbprint == added.thumbprint)
            throw usage_error{fmt::format("'{}' and '{}' have the same certificate", known.name, added.name)};
    }
    chosen.users.push_back(std::move(added));
}

void read_users(settings& chosen, const typed_words& typed) {
    for (const std::string& text : typed.users) {
        const auto [name, password] = split_login(text, "--user", "NAME:PASSWORD");
        add_user(chosen, {name, password});
    }
    for (const text_line& line : typed.users_file.empty() ? std::vector<text_line>{} : lines_of(typed.users_file)) {
        if (trimmed(line.text).starts_with('#')) continue;
        const auto [name, password] = split_login(line.text, line.place, "NAME:PASSWORD");
        refuse_outer_space(name, line.place);
        refuse_outer_space(password, line.place);
        add_user(chosen, {name, password});
    }
    for (const std::string& text : typed.user_certificates) {
        const auto [name, file] = split_login(text, "--user-certificate", "NAME:FILE");
        const certificate own{examples::read_file(file)};
        if (!own) throw usage_error{fmt::format("{} holds no certificate in DER or PEM", file)};
        add_user(chosen, {.name = name, .thumbprint = own.thumbprint()});
    }
    if (chosen.users.empty() && !chosen.allows_anonymous)
        throw usage_error{"nobody could log in; give --user, --users-file, --user-certificate or --anonymous"};
}

/// A misspelt name would keep nothing, and nobody would notice before the first outage.
user& user_named(settings& chosen, std::string_view flag, std::string_view name) {
    const auto found = std::ranges::find(chosen.users, name, &user::name);
    if (found != chosen.users.end()) return *found;
    // A password may follow a colon, so the message leaves that part out.
    const std::size_t colon = name.find(':');
    throw usage_error{fmt::format("{} '{}{}' needs a user of that name", flag, name.substr(0, colon),
                                  colon == std::string_view::npos ? "" : ":...")};
}

void set_term(duraq::keep_terms& terms, std::string_view term) {
    const std::string_view key = term.substr(0, term.find('='));
    const auto number = [&](std::uint32_t least, std::uint32_t most) {
        const std::string_view word = term.substr(std::min(key.size() + 1, term.size()));
        return static_cast<std::uint32_t>(whole_number(fmt::format("'{}' in --keep-for", key), word, least, most));
    };
    if (key == "days") {
        terms.lifetime = std::chrono::days{number(1, max_keep_days)};
    } else if (key == "values") {
        terms.min_queue_size = number(2, UINT32_MAX);
    } else if (key == "speed") {
        const double speed = number(0, 1'000'000);
        if (speed == 1) throw usage_error{"at speed=1 in --keep-for, a client would never catch up"};
        terms.pace = speed == 0 ? std::nullopt : std::optional{duraq::backlog_pace{.speed = speed}};
    } else {
        throw usage_error{fmt::format("'{}' in --keep-for is no term; there are days, values and speed", key)};
    }
}

void read_rights(settings& chosen, const typed_words& typed) {
    for (const std::string& name : typed.writers) user_named(chosen, "--writer", name).may_write = true;
    for (const std::string& text : typed.kept) {
        const text_list parts = CLI::detail::split(text, ',');
        duraq::keep_terms& terms = user_named(chosen, "--keep-for", trimmed(parts.front())).kept.emplace(typed.terms);
        for (const std::string& term : std::span{parts}.subspan(1)) set_term(terms, trimmed(term));
    }
    if (typed.keeps_anonymous && !chosen.allows_anonymous) throw usage_error{"--keep-anonymous needs --anonymous"};
    if (typed.keeps_anonymous) chosen.anonymous_kept = typed.terms;
}

std::string keeping_text(const std::optional<duraq::keep_terms>& terms) {
    if (!terms) return "not kept";
    return fmt::format("kept for {} days and {} values", std::chrono::floor<std::chrono::days>(terms->lifetime).count(),
                       terms->min_queue_size);
}

void show(const settings& chosen) {
    const auto say = [](const std::string& text) { fmt::print("{}\n", duraq::printable(text)); };
    say(fmt::format("upstream: {} as {}", chosen.upstream.url,
                    chosen.upstream.user.empty() ? "an anonymous user" : chosen.upstream.user));
    say(fmt::format("clients: port {} of {}", chosen.port, chosen.address));
    say(fmt::format("store: {}", chosen.store));
    say(chosen.quota_mebibytes != 0 ? fmt::format("quota: {} MiB", chosen.quota_mebibytes) : "quota: none");
    say(fmt::format("metrics: {}", chosen.metrics_file.empty() ? "none" : chosen.metrics_file));
    say(fmt::format("plain channels: {}", chosen.allows_insecure ? "permitted" : "refused"));
    for (const user& one : chosen.users)
        say(fmt::format("user {}: {}, {}", one.name, one.may_write ? "writes" : "reads", keeping_text(one.kept)));
    if (chosen.allows_anonymous) say(fmt::format("anonymous clients: read, {}", keeping_text(chosen.anonymous_kept)));
}

/// Other users of this machine can read a program's arguments.
void hide_passwords(std::span<char*> words) {
    bool is_secret = false;
    for (char* word : words) {
        const std::string_view text = word;
        const std::string_view flag = text.substr(0, text.find('='));
        const bool takes_secret = !is_secret && (flag == "--user" || flag == "--upstream-password");
        if (is_secret) std::fill_n(word, text.size(), '*');
        if (takes_secret && flag != text) std::fill(word + flag.size() + 1, word + text.size(), '*');
        is_secret = takes_secret && flag == text;
    }
}

} // namespace

std::optional<settings> read_settings(int count, char** words) {
    settings chosen;
    typed_words typed;
    command_line line{"duraq-gateway", "Stands before an OPC UA server, and gives its clients durable subscriptions."};
    line.allow_extras();
    add_general_flags(line, chosen, typed);
    add_upstream_flags(line, chosen.upstream, typed);
    add_client_flags(line, chosen, typed);
    if (!line.read(count, words)) return std::nullopt;
    hide_passwords({words, static_cast<std::size_t>(count)});
    refuse_extras(line);
    if (line.count("--version") != 0) {
        fmt::print("duraq-gateway {}\n", DURAQ_VERSION);
        return std::nullopt;
    }

    if (chosen.upstream.url.empty() || chosen.store.empty()) throw usage_error{"--upstream and --store are required"};
    if (chosen.address.empty() || std::ranges::count(chosen.address, ':') == 1)
        throw usage_error{"--listen needs an address alone, such as 0.0.0.0; --port takes the port"};
    typed.terms.lifetime = typed.keep_days;
    if (typed.kept.empty() && !typed.keeps_anonymous && line.count("--keep-days") + line.count("--keep-values") != 0)
        throw usage_error{"--keep-days and --keep-values need --keep-for or --keep-anonymous"};
    split_url(chosen.upstream);
    read_upstream_login(chosen.upstream, typed.upstream_password_file);
    read_users(chosen, typed);
    read_rights(chosen, typed);
    if (!typed.only_checks) return chosen;
    show(chosen);
    return std::nullopt;
}

} // namespace gateway
