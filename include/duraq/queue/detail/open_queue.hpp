#pragma once

#include <duraq/queue/basic_queue.hpp>
#include <duraq/serializer/detail/diagnosis.hpp>

#include <memory>

namespace duraq::detail {

enum class opening : std::uint8_t { ordinary, stored_or_new, stored };

/// Also opens a queue under the name that release 0.1 gave its type.
[[nodiscard]] inline queue_handle open_described(const std::shared_ptr<engine>& owner, descriptor wanted,
                                                 const std::string& former_type, const queue_options* options) {
    if (former_type == wanted.value_type) return {owner, std::move(wanted), options};
    try {
        return {owner, wanted, options};
    } catch (const error& failure) {
        if (failure.code() != errc::type_mismatch) throw;
        try {
            wanted.value_type = former_type;
            return {owner, std::move(wanted), options};
        } catch (const error& second) {
            if (second.code() != errc::type_mismatch) throw;
        }
        throw;
    }
}

/// Where every queue handle is made, so that a wrong pairing of type and serializer gets one message.
template <queue_kind Kind, class T, serializer_policy Serializer, staging_policy Staging>
[[nodiscard]] auto open_queue(const std::shared_ptr<engine>& owner, queue_key key, const queue_options& requested,
                              opening how, std::string_view name = {}) {
    if constexpr (serializer_for<Serializer, payload_of<Kind, T>>) {
        const queue_options options = revised(Kind, requested);
        return queue_access::make<basic_queue<Kind, T, Serializer, Staging>>(
            how == opening::ordinary
                ? queue_handle{owner, key, Kind, options}
                : open_described(owner, describe<Kind, T, Serializer>(key, name),
                                 type_name<payload_of<Kind, T>, true>(), how == opening::stored ? nullptr : &options));
    } else {
        diagnose_pairing<Serializer, payload_of<Kind, T>>();
    }
}

} // namespace duraq::detail
