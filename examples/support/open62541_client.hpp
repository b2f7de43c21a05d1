#pragma once

#include "child_process.hpp"
#include "open62541_server.hpp"
#include "temporary_directory.hpp"

#include <open62541/client.h>
#include <open62541/client_config_default.h>
#include <open62541/client_highlevel.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

// A server in a child process, and open62541's own client, for the demo and the benchmark.
namespace examples {

/// A program that calls serve(). The constructor returns once it listens.
class child_server : public child_process {
public:
    child_server(const std::vector<std::string>& command, const std::string& log_path)
        : child_process{command, log_path + ".url", log_path} {
        std::string line;
        while (!std::getline(std::ifstream{log_path + ".url"}, line).good()) {
            if (has_ended()) {
                std::ifstream log{log_path};
                for (std::string next; std::getline(log, next);) line = next;
                throw std::runtime_error{fmt::format("{} did not start: {}", command.front(), line)};
            }
            std::this_thread::sleep_for(std::chrono::milliseconds{10});
        }
        std::filesystem::remove(log_path + ".url");
        url_ = line.substr(line.rfind(' ') + 1);
    }

    [[nodiscard]] const std::string& url() const noexcept { return url_; }

private:
    std::string url_;
};

struct delete_client {
    void operator()(UA_Client* client) const noexcept { UA_Client_delete(client); }
};
using client_handle = std::unique_ptr<UA_Client, delete_client>;

/// Without security.
inline client_handle make_client(UA_Logger* logger) {
    UA_ClientConfig config{};
    config.logging = logger;
    require(UA_ClientConfig_setDefault(&config), "configure a client");
    client_handle client{UA_Client_newWithConfig(&config)};
    if (!client) throw std::runtime_error{"could not make a client"};
    return client;
}

/// Anonymous, silent and patient.
inline client_handle connect(const child_server& server) {
    static UA_Logger silence{[](void*, UA_LogLevel, UA_LogCategory, const char*, va_list) {}, nullptr, nullptr};
    client_handle client = make_client(&silence);
    UA_Client_getConfig(client.get())->timeout = 600'000;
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
