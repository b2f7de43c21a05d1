#include "database_peer.hpp"
#include "plain_file.hpp"

#ifdef DURAQ_BENCH_LMDB
#include "lmdb_peer.hpp"
#endif
#ifdef DURAQ_BENCH_SQLITE
#include "sqlite_peer.hpp"
#endif
#ifdef DURAQ_BENCH_ROCKSDB
#include "rocksdb_peer.hpp"
#endif

std::vector<bench::entrant> bench::peers() {
    return {
        {"file", role::limit, true, [](const setup& wanted) { return std::make_unique<plain_file>(wanted); }},
#ifdef DURAQ_BENCH_ROCKSDB
        database_entrant<rocksdb_peer>("rocksdb"),
#endif
#ifdef DURAQ_BENCH_LMDB
        database_entrant<lmdb_peer>("lmdb"),
#endif
#ifdef DURAQ_BENCH_SQLITE
        database_entrant<sqlite_peer>("sqlite"),
#endif
    };
}
