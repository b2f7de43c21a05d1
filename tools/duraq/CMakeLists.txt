add_executable(duraq_tool main.cpp)
# Its documented path is build/examples/duraq.
set_target_properties(duraq_tool PROPERTIES OUTPUT_NAME duraq RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(duraq_tool PRIVATE duraq::duraq CLI11::CLI11)
target_compile_definitions(duraq_tool PRIVATE DURAQ_VERSION="${PROJECT_VERSION}")
install(TARGETS duraq_tool)
