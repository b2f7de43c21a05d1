#pragma once

#include "contender.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <hiredis/hiredis.h>

namespace bench {

/// A Redis stream for each queue. All commands between two syncs go in one pipeline and one transaction, which makes
/// the server sync once.
class streams_peer : public contender {
public:
    explicit streams_peer(int port) : context_{redisConnect("127.0.0.1", port), redisFree} {
        if (!context_ || context_->err != 0) throw std::runtime_error{"cannot connect to redis-server"};
    }

    void push(std::span<const sample> samples) override {
        for (const sample& one : samples) add(one.queue, {reinterpret_cast<const char*>(&one) + offset, stored_bytes});
    }

    void push(std::span<const event> events) override {
        for (const event& one : events) add(one.queue, *one.bytes);
    }

    void pop(pop_request request, std::vector<sample>& out) override {
        pop(request, [&](std::uint32_t queue, std::string_view bytes) {
            if (bytes.size() != stored_bytes) throw std::runtime_error{"a stored sample has the wrong size"};
            std::memcpy(reinterpret_cast<char*>(&out.emplace_back(sample{queue})) + offset, bytes.data(), stored_bytes);
        });
    }

    void pop(pop_request request, const event_visitor& each) override {
        for (std::uint32_t queue = request.first; queue < request.first + request.count; ++queue) {
            const std::string key = std::to_string(queue);
            const reply found =
                ask(std::to_array<std::string_view>({"XRANGE", key, "-", "+", "COUNT", std::to_string(request.each)}));
            if (found->elements == 0) continue;
            for (const redisReply* entry : std::span{found->element, found->elements})
                each(queue, {entry->element[1]->element[1]->str, entry->element[1]->element[1]->len});
            const auto length = static_cast<std::size_t>(ask(std::to_array<std::string_view>({"XLEN", key}))->integer);
            ask(std::to_array<std::string_view>({"XTRIM", key, "MAXLEN", std::to_string(length - found->elements)}));
        }
    }

    void sync() override {
        if (pending_ == 0) return;
        send(std::to_array<std::string_view>({"EXEC"}));
        while (pending_ > 0) receive();
    }

    void close() override { sync(); }

private:
    using reply = std::unique_ptr<redisReply, void (*)(void*)>;

    static constexpr std::size_t offset = offsetof(sample, status);
    static constexpr std::size_t stored_bytes = sizeof(sample) - offset;

    void add(std::uint32_t queue, std::string_view bytes) {
        if (pending_ == 0) send(std::to_array<std::string_view>({"MULTI"}));
        send(std::to_array<std::string_view>({"XADD", std::to_string(queue), "*", "v", bytes}));
        // So that the server works while the rest is being made.
        for (int done = 0; pending_ % 500 == 0 && done == 0 && redisBufferWrite(context_.get(), &done) == REDIS_OK;) {}
    }

    template <std::size_t Count>
    void send(const std::array<std::string_view, Count>& words) {
        std::array<const char*, Count> starts{};
        std::array<std::size_t, Count> sizes{};
        std::ranges::transform(words, starts.begin(), [](std::string_view word) { return word.data(); });
        std::ranges::transform(words, sizes.begin(), [](std::string_view word) { return word.size(); });
        redisAppendCommandArgv(context_.get(), Count, starts.data(), sizes.data());
        ++pending_;
    }

    reply receive() {
        void* taken = nullptr;
        if (redisGetReply(context_.get(), &taken) != REDIS_OK) throw std::runtime_error{context_->errstr};
        reply answer{static_cast<redisReply*>(taken), freeReplyObject};
        if (answer->type == REDIS_REPLY_ERROR) throw std::runtime_error{answer->str};
        --pending_;
        return answer;
    }

    template <std::size_t Count>
    reply ask(const std::array<std::string_view, Count>& words) {
        sync();
        send(words);
        return receive();
    }

    std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
    std::size_t pending_ = 0;
};

} // namespace bench
