#pragma once

#include "open62541_server.hpp"
#include "temporary_directory.hpp"

#include <open62541/client.h>
#include <open62541/client_config_default.h>
#include <open62541/client_highlevel.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// A server in a child process, and open62541's own client, for the demo and the benchmark.
namespace examples {

/// Starts a program that calls serve(), and ends it with SIGKILL.
class child_server {
public:
    child_server(std::vector<std::string> command, const std::string& log_path) {
        std::vector<char*> words;
        words.reserve(command.size() + 1);
        for (std::string& word : command) words.push_back(word.data());
        words.push_back(nullptr);
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_CLOEXEC) == 0) pid_ = ::fork();
        if (pid_ < 0) throw std::runtime_error{"could not start a process"};
        if (pid_ == 0) {
            ::prctl(PR_SET_PDEATHSIG, SIGKILL);
            ::dup2(ends[1], STDOUT_FILENO);
            ::dup2(::open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600), STDERR_FILENO);
            ::execv(words[0], words.data());
            ::_exit(127);
        }
        ::close(ends[1]);
        std::string line;
        for (char next = 0; ::read(ends[0], &next, 1) == 1 && next != '\n';) line += next;
        ::close(ends[0]);
        url_ = line.substr(line.rfind(' ') + 1);
        if (!url_.empty()) return;
        kill();
        std::ifstream log{log_path};
        for (std::string next; std::getline(log, next);) line = next;
        throw std::runtime_error{fmt::format("{} did not start: {}", command.front(), line)};
    }
    child_server(const child_server&) = delete;
    child_server& operator=(const child_server&) = delete;
    ~child_server() { kill(); }

    [[nodiscard]] const std::string& url() const noexcept { return url_; }
    [[nodiscard]] pid_t pid() const noexcept { return pid_; }

private:
    void kill() const noexcept {
        ::kill(pid_, SIGKILL);
        ::waitpid(pid_, nullptr, 0);
    }

    pid_t pid_ = -1;
    std::string url_;
};

struct delete_client {
    void operator()(UA_Client* client) const noexcept { UA_Client_delete(client); }
};
using client_handle = std::unique_ptr<UA_Client, delete_client>;

/// Anonymous, and without security.
inline client_handle connect(const child_server& server) {
    static UA_Logger silence{[](void*, UA_LogLevel, UA_LogCategory, const char*, va_list) {}, nullptr, nullptr};
    UA_ClientConfig config{};
    config.logging = &silence;
    config.timeout = 600'000;
    require(UA_ClientConfig_setDefault(&config), "configure a client");
    client_handle client{UA_Client_newWithConfig(&config)};
    if (!client) throw std::runtime_error{"could not make a client"};
    require(UA_Client_connect(client.get(), server.url().c_str()), "connect");
    return client;
}

inline void write_number(UA_Client* client, std::string_view name, double number) {
    UA_Variant value{};
    UA_Variant_setScalar(&value, &number, &UA_TYPES[UA_TYPES_DOUBLE]);
    require(UA_Client_writeValueAttribute(client, named_node(name), &value), "write a value");
}

inline void set_durable(UA_Client* client, UA_UInt32 subscription, UA_UInt32 hours) {
    std::array<UA_Variant, 2> input{};
    UA_Variant_setScalar(input.data(), &subscription, &UA_TYPES[UA_TYPES_UINT32]);
    UA_Variant_setScalar(&input[1], &hours, &UA_TYPES[UA_TYPES_UINT32]);
    require(UA_Client_call(client, standard_node(UA_NS0ID_SERVER),
                           standard_node(UA_NS0ID_SERVER_SETSUBSCRIPTIONDURABLE), input.size(), input.data(), nullptr,
                           nullptr),
            "make the subscription durable");
}

} // namespace examples
