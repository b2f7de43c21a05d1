#pragma once

#include <duraq/benchmark/detail/contender.hpp>
#include <duraq/store.hpp>

#include <chrono>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

// duraq with default options, used as a server would: one push() for each value.
namespace duraq::detail::bench {

/// Converts between the reading of a sample and the value that a queue holds for it.
template <class Values>
concept value_mapping =
    requires(const Values& values, std::uint32_t queue, const data_value<typename Values::type>& found) {
        { values.value_for(0.0) } -> std::convertible_to<typename Values::type>;
        { values.reading_of(queue, found) } -> std::same_as<double>;
    };

struct plain_doubles {
    using type = double;

    [[nodiscard]] static double value_for(double reading) noexcept { return reading; }
    [[nodiscard]] static double reading_of(std::uint32_t /*queue*/, const data_value<double>& found) noexcept {
        return found.value;
    }
};

template <policy_bundle Policies>
class store_contender : public contender {
public:
    void sync() override { store_.sync(); }
    void close() override { store_.close(); }

    [[nodiscard]] std::chrono::nanoseconds last_commit_time() const override {
        return store_.statistics().last_commit_duration;
    }

protected:
    store_contender(typename Policies::storage storage, const setup& wanted)
        : store_{std::move(storage),
                 {.commit_interval = wanted.without_timer ? std::chrono::hours{24} : store_options{}.commit_interval}} {
    }

    [[nodiscard]] basic_store<Policies>& store() noexcept { return store_; }

private:
    basic_store<Policies> store_;
};

template <policy_bundle Policies, value_mapping Values = plain_doubles,
          serializer_policy Serializer = typename Policies::serializer>
class sample_contender : public store_contender<Policies> {
public:
    using contender::pop;
    using contender::push;

    sample_contender(typename Policies::storage storage, const setup& wanted, const Values& values = {})
        : store_contender<Policies>{std::move(storage), wanted}, values_{values}, restores_{wanted.restores} {
        for (std::uint32_t id = 0; id < wanted.queues; ++id)
            queues_.push_back(this->store().template data_queue<value, Serializer>(id, {.capacity = wanted.capacity}));
    }

    void push(std::span<const sample> samples) override {
        if (restores_) queues_[samples.front().queue].begin_restore();
        for (const sample& one : samples) {
            queues_[one.queue].push({.value = values_.value_for(one.value),
                                     .status = one.status,
                                     .source_time = one.source_time,
                                     .server_time = one.server_time});
        }
        if (restores_) queues_[samples.front().queue].commit_restore();
    }

    void pop(pop_request request, std::vector<sample>& out) override {
        for (std::uint32_t id = request.first; id < request.first + request.count; ++id) {
            const auto keep = [&](const data_value<value>& one) {
                out.emplace_back() = {id, one.status, values_.reading_of(id, one), one.source_time, one.server_time};
            };
            if (request.each > 1) {
                for (const auto& one : queues_[id].pop(request.each)) keep(one);
            } else if (const auto one = queues_[id].pop()) {
                keep(*one);
            }
        }
    }

protected:
    [[nodiscard]] auto& queues() noexcept { return queues_; }

private:
    using value = typename Values::type;

    Values values_;
    bool restores_;
    std::vector<data_queue<value, Serializer, typename Policies::staging>> queues_;
};

} // namespace duraq::detail::bench
