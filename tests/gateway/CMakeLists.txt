set(environment GATEWAY=$<TARGET_FILE:duraq_gateway> DURAQ=$<TARGET_FILE:duraq_tool> STOCK_CLIENT=$<TARGET_FILE:stock_client>
                STOCK_HOST=$<TARGET_FILE:open62541_stock_host> PROMTOOL_DIRECTORY=${PROJECT_BINARY_DIR}/promtool
                PYTHONPATH=${PROJECT_SOURCE_DIR}/tests)
foreach(suite IN ITEMS golden mix operation outages security sharing transparency)
    add_test(NAME gateway_${suite}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/open62541/clients run ${DURAQ_CLIENTS} both unittest gateway.test_${suite})
    set_tests_properties(gateway_${suite} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(gateway_mix PROPERTIES TIMEOUT 3600)

add_test(NAME gateway_demo COMMAND gateway_demo)
if(TARGET gateway_bench)
    add_test(NAME gateway_bench COMMAND gateway_bench --items 100 --rounds 20 --runs 1)
endif()
