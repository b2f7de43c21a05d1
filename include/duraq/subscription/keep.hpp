#pragma once

#include <duraq/subscription/identity.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

namespace duraq {

/// The least that a kept client gets, whatever it asks for. subscription_config's durable maxima cap both.
struct keep_terms {
    /// How long its items go on sampling without it.
    std::chrono::seconds lifetime = std::chrono::hours{10};
    std::uint32_t min_queue_size = 200'000;

    friend bool operator==(const keep_terms&, const keep_terms&) = default;
};

/// Says whose data the server keeps although the client does not ask for that. Nothing means that it is not kept.
using keep_rule = std::function<std::optional<keep_terms>(const identity&)>;

} // namespace duraq
