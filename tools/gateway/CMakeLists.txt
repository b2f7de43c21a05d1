find_package(OpenSSL REQUIRED)

# Three units, since the adapter and CLI11 take most of the compiler's time and seldom change.
add_executable(duraq_gateway main.cpp settings.cpp store.cpp)
set_target_properties(duraq_gateway PROPERTIES OUTPUT_NAME duraq-gateway RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(duraq_gateway PRIVATE duraq::open62541 duraq::compiled CLI11::CLI11 OpenSSL::Crypto)
set_source_files_properties(settings.cpp PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS DURAQ_VERSION="${PROJECT_VERSION}")

# Optional, so that a build of the duraq command alone can be installed.
install(TARGETS duraq_gateway OPTIONAL)
install(FILES duraq-gateway.service DESTINATION lib/systemd/system)
install(FILES gateway.toml TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

if(TARGET stock_client)
    add_executable(gateway_demo demo.cpp)
    set_target_properties(gateway_demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
    target_link_libraries(gateway_demo PRIVATE duraq_open62541_stock CLI11::CLI11)
    target_compile_options(gateway_demo PRIVATE -O0)
    add_dependencies(gateway_demo duraq_gateway plain_server stock_client)
endif()
