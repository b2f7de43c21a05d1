# Older than duraq's own minimum, whose package must not lean on this project's policies.
cmake_minimum_required(VERSION 3.14)
project(consumer LANGUAGES CXX)
enable_testing()

if(WAY STREQUAL "subdirectory")
    add_subdirectory(subprojects/duraq)
elseif(WAY STREQUAL "fetch")
    include(FetchContent)
    FetchContent_Declare(duraq GIT_REPOSITORY ${URL} GIT_TAG main SOURCE_DIR ${PROJECT_SOURCE_DIR}/subprojects/duraq)
    FetchContent_MakeAvailable(duraq)
else()
    find_package(duraq 0.1 REQUIRED ${COMPONENTS})
    # As happens when a dependency of the project uses duraq too.
    find_package(duraq REQUIRED ${COMPONENTS})
endif()

if(DURAQ_OPEN62541_SOURCE)
    add_library(unit OBJECT server.cpp)
    target_link_libraries(unit PUBLIC duraq::open62541 duraq::boost duraq::redis duraq::sodium duraq::conformance)
    target_compile_options(unit PRIVATE -O0 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror
                                        -include ${PROJECT_SOURCE_DIR}/every_header.hpp)
    set_target_properties(unit PROPERTIES NO_SYSTEM_FROM_IMPORTED ON CXX_STANDARD 23)
    # Two units that include every header must link together. One object, given twice, shows that at half the cost.
    add_executable(server $<TARGET_OBJECTS:unit>)
    target_link_options(server PRIVATE $<TARGET_OBJECTS:unit>)
    target_link_libraries(server PRIVATE unit)
    return()
endif()

add_executable(core core.cpp)
target_link_libraries(core PRIVATE duraq::duraq $<$<BOOL:${COMPILED}>:duraq::compiled>)

if(OWN_POLICY)
    find_package(doctest REQUIRED)
    add_executable(own_policy own_policy.cpp)
    target_link_libraries(own_policy PRIVATE duraq::duraq doctest::doctest)
endif()

if(PARTS)
    add_executable(parts parts.cpp)
    target_link_libraries(parts PRIVATE duraq::boost duraq::redis duraq::sodium duraq::conformance)
endif()
