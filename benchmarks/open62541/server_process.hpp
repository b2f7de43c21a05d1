#pragma once

#include "../../examples/support/open62541_client.hpp"

#include <chrono>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <string>
#include <vector>

// The benchmark's servers, as seen from outside.
namespace bench {

using clock_type = std::chrono::steady_clock;

inline double seconds_since(clock_type::time_point start) {
    return std::chrono::duration<double>(clock_type::now() - start).count();
}

/// See server.cpp.
inline std::vector<std::string> server_command(bool with_duraq, const std::string& store, std::uint32_t items,
                                               std::uint32_t keep_seconds = 0) {
    return {examples::sibling_program(with_duraq ? "open62541_bench_durable" : "open62541_bench_stock"), store,
            std::to_string(items), std::to_string(keep_seconds)};
}

inline double rss_anon_mib(pid_t process) {
    std::ifstream status{fmt::format("/proc/{}/status", process)};
    for (std::string word; status >> word;) {
        if (double kib = 0; word == "RssAnon:" && status >> kib) return kib / 1024;
    }
    throw std::runtime_error{"the server's RssAnon cannot be read"};
}

/// Of all its threads.
inline double processor_seconds(pid_t process) {
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
        throw std::runtime_error{"the server's processor time cannot be read"};
    return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9);
}

} // namespace bench
