#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/storage/detail/redis_connection.hpp>
#include <duraq/storage/detail/redis_script.hpp>
#include <duraq/storage/detail/redis_settings.hpp>
#include <duraq/storage/redis_options.hpp>
#include <duraq/storage/shared_concept.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace duraq::detail::redis {

/// Runs the script on whichever server has one store's keys. It connects when it must, and follows redirects.
class client {
public:
    client(std::string_view location, redis_options options) : url_{location}, options_{std::move(options)} {
        require_timeout(options_.timeout);
        if (url_.password.empty()) url_.password = options_.password;
        if (url_.password.empty() && !url_.user.empty())
            fail(errc::invalid_argument, "the URL of '{}' has a user but no password; write :PASSWORD@", name_);
    }

    [[nodiscard]] const std::string& name() const noexcept { return name_; }
    [[nodiscard]] const std::string& prefix() const noexcept { return prefix_; }
    /// This client's unique id, which is also the name of its connections.
    [[nodiscard]] const std::string& id() const noexcept { return id_; }

    /// The call may run more than once. `numbers` are the script's arguments after the writer's name.
    reply run(std::string_view verb, const std::array<std::uint64_t, 3>& numbers, const arguments& tail) {
        const auto send = [&](connection& server) {
            return server.ask({"EVALSHA", script_id_, "3", prefix_ + "state", prefix_ + "records", prefix_ + "order",
                               verb, id_, std::to_string(numbers[0]), std::to_string(numbers[1]),
                               std::to_string(numbers[2])},
                              tail);
        };
        std::string cause;
        bool asking = false;
        for (std::size_t tries = 0; tries < max_redirects + url_.hosts.size(); ++tries) {
            try {
                connection& server = server_ ? *server_ : connect();
                if (std::exchange(asking, false)) server.ask({"ASKING"});
                reply answer = send(server);
                if (!calls_for_another_try(answer, server.peer().host)) return answer;
                asking = answer.kind() == "ASK";
                cause = answer.text();
            } catch (const connection_lost& failure) {
                // The server may have closed an idle connection, so try again with a new connection.
                const bool gives_up = !server_ || failure.timed_out;
                cause = failure.what();
                move_on();
                if (gives_up) break;
            }
        }
        fail_unreachable(cause);
    }

    /// Throws unless enough replicas have all that this connection has written. False means: write and ask again.
    [[nodiscard]] bool wait_for_replicas() {
        if (options_.replicas == 0) return true;
        const auto patience = std::max<std::int64_t>(options_.timeout.count() / 2, 1);
        const reply answer = ask({"WAIT", std::to_string(options_.replicas), std::to_string(patience)});
        if (answer.kind() == "NOPERM") refuse_login(answer.kind(), "this user must be allowed to run WAIT");
        if (answer.is_error()) fail(errc::storage_failure, "the server of '{}' refuses WAIT: {}", name_, answer.text());
        if (const long long count = answer.integer(); std::cmp_less(count, options_.replicas))
            fail(errc::storage_failure, "only {} of {} replicas of '{}' confirmed a batch", count, options_.replicas,
                 name_);
        // A server that has never had a replica counts no writes, so its first answer can come while one is still
        // loading.
        return std::exchange(has_seen_replicas_, true);
    }

    /// Whether a client with this id is connected. Also false if the server will not say. Call run() first.
    [[nodiscard]] bool is_connected(std::string_view other_id) {
        return !other_id.empty() &&
               ask({"CLIENT", "LIST"}).text().find(fmt::format(" name={} ", other_id)) != std::string_view::npos;
    }

private:
    static constexpr std::size_t max_redirects = 8;

    [[noreturn]] void fail_unreachable(std::string_view cause) const {
        fail(errc::storage_failure, "cannot reach '{}': {}", name_, cause);
    }

    reply ask(std::initializer_list<std::string_view> words) {
        try {
            return (server_ ? *server_ : connect()).ask(words);
        } catch (const connection_lost& failure) {
            move_on();
            fail_unreachable(failure.what());
        }
    }

    /// The next connection starts with another of the URL's hosts.
    void move_on() noexcept {
        server_.reset();
        std::rotate(url_.hosts.begin(), url_.hosts.begin() + 1, url_.hosts.end());
    }

    bool calls_for_another_try(const reply& answer, const std::string& from_host) {
        const std::string_view kind = answer.kind();
        if (kind == "MOVED" || kind == "ASK") {
            const std::string_view target = answer.text().substr(answer.text().rfind(' ') + 1);
            const std::size_t colon = target.rfind(':');
            const auto port = number_in<std::uint16_t>(target.substr(colon + 1));
            if (colon == std::string_view::npos || !port) return false;
            redirect_ = {colon == 0 ? from_host : std::string{target.substr(0, colon)}, *port};
            server_.reset();
        } else if (kind == "TRYAGAIN" || kind == "CLUSTERDOWN" || kind == "LOADING") {
            std::this_thread::sleep_for(std::min(options_.timeout / 16, std::chrono::milliseconds{50}));
        } else if (kind == "NOSCRIPT") {
            server_.reset();
        } else if (kind == "READONLY" || kind == "MASTERDOWN") {
            move_on();
        } else {
            return false;
        }
        return true;
    }

    connection& connect() {
        has_seen_replicas_ = false;
        if (const auto target = std::exchange(redirect_, std::nullopt)) return server_.emplace(greeted(*target));
        for (std::size_t left = url_.hosts.size();; move_on()) {
            try {
                return server_.emplace(greeted(url_.hosts.front()));
            } catch (const connection_lost&) {
                if (--left == 0) throw;
            }
        }
    }

    connection greeted(const address& to) {
        connection server{to, options_.timeout};
        if (!url_.password.empty()) {
            const reply answer = url_.user.empty() ? server.ask({"AUTH", url_.password})
                                                   : server.ask({"AUTH", url_.user, url_.password});
            if (answer.text().starts_with("ERR max number of clients"))
                throw connection_lost{to.text() + " has too many clients", false};
            // Report only the error's first word, since the rest may quote the password.
            if (answer.is_error()) refuse_login(answer.kind(), "check the user and the password");
        }
        // This command goes first, so that a missing password is not reported as a missing database.
        set_up(server, "CLIENT SETNAME", {"CLIENT", "SETNAME", id_});
        if (url_.database != 0) set_up(server, "SELECT", {"SELECT", std::to_string(url_.database)});
        // A replica's answers may be out of date. In a cluster it redirects instead.
        const reply greeting = set_up(server, "HELLO", {"HELLO", "2"});
        if (greeting.field("role") != "master" && greeting.field("mode") != "cluster")
            throw connection_lost{to.text() + " is a replica", false};
        script_id_ = set_up(server, "scripts", {"SCRIPT", "LOAD", script}).text();
        for (const std::string& risk : risky_settings(server, options_.replicas)) warn_once(risk);
        return server;
    }

    /// Throws if the server refuses the command.
    reply set_up(connection& server, std::string_view command, std::initializer_list<std::string_view> words) const {
        reply answer = server.ask(words);
        if (!answer.is_error()) return answer;
        if (answer.kind() == "NOAUTH") refuse_login(answer.kind(), "it needs a password");
        if (answer.kind() == "NOPERM")
            refuse_login(answer.kind(), fmt::format("this user must be allowed to run {}", command));
        if (command == "SELECT" && answer.kind() == "ERR")
            fail(errc::invalid_argument, "the server of '{}' has no database {}: {}", name_, url_.database,
                 answer.text());
        throw connection_lost{fmt::format("{} refuses {}: {}", server.peer().text(), command, answer.text()), false};
    }

    [[noreturn]] void refuse_login(std::string_view kind, std::string_view remedy) const {
        fail(errc::access_denied, "the server of '{}' refuses access ({}); {}", name_, kind, remedy);
    }

    void warn_once(const std::string& risk) {
        if (std::ranges::count(warned_, risk) != 0) return;
        warned_.push_back(risk);
        write_log(options_.log, log_level::warning, "the server of '{}': {}", name_, risk);
    }

    url url_;
    redis_options options_;
    std::string name_ = url_.without_login();
    /// The braces make a hash tag, which keeps a store's keys on one node of a cluster.
    std::string prefix_ = "duraq:{" + url_.store + "}:";
    std::string id_ = fmt::format("duraq-{:016x}", os::random_word());
    std::string script_id_;
    std::optional<address> redirect_;
    std::optional<connection> server_;
    /// Whether the replicas have confirmed a WAIT on this connection.
    bool has_seen_replicas_ = false;
    std::vector<std::string> warned_;
};

} // namespace duraq::detail::redis
