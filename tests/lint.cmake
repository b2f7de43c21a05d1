# What only ./dev lint builds or reads.

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
list(APPEND headers duraq/open62541.h)
list(FILTER headers EXCLUDE REGEX /platform/windows/)
if(NOT TARGET duraq::open62541)
    list(FILTER headers EXCLUDE REGEX ^duraq/open62541)
endif()

# headers_above(BASE VARIABLE): those that include BASE, directly or not.
function(headers_above base variable)
    set(found ${base})
    while(NOT found STREQUAL known)
        set(known ${found})
        list(JOIN found | pattern)
        foreach(header IN LISTS headers)
            file(STRINGS ${PROJECT_SOURCE_DIR}/include/${header} lines REGEX "^#include <(${pattern})>")
            if(lines AND NOT header IN_LIST found)
                list(APPEND found ${header})
            endif()
        endforeach()
    endwhile()
    list(POP_FRONT found)
    set(${variable} ${found} PARENT_SCOPE)
endfunction()

# duraq_headers compiles each header alone. Other people's headers are precompiled, and so is a large one of ours for
# those that include it anyway; they would otherwise take most of the time.
add_custom_target(duraq_headers)
foreach(base IN ITEMS publish/publish_engine detail/engine nothing)
    cmake_path(GET base FILENAME name)
    set(target duraq_headers_above_${name})
    add_library(${target} OBJECT EXCLUDE_FROM_ALL)
    add_dependencies(duraq_headers ${target})
    target_link_libraries(${target} PRIVATE duraq::boost $<TARGET_NAME_IF_EXISTS:duraq::open62541>)
    target_compile_options(${target} PRIVATE -g0)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <condition_variable> <deque> <filesystem> <functional>
        <list> <map> <memory> <set> <shared_mutex> <thread> <unordered_map> <variant> <vector> <fmt/format.h>)
    if(name STREQUAL "nothing")
        set(members ${headers})
    else()
        headers_above(duraq/${base}.hpp members)
        target_precompile_headers(${target} PRIVATE <duraq/${base}.hpp>)
    endif()
    foreach(header IN LISTS members)
        if(NOT header IN_LIST taken)
            list(APPEND taken ${header})
            file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
            target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp)
            set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp PROPERTIES
                                        COMPILE_OPTIONS "-fsyntax-only;-Wno-unused-command-line-argument")
        endif()
    endforeach()
endforeach()

# join_programs(NAME SOURCE...) makes one unit of several programs, each in a namespace of its own, since clang-tidy
# spends most of its time on the headers that they share. A word -DMACRO defines that for the sources after it.
function(join_programs name)
    foreach(source IN LISTS ARGN)
        if(source MATCHES "^-D(.*)")
            string(APPEND bodies "#define ${CMAKE_MATCH_1}\n")
            continue()
        endif()
        cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
        if(source MATCHES "/include/duraq/[^/]*$|/tools/gateway/(settings|store).cpp$")
            # It names its own namespaces.
            list(APPEND all_includes "#include \"${source}\" // joined")
            continue()
        endif()
        cmake_path(GET source PARENT_PATH directory)
        file(STRINGS ${source} includes REGEX "^#include")
        list(TRANSFORM includes REPLACE "^#include \"" "#include \"${directory}/")
        list(APPEND all_includes ${includes})
        string(LENGTH "${bodies}" unique)
        string(APPEND bodies "namespace program_${unique} {\n#include \"${source}\" // joined\n}\n")
    endforeach()
    list(JOIN all_includes "\n" all_includes)
    file(CONFIGURE OUTPUT Unity/${name}.cpp CONTENT "${all_includes}\n${bodies}")
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/Unity/${name}.cpp)
    # There main is an ordinary function, which would have to return a value.
    target_compile_options(${name} PRIVATE -Wno-return-type)
    target_link_libraries(${name} PRIVATE duraq::boost)
endfunction()

join_programs(joined_programs examples/demo.cpp examples/first.cpp examples/own_logic_host.cpp examples/publish_host.cpp
              tools/duraq/main.cpp benchmarks/subscriptions.cpp tests/fuzz/fuzzer.cpp)
if(TARGET durable_server)
    set(servers benchmarks/open62541/server.cpp tests/open62541/host.cpp)
    if(TARGET duraq_gateway)
        set(gateway tools/gateway/main.cpp tools/gateway/settings.cpp tools/gateway/store.cpp tools/gateway/demo.cpp
                    benchmarks/open62541/gateway.cpp)
    endif()
    join_programs(joined_open62541_programs include/duraq/open62541.cpp ${gateway} examples/durable_server.cpp examples/opcua_demo.cpp
                  examples/opcua_transfer.cpp examples/stock_client.cpp examples/plain_server.cpp
                  tests/release/program_0_1_open62541.cpp tests/release/program_0_2_open62541.cpp
                  tests/release/program_0_3_open62541.cpp
                  benchmarks/open62541/main.cpp ${servers} -DSTOCK ${servers})
    target_link_libraries(joined_open62541_programs PRIVATE duraq::open62541 duraq::redis)
    target_compile_definitions(joined_open62541_programs PRIVATE DURAQ_VERSION="" DURAQ_GATEWAY="")
endif()
