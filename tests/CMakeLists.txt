find_package(doctest REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS serialization)

# Each NAME_test.cpp holds the doctest suite NAME.
set(suites engine model open publish queue readings restore serializer simulation store transfer thread)

list(TRANSFORM suites APPEND _test.cpp OUTPUT_VARIABLE sources)
add_executable(duraq_tests main.cpp ${sources})
target_link_libraries(duraq_tests PRIVATE duraq::boost doctest::doctest)
# Optimising the tests would take longer than it saves.
target_compile_options(duraq_tests PRIVATE -O0)
target_compile_definitions(duraq_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS _GLIBCXX_ASSERTIONS)

foreach(suite IN LISTS suites)
    add_test(NAME ${suite} COMMAND duraq_tests --test-suite=${suite})
    set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 " TIMEOUT 600)
endforeach()
set_tests_properties(engine model store thread PROPERTIES LABELS threaded)

if(DURAQ_BUILD_EXAMPLES)
    add_test(NAME demo COMMAND demo)
    add_test(NAME first COMMAND first)
    set_tests_properties(first PROPERTIES PASS_REGULAR_EXPRESSION "^21.5 status=0x00000000 ")
endif()

if(TARGET durable_server)
    add_subdirectory(open62541)
endif()

# Compiles each header alone.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
add_library(duraq_headers OBJECT EXCLUDE_FROM_ALL)
target_link_libraries(duraq_headers PRIVATE duraq::boost)
if(TARGET duraq::open62541)
    target_link_libraries(duraq_headers PRIVATE duraq_open62541_hooks)
else()
    list(FILTER headers EXCLUDE REGEX ^duraq/open62541)
endif()
foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
    target_sources(duraq_headers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp)
endforeach()
