#pragma once

#include <duraq/queue/basic_queue.hpp>
#include <duraq/serializer/detail/diagnosis.hpp>

#include <memory>

namespace duraq::detail {

enum class opening : std::uint8_t { ordinary, stored_or_new, stored };

/// Where every queue handle is made, so that a wrong pairing of type and serializer gets one message.
template <queue_kind Kind, class T, serializer_policy Serializer, staging_policy Staging>
[[nodiscard]] auto open_queue(const std::shared_ptr<engine>& owner, queue_key key, const queue_options& requested,
                              opening how, std::string_view name = {}) {
    if constexpr (serializer_for<Serializer, payload_of<Kind, T>>) {
        const queue_options options = revised(Kind, requested);
        return queue_access::make<basic_queue<Kind, T, Serializer, Staging>>(
            how == opening::ordinary ? queue_handle{owner, key, Kind, options}
                                     : queue_handle{owner, describe<Kind, T, Serializer>(key, name),
                                                    how == opening::stored ? nullptr : &options});
    } else {
        diagnose_pairing<Serializer, payload_of<Kind, T>>();
    }
}

} // namespace duraq::detail
