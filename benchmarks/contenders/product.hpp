#pragma once

#include "contender.hpp"

#include <duraq/store.hpp>

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace bench {

/// duraq with default options, used as a server would: one push() for each value.
template <duraq::detail::policy_bundle Policies>
class product_contender : public contender {
public:
    product_contender(typename Policies::storage storage, const setup& wanted)
        : store_{std::move(storage),
                 {.commit_interval =
                      wanted.without_timer ? std::chrono::hours{24} : duraq::store_options{}.commit_interval}} {
        for (std::uint32_t id = 0; id < wanted.queues; ++id) {
            if (wanted.holds_events) {
                events_.push_back(store_.template event_queue<std::string>(id, {.capacity = wanted.capacity}));
            } else {
                samples_.push_back(store_.template data_queue<double>(id, {.capacity = wanted.capacity}));
            }
        }
    }

    void push(std::span<const sample> samples) override {
        for (const sample& one : samples) {
            samples_[one.queue].push({.value = one.value,
                                      .status = one.status,
                                      .source_time = one.source_time,
                                      .server_time = one.server_time});
        }
    }

    void push(std::span<const event> events) override {
        for (const event& one : events) events_[one.queue].push(*one.bytes);
    }

    void pop(pop_request request, std::vector<sample>& out) override {
        for (std::uint32_t id = request.first; id < request.first + request.count; ++id) {
            const auto keep = [&](const duraq::data_value<double>& one) {
                out.push_back({id, one.status, one.value, one.source_time, one.server_time});
            };
            if (request.each > 1) {
                for (const auto& one : samples_[id].pop(request.each)) keep(one);
            } else if (const auto one = samples_[id].pop()) {
                keep(*one);
            }
        }
    }

    void pop(pop_request request, const event_visitor& each) override {
        for (std::uint32_t id = request.first; id < request.first + request.count; ++id) {
            for (const auto& one : events_[id].pop(request.each)) each(id, one.value);
        }
    }

    void sync() override { store_.sync(); }
    void close() override { store_.close(); }

    [[nodiscard]] std::chrono::nanoseconds last_commit_time() const override {
        return store_.statistics().last_commit_duration;
    }

private:
    duraq::basic_store<Policies> store_;
    std::vector<duraq::data_queue<double, typename Policies::serializer, typename Policies::staging>> samples_;
    std::vector<duraq::event_queue<std::string, typename Policies::serializer, typename Policies::staging>> events_;
};

/// `make_storage` gets an empty scratch directory, and the same one again when a workload reopens its store.
template <duraq::detail::policy_bundle Policies, std::invocable<const std::string&> MakeStorage>
[[nodiscard]] entrant product(const char* name, const MakeStorage& make_storage) {
    constexpr bool survives_kill =
        Policies::storage::durable && requires(typename Policies::storage own) { own.directory(); };
    return {.name = name,
            .role = survives_kill ? role::product : role::volatile_product,
            .open = [make_storage](const setup& wanted) {
                return std::make_unique<product_contender<Policies>>(make_storage(wanted.directory), wanted);
            }};
}

/// For a storage policy that is constructed from a directory.
template <duraq::detail::policy_bundle Policies>
[[nodiscard]] entrant product(const char* name) {
    return product<Policies>(name, [](const std::string& directory) { return typename Policies::storage{directory}; });
}

} // namespace bench
