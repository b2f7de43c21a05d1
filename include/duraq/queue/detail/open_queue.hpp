#pragma once

#include <duraq/queue/basic_queue.hpp>

#include <memory>

namespace duraq::detail {

enum class opening : std::uint8_t { ordinary, stored_or_new, stored };

/// Where every queue handle is made, so that a wrong pairing of type and serializer gets this one message.
template <value_kind Kind, serializer_policy Serializer, staging_policy Staging>
[[nodiscard]] auto open_queue(const std::shared_ptr<engine>& owner, queue_key key, const queue_options& requested,
                              opening how) {
    if constexpr (serializer_for<Serializer, typename Kind::payload_type>) {
        using queue = basic_queue<Kind, Serializer, Staging>;
        const queue_options options = revised<typename Kind::rules>(requested);
        if (how == opening::ordinary) return queue{queue_handle{owner, key, Kind::rules::kind, options}};
        return queue{queue_handle{owner, describe<Kind, Serializer>(key), how == opening::stored ? nullptr : &options}};
    } else {
        static_assert(serializer_for<Serializer, typename Kind::payload_type>,
                      "duraq: the serializer cannot store this type. The default one takes numbers, enumerations, "
                      "std::string and "
                      "std::vector of these; for a class with a serialize function, use duraq::boost_serializer.");
    }
}

} // namespace duraq::detail
