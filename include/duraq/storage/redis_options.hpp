#pragma once

#include <duraq/core/log.hpp>

#include <chrono>
#include <string>

namespace duraq {

struct redis_options {
    /// For connecting, and for each silence of the server. From 1 ms to 1 hour.
    std::chrono::milliseconds timeout{5000};
    /// Used if the URL has none, since URLs end up in command lines.
    std::string password{};
    /// How many of the server's replicas must have a batch before it counts as written.
    unsigned replicas = 0;
    /// Gets the warnings about the server's settings. May be empty.
    log_sink log = log_to_stderr;
};

} // namespace duraq
