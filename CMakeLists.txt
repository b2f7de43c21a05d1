cmake_minimum_required(VERSION 3.21)
project(duraq VERSION 0.1.0 DESCRIPTION "Durable queues and subscriptions for OPC UA servers" LANGUAGES CXX)

option(DURAQ_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(DURAQ_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(DURAQ_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(DURAQ_OPEN62541_SOURCE "" CACHE PATH "An open62541 source tree, for the target duraq::open62541")

if(PROJECT_IS_TOP_LEVEL)
    install(DIRECTORY include/duraq TYPE INCLUDE)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_CXX_EXTENSIONS OFF)
    set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wconversion;-Wshadow>")
endif()

set(duraq_include_dir ${PROJECT_SOURCE_DIR}/include)
set(duraq_imported OFF)
include(cmake/targets.cmake)
foreach(part IN ITEMS duraq ${duraq_optional_parts})
    duraq_find(${part} problem)
    if(problem AND part STREQUAL "duraq")
        message(FATAL_ERROR "${problem}")
    elseif(problem)
        message(STATUS "Left out: ${problem}")
    endif()
endforeach()

if(PROJECT_IS_TOP_LEVEL AND TARGET duraq::open62541)
    # Without the hooks, for clients and for comparisons.
    add_library(duraq_open62541_stock INTERFACE)
    target_include_directories(duraq_open62541_stock SYSTEM INTERFACE
                               $<TARGET_PROPERTY:open62541,INTERFACE_INCLUDE_DIRECTORIES>)
    target_link_libraries(duraq_open62541_stock INTERFACE duraq::duraq open62541)

    # It runs once, and optimising it would take longer than building all the rest.
    set_source_files_properties(${PROJECT_BINARY_DIR}/open62541/src_generated/open62541/namespace0_generated.c
                                TARGET_DIRECTORY open62541-object PROPERTIES COMPILE_OPTIONS "-O0;-U_FORTIFY_SOURCE")
endif()

if(DURAQ_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(DURAQ_BUILD_BENCHMARKS)
    add_subdirectory(benchmarks)
endif()
if(DURAQ_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
