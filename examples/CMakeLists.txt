foreach(example IN ITEMS first demo own_logic_host publish_host)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE duraq::duraq)
endforeach()
