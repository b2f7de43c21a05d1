# It only gathers the include directories. The blocks are compiled by a test, so that a page cannot break the build.
add_library(manual_libraries INTERFACE)
target_link_libraries(manual_libraries INTERFACE duraq::boost duraq::conformance)

# Each optional part, and the word by which a block shows that it needs it.
set(parts open62541 redis sodium)
set(words open62541 redis encrypt)
# Never empty, since the test would lose that argument.
set(left_out ^$)
foreach(part word IN ZIP_LISTS parts words)
    if(TARGET duraq::${part})
        target_link_libraries(manual_libraries INTERFACE duraq::${part})
    else()
        list(APPEND left_out ${word})
    endif()
endforeach()
list(JOIN left_out | left_out)

if(NOT DURAQ_TEST_SUITES)
    set(directories $<TARGET_PROPERTY:manual_libraries,INTERFACE_INCLUDE_DIRECTORIES>)
    list(JOIN CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES | implicit)
    string(REPLACE + . implicit "${implicit}")
    # Others' headers need not be free of warnings, but the compiler's own directories must keep their order.
    set(directories "$<FILTER:${directories},EXCLUDE,^(${implicit})$>")
    add_test(NAME manual COMMAND_EXPAND_LISTS COMMAND
        ${CMAKE_CURRENT_SOURCE_DIR}/compile_blocks.sh ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/given.hpp
        ${left_out} ${CMAKE_CXX_COMPILER} "-isystem$<JOIN:${directories},;-isystem>")
    set_tests_properties(manual PROPERTIES SKIP_RETURN_CODE 77)
    if(TARGET duraq::open62541)
        set_tests_properties(manual PROPERTIES REQUIRED_FILES $<TARGET_FILE:open62541>)
    endif()
    add_test(NAME manual_extractor COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile_blocks_test.sh ${CMAKE_CXX_COMPILER})
    add_test(NAME reference COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/reference.sh)
    if(TARGET c_server AND NOT CMAKE_CROSSCOMPILING)
        add_test(NAME tutorial COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tutorial.sh ${PROJECT_BINARY_DIR})
        set_tests_properties(tutorial PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT ADAPTER_OBJECT=$<TARGET_OBJECTS:duraq_open62541_c>)
    endif()
endif()
