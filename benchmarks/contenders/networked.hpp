#pragma once

#include "../../tests/support/redis_server.hpp"
#include "product.hpp"
#include "streams_peer.hpp"

#include <duraq/failover.hpp>
#include <duraq/storage/redis.hpp>

#include <chrono>
#include <concepts>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

// The contenders that need a Redis server. Each opening starts one on the measured disk, and its end kills it.
namespace bench {

struct own_server {
    explicit own_server(const std::string& directory)
        : server{{"--appendonly", "yes", "--appendfsync", "always", "--dir", std::filesystem::absolute(directory)}} {}

    testing::redis_server server;
};

template <std::derived_from<contender> Contender>
struct with_server final : own_server, Contender {
    template <std::invocable<const testing::redis_server&> Connect, class... Rest>
    with_server(const std::string& directory, const Connect& connect, const Rest&... rest)
        : own_server{directory}, Contender{connect(server), rest...} {}
};

[[nodiscard]] inline duraq::redis_storage storage_on(const testing::redis_server& server) {
    return duraq::redis_storage{server.url(), {.timeout = std::chrono::minutes{10}}};
}

/// Its close waits for the mirror. A second opening is a standby's, so that what is checked is the copy.
[[nodiscard]] inline std::unique_ptr<contender> open_mirror(const setup& wanted) {
    using mirror = duraq::mirror_storage<duraq::lmdb_storage, duraq::redis_storage>;
    const auto connect = [&](const testing::redis_server& server) {
        const std::string local = wanted.directory + "/local";
        const bool promotes = std::filesystem::remove_all(local) != 0;
        return mirror{
            duraq::lmdb_storage{local}, storage_on(server), {.promote = promotes, .timeout = std::chrono::minutes{10}}};
    };
    return std::make_unique<with_server<sample_contender<duraq::policies<mirror>>>>(wanted.directory, connect, wanted);
}

[[nodiscard]] inline std::unique_ptr<contender> open_redis(const setup& wanted) {
    using on_redis = sample_contender<duraq::policies<duraq::redis_storage>>;
    return std::make_unique<with_server<on_redis>>(wanted.directory, storage_on, wanted);
}

[[nodiscard]] inline std::unique_ptr<contender> open_streams(const setup& wanted) {
    return std::make_unique<with_server<streams_peer>>(
        wanted.directory, [](const testing::redis_server& server) { return std::stoi(server.port()); });
}

} // namespace bench
