# Defines duraq::open62541, from the project's own open62541 target or else from the tree DURAQ_OPEN62541_SOURCE.
# Without a suitable one it sets `needs`, as the other parts in targets.cmake do.

if(NOT TARGET open62541 AND NOT DURAQ_OPEN62541_SOURCE)
    set(needs "open62541's source: set DURAQ_OPEN62541_SOURCE to a tree of it, or add it to the project first")
    return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/open62541-hooks.cmake)

# In a function, so that these settings reach only open62541.
function(duraq_add_open62541 source)
    if(NOT EXISTS ${source}/src/server/ua_server_internal.h)
        message(FATAL_ERROR "DURAQ_OPEN62541_SOURCE is '${source}', which is no open62541 source tree")
    endif()
    set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
    if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
        # open62541 would choose it for itself alone, and every program would then have to link with it.
        set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
    endif()
    if(NOT EXISTS ${source}/.git)
        # open62541 would take its version from the tags of whatever repository surrounds it.
        duraq_open62541_version(${source}/CMakeLists.txt version)
        set(OPEN62541_VERSION v${version})
    endif()
    add_subdirectory(${source} ${CMAKE_CURRENT_BINARY_DIR}/open62541 EXCLUDE_FROM_ALL)
endfunction()

if(NOT TARGET open62541)
    get_filename_component(open62541_source ${DURAQ_OPEN62541_SOURCE} ABSOLUTE BASE_DIR ${CMAKE_SOURCE_DIR})
    duraq_add_open62541(${open62541_source})
endif()

# Hooked copies take the place of a few of the target's sources. The tree stays as it is.
get_target_property(open62541_source open62541 SOURCE_DIR)
get_target_property(open62541_files open62541-object SOURCES)
set(seam ${duraq_include_dir}/duraq/open62541/seam)
set(copies ${CMAKE_CURRENT_BINARY_DIR}/open62541-hooked)
file(GLOB server_files ${open62541_source}/src/server/*.c)
file(GLOB seam_files ${seam}/*)
duraq_open62541_version(${open62541_source}/CMakeLists.txt open62541_version)
duraq_hook_open62541(${seam} ${open62541_version} ${copies} originals ${server_files})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${originals} ${seam_files})
set(replaced "")
foreach(original IN LISTS originals)
    if(original IN_LIST open62541_files)
        cmake_path(GET original FILENAME name)
        list(APPEND replaced ${original})
        list(REMOVE_ITEM open62541_files ${original})
        list(APPEND open62541_files ${copies}/${name})
    endif()
endforeach()
set_target_properties(open62541-object PROPERTIES SOURCES "${open62541_files}" DURAQ_REPLACED_SOURCES "${replaced}")
target_include_directories(open62541-object PRIVATE ${open62541_source}/src/server)

duraq_add_target(open62541 duraq::duraq open62541)
target_include_directories(${target} SYSTEM INTERFACE $<TARGET_PROPERTY:open62541,INTERFACE_INCLUDE_DIRECTORIES>)
if(NOT duraq_imported)
    add_dependencies(${target} open62541-code-generation)
endif()
