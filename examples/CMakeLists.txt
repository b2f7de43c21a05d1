foreach(example IN ITEMS first demo own_logic_host publish_host)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE duraq::duraq)
endforeach()
# Their speed is of no interest, and optimising takes most of the build's time.
foreach(example IN ITEMS first own_logic_host publish_host)
    target_compile_options(${example} PRIVATE -O0)
endforeach()

add_subdirectory(policies)

add_subdirectory(../tools/duraq tool)

if(TARGET duraq::open62541 AND UA_ENABLE_ENCRYPTION AND TARGET duraq::redis)
    # Apart, so that tests can link the same code with other builds of open62541.
    add_library(durable_server_code OBJECT durable_server.cpp)
    target_link_libraries(durable_server_code PUBLIC duraq_open62541_hooks duraq::redis)
    add_executable(durable_server)
    target_link_libraries(durable_server PRIVATE durable_server_code duraq::open62541)

    add_executable(opcua_demo opcua_demo.cpp)
    target_link_libraries(opcua_demo PRIVATE duraq_open62541_stock)
    add_dependencies(opcua_demo durable_server)
endif()
