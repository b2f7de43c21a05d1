# The builds that make only some suites have nothing to install.
if(NOT TARGET duraq_tool)
    return()
endif()

add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR})
if(TARGET duraq::open62541)
    add_test(NAME install_open62541 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} open62541)
    set(open62541_includes $<TARGET_PROPERTY:open62541,INTERFACE_INCLUDE_DIRECTORIES>)
endif()

# GCC meets the headers as C++23 in install_open62541. Both meet them as C++20 in other steps of CI.
add_test(NAME headers_clang_23 COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers clang++-19 c++23 "${open62541_includes}")
if(TARGET duraq::open62541)
    set_tests_properties(headers_clang_23 PROPERTIES REQUIRED_FILES $<TARGET_FILE:open62541>)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS install SKIP_RETURN_CODE 77 TIMEOUT 1800)

if(TARGET duraq::open62541)
    foreach(case IN ITEMS lto shared amalgamation packaged hook_step nodeset versions)
        add_test(NAME open62541_builds_${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/open62541 ${PROJECT_BINARY_DIR} ${case})
        set_tests_properties(open62541_builds_${case} PROPERTIES LABELS open62541-builds SKIP_RETURN_CODE 77 TIMEOUT 1800
                             ENVIRONMENT ADAPTER_OBJECT=$<TARGET_OBJECTS:duraq_open62541_c>)
    endforeach()
endif()
