# What only ./dev lint builds or reads.

# Compiles each header alone.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
add_library(duraq_headers OBJECT EXCLUDE_FROM_ALL)
target_link_libraries(duraq_headers PRIVATE duraq::boost)
target_compile_options(duraq_headers PRIVATE -g0)
# Other people's headers would otherwise take most of the time.
target_precompile_headers(duraq_headers PRIVATE <algorithm> <chrono> <condition_variable> <deque> <filesystem> <functional>
    <list> <map> <memory> <set> <shared_mutex> <thread> <unordered_map> <variant> <vector> <fmt/format.h>)
if(TARGET duraq::open62541)
    target_link_libraries(duraq_headers PRIVATE duraq_open62541_hooks)
else()
    list(FILTER headers EXCLUDE REGEX ^duraq/open62541)
endif()
foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
    target_sources(duraq_headers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp)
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
              examples/tool/main.cpp benchmarks/subscriptions.cpp tests/fuzz/fuzzer.cpp)
if(TARGET durable_server)
    set(servers benchmarks/open62541/server.cpp tests/open62541/host.cpp)
    join_programs(joined_open62541_programs examples/durable_server.cpp examples/opcua_demo.cpp
                  benchmarks/open62541/main.cpp ${servers} -DSTOCK ${servers})
    target_link_libraries(joined_open62541_programs PRIVATE durable_server_code)
endif()
