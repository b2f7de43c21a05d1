foreach(example IN ITEMS first demo forwarder own_logic_host publish_host)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE duraq::duraq)
endforeach()
# Their speed is of no interest, and optimising takes most of the build's time.
foreach(example IN ITEMS first forwarder own_logic_host publish_host)
    target_compile_options(${example} PRIVATE -O0)
endforeach()
target_link_libraries(forwarder PRIVATE duraq::compiled)
target_link_libraries(own_logic_host PRIVATE duraq::compiled)

add_subdirectory(policies)

if(TARGET CLI11::CLI11)
    add_subdirectory(../tools/duraq tool)
endif()

if(TARGET duraq::open62541_c)
    add_executable(c_server c_server.c)
    target_link_libraries(c_server PRIVATE duraq::open62541_c)
endif()

if(TARGET duraq::open62541 AND UA_ENABLE_ENCRYPTION AND TARGET duraq::redis AND TARGET CLI11::CLI11)
    add_executable(durable_server durable_server.cpp)
    target_link_libraries(durable_server PRIVATE duraq::open62541 duraq::redis CLI11::CLI11)

    foreach(example IN ITEMS stock_client opcua_demo opcua_transfer)
        add_executable(${example} ${example}.cpp)
        target_link_libraries(${example} PRIVATE duraq_open62541_stock CLI11::CLI11)
        target_compile_options(${example} PRIVATE -O0)
    endforeach()
    add_dependencies(opcua_demo durable_server stock_client)
    add_dependencies(opcua_transfer durable_server)
endif()
