foreach(example IN ITEMS first demo)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE duraq::duraq)
endforeach()
