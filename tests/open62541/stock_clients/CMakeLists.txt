add_test(NAME open62541_demo COMMAND opcua_demo)

set(programs DURABLE_SERVER=$<TARGET_FILE:durable_server> PLAIN_SERVER=$<TARGET_FILE:plain_server>
             STOCK_CLIENT=$<TARGET_FILE:stock_client>)
add_test(NAME open62541_stock_clients
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../clients run ${DURAQ_CLIENTS} both unittest stock_clients.test_keeping)
set_tests_properties(open62541_stock_clients PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT "${programs}")

add_custom_target(stock_clients_table USES_TERMINAL VERBATIM COMMAND ${CMAKE_COMMAND} -E env ${programs}
                  ${CMAKE_CURRENT_SOURCE_DIR}/../clients run ${DURAQ_CLIENTS} both stock_clients.table)
add_dependencies(stock_clients_table durable_server plain_server stock_client)
