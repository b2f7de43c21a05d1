#pragma once

#include "../support/redis_server.hpp"
#include "../support/rig.hpp"

#include <duraq/failover.hpp>
#include <duraq/storage/redis.hpp>

#include <thread>

namespace testing {

/// The limit only ends a test that hangs.
using record_map = std::map<std::string, std::string>;

/// Every record, or with `own_only` those of the store and not the mirror's.
inline record_map records_of(auto&& storage, bool own_only = false) {
    record_map found;
    storage.scan("\x01", own_only ? "\xff" : "\xff\xff",
                 [&](std::string_view key, std::string_view value) { return found.emplace(key, value).second; });
    return found;
}

inline void put_one(auto&& storage, std::string_view key, std::string_view value) {
    const std::array writes{duraq::storage_write{.key = key, .value = value}};
    storage.apply(writes);
}

inline duraq::redis_storage quiet_redis(const std::string& url) {
    return duraq::redis_storage{url, {.timeout = std::chrono::minutes{1}, .log = nullptr}};
}

/// Redis, with a function that the mirror's thread calls after each batch.
struct watched_redis : duraq::redis_storage {
    void apply(std::span<const duraq::storage_write> writes) {
        redis_storage::apply(writes);
        if (after_batch) after_batch();
    }

    std::function<void()> after_batch;
};

using mirror = duraq::mirror_storage<probed_storage, watched_redis>;
using mirrored_store = duraq::basic_store<duraq::policies<mirror>>;

/// One server of a pair: its directory, and how it opens its mirror.
struct machine {
    explicit machine(std::string shared_url, bool promotes = false) : url{std::move(shared_url)} {
        options.promote = promotes;
        options.timeout = std::chrono::minutes{1};
        options.log = log.sink();
    }

    [[nodiscard]] std::string path() const { return directory / "store"; }

    [[nodiscard]] mirror storage() {
        return {probed_storage{duraq::lmdb_storage{path()}, spy, false}, {quiet_redis(url), after_batch}, options};
    }

    [[nodiscard]] mirrored_store open() {
        return mirrored_store{storage(), {.commits = duraq::commit_mode::manual, .log = log.sink()}};
    }

    std::string url;
    scratch directory;
    probe spy;
    log_capture log;
    duraq::mirror_options options;
    std::function<void()> after_batch;
};

inline duraq::mirror_status status_of(const auto& store) {
    return store.statistics().mirror.value_or(duraq::mirror_status{});
}

/// Commits, and waits until the shared storage has that.
inline void await_mirror(auto& store) {
    store.commit();
    REQUIRE(eventually([&] {
        const duraq::mirror_status now = status_of(store);
        return now.confirmed_position == now.position;
    }));
}

} // namespace testing
