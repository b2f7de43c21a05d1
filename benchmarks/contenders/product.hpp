#pragma once

#include "adapter_doubles.hpp"
#include "contender.hpp"

#include <duraq/benchmark/detail/product.hpp>

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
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

template <duraq::detail::policy_bundle Policies>
class group_contender final : public sample_contender<Policies> {
public:
    using contender::push;
    using sample_contender<Policies>::sample_contender;

    void push(std::span<const sample> samples) override {
        this->store().atomically([&] { sample_contender<Policies>::push(samples); });
    }
};

/// A pop takes the values through every named reader, and gives those of the first.
template <duraq::detail::policy_bundle Policies>
class readers_contender final : public sample_contender<Policies> {
public:
    using contender::pop;

    readers_contender(typename Policies::storage storage, const setup& wanted)
        : sample_contender<Policies>{std::move(storage), wanted} {
        for (auto& queue : this->queues()) {
            auto& own = readers_.emplace_back();
            while (own.size() < wanted.named_readers) own.push_back(queue.reader(std::to_string(own.size())));
        }
    }

    void pop(pop_request request, std::vector<sample>& out) override {
        for (std::uint32_t id = request.first; id < request.first + request.count; ++id) {
            const auto values = readers_[id].front().pop(request.each);
            for (const auto& one : values) out.push_back({id, one.status, one.value, one.source_time, one.server_time});
            for (auto& other : std::span{readers_[id]}.subspan(1)) {
                if (!std::ranges::equal(other.pop(request.each), values, are_same))
                    throw std::runtime_error{"two readers of a queue got different values"};
            }
        }
    }

private:
    using value = duraq::data_value<double>;

    /// By the bits, since a reading may be a NaN.
    static bool are_same(const value& left, const value& right) noexcept {
        return std::bit_cast<std::uint64_t>(left.value) == std::bit_cast<std::uint64_t>(right.value) &&
               left.status == right.status && left.source_time == right.source_time &&
               left.server_time == right.server_time;
    }

    std::vector<std::vector<duraq::named_reader<duraq::queue_kind::data, double, typename Policies::serializer>>>
        readers_;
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
                if (wanted.in_groups) return std::make_unique<group_contender<Policies>>(std::move(storage), wanted);
                if (wanted.named_readers != 0)
                    return std::make_unique<readers_contender<Policies>>(std::move(storage), wanted);
                return std::make_unique<sample_contender<Policies>>(std::move(storage), wanted);
            }};
}

/// For a storage policy that is constructed from a directory.
template <duraq::detail::policy_bundle Policies>
[[nodiscard]] entrant product(const char* name) {
    return product<Policies>(name, [](const std::string& directory) { return typename Policies::storage{directory}; });
}

} // namespace bench
