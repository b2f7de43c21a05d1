find_package(doctest REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS serialization)

# add_suites(PROGRAM DIRECTORY SUITE...): each DIRECTORY/SUITE_test.cpp holds the doctest suite of that name.
# A program's suites are compiled as one unit, and not optimised: the library's headers cost more than the tests' run.
function(add_suites program directory)
    set(suites ${ARGN})
    if(DURAQ_TEST_SUITES)
        list(FILTER suites INCLUDE REGEX ${DURAQ_TEST_SUITES})
    endif()
    if(NOT TARGET ${program})
        add_executable(${program} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:doctest_main>)
        set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
        target_link_libraries(${program} PRIVATE duraq::boost doctest::doctest)
        target_compile_options(${program} PRIVATE -O0)
        target_compile_definitions(${program} PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS _GLIBCXX_ASSERTIONS)
    endif()
    foreach(suite IN LISTS suites)
        set_target_properties(${program} PROPERTIES EXCLUDE_FROM_ALL OFF)
        target_sources(${program} PRIVATE ${directory}/${suite}_test.cpp)
        add_test(NAME ${suite} COMMAND ${program} --test-suite=${suite})
        set_tests_properties(${suite} PROPERTIES
            FAIL_REGULAR_EXPRESSION "test cases: +0 " SKIP_REGULAR_EXPRESSION "SKIPPED:.*Status: SUCCESS" TIMEOUT 3600)
    endforeach()
endfunction()

# For the units that are made here.
configure_file(.clang-tidy .clang-tidy COPYONLY)

set(DURAQ_TEST_SUITES "" CACHE STRING "A regular expression for the test suites to build; all if empty")
add_library(doctest_main OBJECT main.cpp)
target_link_libraries(doctest_main PRIVATE doctest::doctest)
target_compile_options(doctest_main PRIVATE -O0)

add_suites(queue_tests . change_bits decoder engine model open queue readings serializer store thread)
add_suites(subscription_tests . config damage filter maintenance publish restore simulation subscription_store transfer)
add_suites(fault_tests faults full_disk kill nth_failure power_cut)
target_sources(fault_tests PRIVATE faults/interposers.cpp)

if(TARGET duraq::redis AND TARGET duraq::sodium)
    add_suites(queue_tests failover encryption mirror redis)
    add_suites(subscription_tests failover promotion)
    target_link_libraries(queue_tests PRIVATE duraq::redis duraq::sodium)
    add_suites(subscription_tests release golden)
    target_link_libraries(subscription_tests PRIVATE duraq::redis duraq::sodium)
    if(NOT DURAQ_TEST_SUITES)
        # What runs on LMDB and in memory then runs on Redis too.
        target_compile_definitions(queue_tests PRIVATE DURAQ_TEST_REDIS)
        add_executable(program_0_1 release/program_0_1.cpp)
        target_link_libraries(program_0_1 PRIVATE duraq::boost duraq::conformance duraq::redis duraq::sodium)
        target_compile_options(program_0_1 PRIVATE -O0)
        add_test(NAME program_0_1 COMMAND program_0_1)
    endif()
else()
    add_test(NAME failover_and_release COMMAND sh -c "echo 'SKIPPED: it needs hiredis and libsodium'; test \"$CI\" != true && exit 77")
    set_tests_properties(failover_and_release PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TEST nth_failure AND IS_DIRECTORY /dev/shm)
    # It opens thousands of stores, and a disk's syncs would add nothing but time.
    set_tests_properties(nth_failure PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
endif()

add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE duraq::boost)
target_compile_options(fuzzer PRIVATE -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)

add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers.sh ${CMAKE_CXX_COMPILER})

if(DURAQ_BUILD_EXAMPLES)
    add_test(NAME demo COMMAND demo)
    add_test(NAME first COMMAND first)
    set_tests_properties(first PROPERTIES PASS_REGULAR_EXPRESSION "^21.5 status=0x00000000 ")
    add_test(NAME tool COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tool_test.sh $<TARGET_FILE_DIR:duraq_tool>)
endif()
if(DURAQ_BUILD_BENCHMARKS)
    add_test(NAME bench COMMAND duraq_bench --quick --output ${CMAKE_CURRENT_BINARY_DIR}/bench)
    add_test(NAME subscription_bench COMMAND duraq_subscription_bench --quick)
endif()

add_subdirectory(conformance)
add_subdirectory(docs)
add_subdirectory(install)
if(TARGET durable_server)
    add_subdirectory(open62541)
endif()

include(lint.cmake)
