#pragma once

#include <duraq/store.hpp>

#include <cstdint>
#include <memory>

namespace duraq {

/// Makes durable and ordinary queues of one type, chosen at run time. An ordinary queue follows the same rules,
/// lives in memory outside the store's budget, and ends with its handle. Any thread may call the factory.
template <detail::policy_bundle Policies = policies<>>
class basic_queue_factory {
public:
    /// For ordinary queues only.
    basic_queue_factory() = default;

    /// For durable queues in `source`, too.
    explicit basic_queue_factory(basic_store<Policies>& source) : stored_{detail::store_access::engine_of(source)} {}

    /// Whether the factory has a store, on storage that outlives the process.
    [[nodiscard]] bool supports_durable_queues() const noexcept {
        return Policies::storage::durable && stored_ != nullptr;
    }

    /// If `durable`, as basic_store::data_queue(), and throws errc::not_supported unless supports_durable_queues().
    /// Otherwise makes an empty queue in memory.
    template <class T, serializer_policy Serializer = typename Policies::serializer>
    [[nodiscard]] auto data_queue(std::uint32_t id, bool durable, const queue_options& options = {}) const {
        return make<queue_kind::data, T, Serializer>(id, durable, options);
    }

    template <class E, serializer_policy Serializer = typename Policies::serializer>
    [[nodiscard]] auto event_queue(std::uint32_t id, bool durable, const queue_options& options = {}) const {
        return make<queue_kind::event, E, Serializer>(id, durable, options);
    }

private:
    template <queue_kind Kind, class T, serializer_policy Serializer>
    [[nodiscard]] auto make(std::uint32_t id, bool durable, const queue_options& options) const {
        if (durable && !supports_durable_queues()) {
            detail::fail(errc::not_supported,
                         "queue {} cannot be durable: the factory needs a store that outlives the process", id);
        }
        return detail::open_queue<Kind, T, Serializer, typename Policies::staging>(
            durable ? stored_ : ordinary_, {0, id}, options,
            durable ? detail::opening::stored_or_new : detail::opening::ordinary);
    }

    std::shared_ptr<detail::engine> stored_;
    // An engine of their own, so that ordinary queues never wait for durable ones.
    std::shared_ptr<detail::engine> ordinary_ = std::make_shared<detail::engine>();
};

using queue_factory = basic_queue_factory<>;

} // namespace duraq
