#pragma once

#include "../../examples/support/temporary_directory.hpp"

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/storage/detail/redis_connection.hpp>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace testing {

/// A real redis-server, or what REDIS_SERVER names, on a free loopback port. It ends with the thread that started it.
class redis_server {
public:
    /// Settings with which it loses nothing.
    static inline const std::vector<std::string> safe{"--appendonly", "yes", "--appendfsync", "always"};

    explicit redis_server(std::vector<std::string> settings = safe) : settings_{std::move(settings)} {
        // Another process may take the port between the probe and the start.
        for (int tries = 1; !try_start(port_ = free_port()); ++tries) {
            if (tries == 3) fail();
        }
    }
    redis_server(const redis_server&) = delete;
    redis_server& operator=(const redis_server&) = delete;
    ~redis_server() { kill(); }

    [[nodiscard]] std::string port() const { return std::to_string(port_); }
    [[nodiscard]] std::string address() const { return "127.0.0.1:" + port(); }
    [[nodiscard]] std::string url(const std::string& store = "plant") const {
        return "redis://" + address() + "?store=" + store;
    }

    duraq::detail::redis::reply ask(std::initializer_list<std::string_view> words,
                                    const duraq::detail::redis::arguments& tail = {}) const {
        return duraq::detail::redis::connection{{"127.0.0.1", port_}, std::chrono::minutes{1}}.ask(words, tail);
    }

    void start() {
        if (id_ == 0 && !try_start(port_)) fail();
    }

    void kill() noexcept {
        if (id_ == 0) return;
        ::kill(id_, SIGKILL);
        waitpid(std::exchange(id_, 0), nullptr, 0);
    }

    /// Kills it, and deletes its files.
    void wipe() {
        kill();
        std::filesystem::remove_all(directory_ / "data");
    }

    void pause() const {
        ::kill(id_, SIGSTOP);
        waitpid(id_, nullptr, WUNTRACED);
    }

    void resume() const { ::kill(id_, SIGCONT); }

    /// Below the ports that the kernel hands to clients, so that it stays free while the server is down.
    static std::uint16_t free_port() {
        for (;;) {
            const auto port = static_cast<std::uint16_t>(20'000 + (duraq::detail::os::random_word() % 10'000));
            const sockaddr_in place{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
            const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
            const bool is_free = bind(probe, reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0;
            close(probe);
            if (is_free) return port;
        }
    }

private:
    [[nodiscard]] std::string log() const {
        std::ostringstream text;
        text << std::ifstream{directory_ / "log"}.rdbuf();
        return text.str();
    }

    [[noreturn]] void fail() const { throw std::runtime_error{"redis-server is missing or does not start: " + log()}; }

    bool try_start(std::uint16_t port) {
        std::filesystem::create_directories(directory_ / "data");
        const char* program = std::getenv("REDIS_SERVER");
        std::vector<std::string> words{program != nullptr ? program : "redis-server"};
        words.insert(words.end(), {"--bind", "127.0.0.1", "--port", std::to_string(port)});
        words.insert(words.end(), {"--dir", directory_ / "data", "--save", ""});
        words.insert(words.end(), settings_.begin(), settings_.end());
        std::vector<char*> pointers(words.size() + 1);
        std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });

        const int output = open((directory_ / "log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        id_ = fork();
        if (id_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(output, stream);
            execvp(pointers.front(), pointers.data());
            _exit(127);
        }
        close(output);
        if (id_ < 0) return id_ = 0, false;
        while (log().find("Ready to accept connections") == std::string::npos) {
            if (waitpid(id_, nullptr, WNOHANG) == id_) return id_ = 0, false;
            std::this_thread::sleep_for(std::chrono::milliseconds{2});
        }
        return true;
    }

    examples::temporary_directory directory_;
    std::vector<std::string> settings_;
    std::uint16_t port_ = 0;
    pid_t id_ = 0;
};

} // namespace testing
