add_suites(conformance_tests *)
target_link_libraries(conformance_tests PRIVATE duraq::conformance)

if(TARGET policy_examples AND NOT DURAQ_TEST_SUITES)
    target_link_libraries(conformance_tests PRIVATE policy_examples)
    add_test(NAME policy_examples COMMAND conformance_tests --test-suite=policy_examples)
    set_tests_properties(policy_examples PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endif()

if(NOT DURAQ_TEST_SUITES)
    add_test(NAME misfits COMMAND_EXPAND_LISTS COMMAND
        ${CMAKE_CURRENT_SOURCE_DIR}/expect_errors.sh ${CMAKE_CURRENT_SOURCE_DIR}/misfits.cpp ${CMAKE_CXX_COMPILER} -std=c++20
        $<$<STREQUAL:${CMAKE_CXX_COMPILER_ID},Clang>:-ferror-limit=0>
        "-I$<JOIN:$<TARGET_PROPERTY:conformance_tests,INCLUDE_DIRECTORIES>,;-I>")
endif()
