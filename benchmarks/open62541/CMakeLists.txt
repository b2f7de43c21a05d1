add_executable(open62541_bench_durable server.cpp)
target_link_libraries(open62541_bench_durable PRIVATE duraq::open62541)

add_executable(open62541_bench_stock server.cpp)
target_link_libraries(open62541_bench_stock PRIVATE duraq_open62541_stock)
target_compile_definitions(open62541_bench_stock PRIVATE STOCK)

add_executable(open62541_bench main.cpp)
target_link_libraries(open62541_bench PRIVATE duraq_open62541_stock)
add_dependencies(open62541_bench open62541_bench_durable open62541_bench_stock)

if(TARGET duraq_gateway)
    add_executable(gateway_bench gateway.cpp)
    target_link_libraries(gateway_bench PRIVATE duraq_open62541_stock CLI11::CLI11)
    # Its own share of the work is counting, and open62541's client does the rest.
    target_compile_options(gateway_bench PRIVATE -O0)
    target_compile_definitions(gateway_bench PRIVATE DURAQ_GATEWAY="$<TARGET_FILE:duraq_gateway>")
    add_dependencies(gateway_bench duraq_gateway open62541_bench_stock)
endif()
