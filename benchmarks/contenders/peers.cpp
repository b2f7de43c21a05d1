#include "database_peer.hpp"

#include <duraq/benchmark/detail/plain_file.hpp>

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
        plain_file_entrant(),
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
