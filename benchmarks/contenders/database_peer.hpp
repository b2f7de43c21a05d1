#pragma once

#include "contender.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bench {

/// An ordered map from numbers to bytes, with one open transaction that sync() commits.
/// `take(from, to, each)` visits and removes the keys from `from` up to, but without, `to`.
template <class Database>
concept database = std::constructible_from<Database, const setup&> &&
                   requires(Database& map, std::uint64_t key, std::string_view bytes, void (*each)(std::string_view)) {
                       map.put(key, bytes);
                       map.take(key, key, each);
                       map.sync();
                       map.close();
                   };

/// Queues as a key per value. Their ends are kept in memory only, which spares the peer a write that it would need.
template <database Database>
class database_peer final : public contender {
public:
    explicit database_peer(const setup& wanted) : map_{wanted} {
        for (std::uint64_t queue = 0; queue < wanted.queues; ++queue) heads_.push_back(queue << index_bits);
        tails_ = heads_;
    }

    void push(std::span<const sample> samples) override {
        for (const sample& one : samples)
            map_.put(tails_[one.queue]++, {reinterpret_cast<const char*>(&one) + stored_offset, stored_bytes});
    }

    void push(std::span<const event> events) override {
        for (const event& one : events) map_.put(tails_[one.queue]++, *one.bytes);
    }

    void pop(pop_request request, std::vector<sample>& out) override {
        take(request, [&](std::uint32_t queue, std::string_view bytes) {
            if (bytes.size() != stored_bytes) throw std::runtime_error{"a stored sample has the wrong size"};
            std::memcpy(reinterpret_cast<char*>(&out.emplace_back(sample{queue})) + stored_offset, bytes.data(),
                        stored_bytes);
        });
    }

    void pop(pop_request request, const event_visitor& each) override { take(request, each); }
    void sync() override { map_.sync(); }
    void close() override { map_.close(); }

private:
    static constexpr unsigned index_bits = 40;
    /// The key has the queue, so the value has the rest.
    static constexpr std::size_t stored_offset = offsetof(sample, status);
    static constexpr std::size_t stored_bytes = sizeof(sample) - stored_offset;

    template <std::invocable<std::uint32_t, std::string_view> Visitor>
    void take(pop_request request, const Visitor& each) {
        for (std::uint32_t queue = request.first; queue < request.first + request.count; ++queue) {
            std::uint64_t& head = heads_[queue];
            map_.take(head, head + request.each, [&](std::string_view bytes) {
                ++head;
                each(queue, bytes);
            });
        }
    }

    Database map_;
    std::vector<std::uint64_t> heads_;
    std::vector<std::uint64_t> tails_;
};

template <database Database>
[[nodiscard]] entrant database_entrant(std::string name) {
    return {std::move(name), role::database, true,
            [](const setup& wanted) { return std::make_unique<database_peer<Database>>(wanted); }};
}

} // namespace bench
