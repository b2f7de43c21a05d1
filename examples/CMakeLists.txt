foreach(example IN ITEMS first)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE duraq::duraq)
endforeach()
