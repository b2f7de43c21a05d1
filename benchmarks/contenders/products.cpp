#include "product.hpp"

#ifdef DURAQ_BENCH_REDIS
#include "networked.hpp"
#endif

#include <duraq/serializer/native.hpp>
#include <duraq/storage/memory.hpp>

namespace {

/// Shows what surviving a kill costs.
struct without_side_files : duraq::lmdb_storage {
    using lmdb_storage::lmdb_storage;

    void directory() = delete;
};

} // namespace

std::vector<bench::entrant> bench::products() {
    std::vector<entrant> all{
        product<duraq::policies<>>("duraq"),
        product<duraq::policies<duraq::lmdb_storage, duraq::native_serializer>>("duraq-native"),
        product<duraq::policies<without_side_files>>("duraq-no-side-files"),
        // Each run has a process of its own, so it finds this storage empty.
        product<duraq::policies<duraq::memory_storage>>(
            "duraq-memory", [shared = duraq::memory_storage{}](const std::string&) { return shared; }),
#ifdef DURAQ_BENCH_REDIS
        {"duraq-mirror", role::networked_product, true, open_mirror},
        {"duraq-redis", role::networked_product, true, open_redis},
        {"redis-streams", role::networked_database, true, open_streams},
#endif
    };
    all.front().by_default = true;
    return all;
}
