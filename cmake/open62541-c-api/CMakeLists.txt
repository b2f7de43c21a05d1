# The library behind duraq::open62541_c. It has a directory of its own so that C++ is enabled here, and a project in C
# need not know of it.
enable_language(CXX)

add_library(duraq_open62541_c STATIC "${duraq_include_dir}/duraq/open62541.cpp")
set_target_properties(duraq_open62541_c PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_SCAN_FOR_MODULES OFF)
target_link_libraries(duraq_open62541_c PRIVATE duraq::open62541 PUBLIC ${open62541_target})
target_include_directories(duraq_open62541_c INTERFACE "${duraq_include_dir}")
target_include_directories(duraq_open62541_c SYSTEM INTERFACE ${open62541_includes})
target_compile_definitions(duraq_open62541_c INTERFACE ${open62541_definitions})

# CMake adds the C++ runtime only in directories that have C++ enabled.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
target_link_libraries(duraq_open62541_c INTERFACE "$<$<LINK_LANGUAGE:C>:${runtime}>")
target_link_directories(duraq_open62541_c INTERFACE "$<$<LINK_LANGUAGE:C>:${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}>")
add_library(duraq::open62541_c ALIAS duraq_open62541_c)
