add_executable(open62541_host host.cpp)
target_link_libraries(open62541_host PRIVATE duraq::open62541 CLI11::CLI11)
target_compile_options(open62541_host PRIVATE -O0)
target_compile_definitions(open62541_host PRIVATE _GLIBCXX_ASSERTIONS)

add_executable(open62541_stock_host host.cpp)
target_link_libraries(open62541_stock_host PRIVATE duraq_open62541_stock CLI11::CLI11)
target_compile_options(open62541_stock_host PRIVATE -O0)
target_compile_definitions(open62541_stock_host PRIVATE STOCK)

add_executable(program_0_1_open62541 ../release/program_0_1_open62541.cpp)
target_link_libraries(program_0_1_open62541 PRIVATE duraq::open62541)
target_compile_options(program_0_1_open62541 PRIVATE -O0)
add_test(NAME open62541_program_0_1 COMMAND program_0_1_open62541 program_0_1.db)

add_executable(program_0_2_open62541 ../release/program_0_2_open62541.cpp)
target_link_libraries(program_0_2_open62541 PRIVATE duraq::open62541)
target_compile_options(program_0_2_open62541 PRIVATE -O0)
add_test(NAME open62541_program_0_2
         COMMAND program_0_2_open62541 program_0_2.db ${PROJECT_SOURCE_DIR}/tests/release/format-2/open62541.archive)

add_executable(program_0_2_c ../release/program_0_2_open62541.c)
target_link_libraries(program_0_2_c PRIVATE duraq::open62541_c)
add_test(NAME open62541_program_0_2_c COMMAND program_0_2_c)

add_executable(program_0_3_open62541 ../release/program_0_3_open62541.cpp)
target_link_libraries(program_0_3_open62541 PRIVATE duraq::open62541)
target_compile_options(program_0_3_open62541 PRIVATE -O0)
add_executable(program_0_3_c ../release/program_0_3_open62541.c)
target_link_libraries(program_0_3_c PRIVATE duraq::open62541_c)
# The first leaves the store that the second opens.
add_test(NAME open62541_program_0_3 COMMAND sh -c "\"$0\" program_0_3.db \"$2\" && \"$1\" program_0_3.db"
         $<TARGET_FILE:program_0_3_open62541> $<TARGET_FILE:program_0_3_c> ${PROJECT_SOURCE_DIR}/tests/release/format-3/gateway.archive)

add_test(NAME open62541_transfer_by_hand COMMAND opcua_transfer)

add_executable(c_api_test c_api_test.cpp $<TARGET_OBJECTS:doctest_main>)
target_link_libraries(c_api_test PRIVATE duraq::open62541_c duraq::duraq doctest::doctest)
target_compile_options(c_api_test PRIVATE -O0)
target_compile_definitions(c_api_test PRIVATE DURAQ_GOLDEN_ARCHIVE="${PROJECT_SOURCE_DIR}/tests/release/format-1/open62541.archive")
add_test(NAME open62541_c_api COMMAND c_api_test)

if(DURAQ_BUILD_BENCHMARKS)
    add_test(NAME open62541_bench COMMAND open62541_bench --items 10 --values 20000 --runs 1)
    add_test(NAME open62541_plant_bench COMMAND open62541_bench --plant 100)
endif()

# ./dev installs the clients there. A test whose client is missing is skipped, but fails with CI=true.
set(DURAQ_CLIENTS ${PROJECT_BINARY_DIR}/clients CACHE PATH "Where the clients for the open62541 tests are")
function(add_client_test name)
    add_test(NAME open62541_${name} COMMAND ${launcher} ${CMAKE_CURRENT_SOURCE_DIR}/clients run ${DURAQ_CLIENTS} ${ARGN})
    set_tests_properties(open62541_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT
        "UA_MULTITHREADING=${UA_MULTITHREADING};PROMTOOL_DIRECTORY=${PROJECT_BINARY_DIR}/promtool;DURAQ=$<TARGET_FILE:duraq_tool>;DURABLE_SERVER=$<TARGET_FILE:durable_server>;HOST=$<TARGET_FILE:open62541_host>;STOCK_HOST=$<TARGET_FILE:open62541_stock_host>")
endfunction()
add_client_test(node_opcua node-opcua)
foreach(suite IN ITEMS changes differences differential failed_sync failover golden keep many_items operations ordinary owners restart restore services upgrade values)
    add_client_test(asyncua_${suite} asyncua test_${suite})
endforeach()
add_client_test(asyncua_habits asyncua stock_clients.test_habits)
set(launcher ${PROJECT_SOURCE_DIR}/tests/faults/on-file-system tmpfs 6)
add_client_test(asyncua_full_disk asyncua test_full_disk)
unset(launcher)
set_tests_properties(open62541_asyncua_differential open62541_asyncua_full_disk PROPERTIES TIMEOUT 3600)
if(UA_ENABLE_SUBSCRIPTIONS_ALARMS_CONDITIONS)
    add_client_test(asyncua_alarms asyncua test_alarms)
endif()

add_subdirectory(stock_clients)
