#pragma once

#include "adapter_doubles.hpp"
#include "contender.hpp"

#include <duraq/benchmark/detail/product.hpp>

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace bench {

template <duraq::detail::policy_bundle Policies>
class event_contender final : public store_contender<Policies> {
public:
    using contender::pop;
    using contender::push;

    event_contender(typename Policies::storage storage, const setup& wanted)
        : store_contender<Policies>{std::move(storage), wanted} {
        for (std::uint32_t id = 0; id < wanted.queues; ++id)
            queues_.push_back(this->store().template event_queue<std::string>(id, {.capacity = wanted.capacity}));
    }

    void push(std::span<const event> events) override {
        for (const event& one : events) queues_[one.queue].push(*one.bytes);
    }

    void pop(pop_request request, const event_visitor& each) override {
        for (std::uint32_t id = request.first; id < request.first + request.count; ++id) {
            for (const auto& one : queues_[id].pop(request.each)) each(id, one.value);
        }
    }

private:
    std::vector<duraq::event_queue<std::string, typename Policies::serializer, typename Policies::staging>> queues_;
};

/// `make_storage` gets an empty scratch directory, and the same one again when a workload reopens its store.
template <duraq::detail::policy_bundle Policies, std::invocable<const std::string&> MakeStorage>
[[nodiscard]] entrant product(const char* name, const MakeStorage& make_storage) {
    constexpr bool survives_kill =
        Policies::storage::durable && requires(typename Policies::storage own) { own.directory(); };
    using as_adapter = sample_contender<Policies, adapter_doubles, adapter_doubles::serializer>;
    return {.name = name,
            .role = survives_kill ? role::product : role::volatile_product,
            .open = [make_storage](const setup& wanted) -> std::unique_ptr<contender> {
                auto storage = make_storage(wanted.directory);
                if (wanted.holds_events) return std::make_unique<event_contender<Policies>>(std::move(storage), wanted);
                if (wanted.as_adapter) return std::make_unique<as_adapter>(std::move(storage), wanted);
                return std::make_unique<sample_contender<Policies>>(std::move(storage), wanted);
            }};
}

/// For a storage policy that is constructed from a directory.
template <duraq::detail::policy_bundle Policies>
[[nodiscard]] entrant product(const char* name) {
    return product<Policies>(name, [](const std::string& directory) { return typename Policies::storage{directory}; });
}

} // namespace bench
