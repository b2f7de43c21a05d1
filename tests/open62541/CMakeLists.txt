# For the builds of open62541 that must be refused.
enable_language(C)

add_executable(open62541_host host.cpp)
target_link_libraries(open62541_host PRIVATE duraq::open62541)
target_compile_options(open62541_host PRIVATE -O0)
target_compile_definitions(open62541_host PRIVATE _GLIBCXX_ASSERTIONS)

add_executable(open62541_stock_host host.cpp)
target_link_libraries(open62541_stock_host PRIVATE duraq_open62541_stock)
target_compile_options(open62541_stock_host PRIVATE -O0)
target_compile_definitions(open62541_stock_host PRIVATE STOCK)

# The example, linked with a server core that the linker cannot get into. The rest of open62541 is not built again.
get_target_property(core_sources open62541-object SOURCES)
list(FILTER core_sources INCLUDE REGEX "/src/server/ua_(serv|sess|subs)[^/]*\\.c$")
function(add_refusal_test name property)
    add_library(open62541_${name} OBJECT ${core_sources})
    target_include_directories(open62541_${name} PRIVATE $<TARGET_PROPERTY:open62541-object,INCLUDE_DIRECTORIES>)
    target_compile_options(open62541_${name} PRIVATE -O0 -w)
    add_dependencies(open62541_${name} open62541-code-generation)
    add_executable(server_${name})
    target_link_libraries(server_${name} PRIVATE durable_server_code open62541_${name} open62541)
    set_target_properties(open62541_${name} server_${name} PROPERTIES ${property} ON UNITY_BUILD_BATCH_SIZE 0)
    add_test(NAME open62541_refuses_${name} COMMAND server_${name} --store ${name}.db --port 0)
    set_tests_properties(open62541_refuses_${name} PROPERTIES TIMEOUT 60 PASS_REGULAR_EXPRESSION
        "would lose data.*INTERPROCEDURAL_OPTIMIZATION=OFF.*AMALGAMATION=OFF.*did not fire: [A-Za-z]")
endfunction()
add_refusal_test(lto INTERPROCEDURAL_OPTIMIZATION)
add_refusal_test(amalgamation UNITY_BUILD)

file(CONFIGURE OUTPUT untested/open62541/config.h CONTENT
     "#define UA_OPEN62541_VER_MAJOR 1\n#define UA_OPEN62541_VER_MINOR 4\n#define UA_OPEN62541_VER_PATCH 12\n")
add_test(NAME open62541_refuses_untested_version
         COMMAND ${CMAKE_CXX_COMPILER} -E -Iuntested ${PROJECT_SOURCE_DIR}/include/duraq/open62541/seam/internals.hpp)
set_tests_properties(open62541_refuses_untested_version PROPERTIES PASS_REGULAR_EXPRESSION "error: [^\n]*is untested")

add_executable(program_0_1_open62541 ../release/program_0_1_open62541.cpp)
target_link_libraries(program_0_1_open62541 PRIVATE duraq::open62541)
target_compile_options(program_0_1_open62541 PRIVATE -O0)
add_test(NAME open62541_program_0_1 COMMAND program_0_1_open62541 program_0_1.db)

add_test(NAME open62541_demo COMMAND opcua_demo)
if(DURAQ_BUILD_BENCHMARKS)
    add_test(NAME open62541_bench COMMAND open62541_bench --items 10 --values 20000 --runs 1)
endif()

# ./dev installs the clients there. A test whose client is missing is skipped, but fails with CI=true.
set(DURAQ_CLIENTS ${PROJECT_BINARY_DIR}/clients CACHE PATH "Where the clients for the open62541 tests are")
function(add_client_test name)
    add_test(NAME open62541_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/clients run ${DURAQ_CLIENTS} ${ARGN})
    set_tests_properties(open62541_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT
        "DURAQ=$<TARGET_FILE:duraq_tool>;DURABLE_SERVER=$<TARGET_FILE:durable_server>;HOST=$<TARGET_FILE:open62541_host>;STOCK_HOST=$<TARGET_FILE:open62541_stock_host>")
endfunction()
add_client_test(node_opcua node-opcua)
foreach(suite IN ITEMS failover golden ordinary owners restart services values)
    add_client_test(asyncua_${suite} asyncua test_${suite})
endforeach()
