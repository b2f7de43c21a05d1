option(DURAQ_BENCH_LMDB "Compare with LMDB, a key per value" ON)
option(DURAQ_BENCH_SQLITE "Compare with SQLite, if it is installed" ON)
option(DURAQ_BENCH_ROCKSDB "Compare with RocksDB, if it is installed" ON)
option(DURAQ_BENCH_CSV "Read CSV files for --values, if libcsv is installed" ON)

find_package(nlohmann_json 3 CONFIG QUIET)
if(NOT nlohmann_json_FOUND)
    message(STATUS "Left out: the benchmarks need nlohmann/json: install nlohmann-json3-dev.")
    return()
endif()
link_libraries(CLI11::CLI11)

add_executable(duraq_bench main.cpp contenders/products.cpp contenders/peers.cpp)
target_link_libraries(duraq_bench PRIVATE duraq::duraq nlohmann_json::nlohmann_json)

# For the lint, whose time goes by the number of units.
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
    set_target_properties(duraq_bench PROPERTIES UNITY_BUILD ON)
endif()

# Searched for by hand, since RocksDB's CMake package needs those of all its compression libraries.
function(use_library name header library)
    find_path(${name}_INCLUDE_DIR ${header})
    find_library(${name}_LIBRARY ${library})
    if(DURAQ_BENCH_${name} AND ${name}_INCLUDE_DIR AND ${name}_LIBRARY)
        target_compile_definitions(duraq_bench PRIVATE DURAQ_BENCH_${name})
        target_include_directories(duraq_bench SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
        target_link_libraries(duraq_bench PRIVATE ${${name}_LIBRARY})
    else()
        message(STATUS "duraq_bench is built without ${library}")
    endif()
endfunction()

# Its 64-bit integer keys need a 64-bit build.
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
    use_library(LMDB lmdb.h lmdb)
endif()
use_library(SQLITE sqlite3.h sqlite3)
use_library(ROCKSDB rocksdb/db.h rocksdb)
use_library(CSV csv.h csv)

find_program(REDIS_SERVER redis-server)
if(TARGET duraq::redis AND REDIS_SERVER)
    target_compile_definitions(duraq_bench PRIVATE DURAQ_BENCH_REDIS)
    target_link_libraries(duraq_bench PRIVATE duraq::redis)
else()
    message(STATUS "duraq_bench is built without Redis")
endif()

find_package(benchmark CONFIG QUIET)
if(benchmark_FOUND)
    add_executable(duraq_operations operations.cpp)
    target_link_libraries(duraq_operations PRIVATE duraq::duraq benchmark::benchmark)
    if(TARGET duraq::boost)
        target_link_libraries(duraq_operations PRIVATE duraq::boost)
        target_compile_definitions(duraq_operations PRIVATE DURAQ_BENCH_BOOST)
    endif()
endif()

add_executable(duraq_subscription_bench subscriptions.cpp)
target_link_libraries(duraq_subscription_bench PRIVATE duraq::duraq)

add_executable(duraq_scaling_bench scaling.cpp)
target_link_libraries(duraq_scaling_bench PRIVATE duraq::duraq)

if(TARGET duraq::open62541)
    add_subdirectory(open62541)
endif()
