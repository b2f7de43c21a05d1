#pragma once

#include "open62541_versions.hpp"

#include <duraq/core/printable.hpp>

#include <open62541/server.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

// Plain open62541, for the example, test and benchmark servers.
namespace examples {

inline void require(UA_StatusCode outcome, std::string_view action) {
    if (outcome != UA_STATUSCODE_GOOD)
        throw std::runtime_error{fmt::format("could not {}: {}", action, UA_StatusCode_name(outcome))};
}

inline std::string_view text_of(const UA_String& text) {
    return {reinterpret_cast<const char*>(text.data), text.length};
}

inline UA_NodeId named_node(std::string_view name, UA_UInt16 space = 1) {
    UA_NodeId id{space, UA_NODEIDTYPE_STRING, {}};
    id.identifier.string = ua_text(name);
    return id;
}

inline UA_NodeId standard_node(UA_UInt32 number) {
    return UA_NODEID_NUMERIC(0, number);
}

struct delete_server {
    void operator()(UA_Server* server) const noexcept { UA_Server_delete(server); }
};
using server_handle = std::unique_ptr<UA_Server, delete_server>;

inline std::atomic<bool> stopping = false;

/// Warnings and errors go to standard error. They quote clients, so they are made printable.
template <UA_LogLevel Least>
void log_warning(void* /*context*/, UA_LogLevel level, UA_LogCategory /*category*/, const char* format,
                 va_list values) noexcept {
    // A signal makes the event loop complain.
    if (level < Least || stopping) return;
    std::array<char, 512> line{};
    format_log_line(line, format, values);
    try {
        fmt::print(stderr, "open62541: {}\n", duraq::printable(line.data()));
    } catch (...) {
        std::fputs("open62541: a warning could not be printed\n", stderr);
    }
}

template <UA_LogLevel Least = UA_LOGLEVEL_WARNING>
UA_Logger* warning_logger() {
    static UA_Logger logger{log_warning<Least>, nullptr, nullptr};
    return &logger;
}

inline void set_text(UA_String& target, std::string_view text) {
    const UA_String source = ua_text(text);
    UA_String_clear(&target);
    require(UA_String_copy(&source, &target), "copy a setting");
}

/// open62541 sets SO_REUSEPORT, so it would share a port with another server and not say so.
inline bool is_taken(const std::string& address, std::uint16_t port) {
    addrinfo wanted{};
    wanted.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0) return false;
    const int probe = ::socket(found->ai_family, SOCK_STREAM, 0);
    const int yes = 1;
    ::setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    const bool taken = ::bind(probe, found->ai_addr, found->ai_addrlen) != 0 && errno == EADDRINUSE;
    ::close(probe);
    ::freeaddrinfo(found);
    return taken;
}

/// Takes over a default configuration, which would listen on every interface. Port 0 picks a free one.
inline server_handle make_server(UA_ServerConfig& config, const std::string& address, std::uint16_t port) {
    set_text(config.serverUrls[0], fmt::format("opc.tcp://{}:{}", address, port));
    server_handle server{UA_Server_newWithConfig(&config)};
    if (!server) throw std::runtime_error{"could not make the server"};
    if (is_taken(address, port)) throw std::runtime_error{fmt::format("port {} of {} is in use", port, address)};
    return server;
}

/// Prints where it listens, and serves until SIGTERM or SIGINT.
inline void serve(UA_Server* server) {
    for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { stopping = true; });
    const UA_ServerConfig& config = *UA_Server_getConfig(server);
    if (UA_Server_run_startup(server) != UA_STATUSCODE_GOOD) {
        throw std::runtime_error{
            fmt::format("could not listen on {}; is the address this machine's, and the port allowed?",
                        text_of(config.serverUrls[0]))};
    }
    fmt::print("listening on {}\n", text_of(config.applicationDescription.discoveryUrls[0]));
    std::fflush(stdout);
    while (!stopping) UA_Server_run_iterate(server, true);
    require(UA_Server_run_shutdown(server), "stop the server");
}

} // namespace examples
