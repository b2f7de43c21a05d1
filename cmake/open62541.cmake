# Defines duraq::open62541 and duraq::open62541_c for the project's own open62541 target, the source that
# DURAQ_OPEN62541_SOURCE names, or an installed open62541 that has the hooks.

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/open62541-hooks.cmake")

# A function, so that these settings reach only open62541.
function(duraq_add_open62541)
    get_filename_component(source "${DURAQ_OPEN62541_SOURCE}" ABSOLUTE BASE_DIR "${CMAKE_SOURCE_DIR}")
    duraq_read_open62541("${source}")
    if(open62541_problem)
        message(FATAL_ERROR "DURAQ_OPEN62541_SOURCE must name ${open62541_problem}.")
    endif()
    if(NOT open62541_is_tree)
        set(source "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/open62541-amalgamation")
    endif()
    set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
    if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
        # open62541 would choose it for itself alone, and every program would then have to link with it.
        set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
    endif()
    if(NOT EXISTS "${source}/.git")
        # open62541 would take its version from the tags of whatever repository surrounds it.
        set(OPEN62541_VERSION v${open62541_version})
    endif()
    # open62541's functions for nodesets read these in the directory that calls them, which may be any of the project's.
    set(shared open62541_TOOLS_DIR open62541_SCHEMA_DIR open62541_NS0_NODESETS)
    foreach(name IN LISTS shared)
        unset(${name} CACHE)
    endforeach()
    add_subdirectory("${source}" "${CMAKE_CURRENT_BINARY_DIR}/open62541" EXCLUDE_FROM_ALL)
    foreach(name IN LISTS shared)
        get_directory_property(value DIRECTORY "${source}" DEFINITION ${name})
        if(value)
            set(${name} "${value}" CACHE INTERNAL "")
        endif()
    endforeach()
endfunction()

# Does duraq_read_open62541 for the target open62541, and sets
# - open62541_compiler_target: the target that compiles the server;
# - open62541_sources: its sources, and open62541_paths: the same as real, absolute paths;
# - open62541_amalgamation: the open62541.c among them, or nothing.
macro(duraq_read_open62541_target)
    set(open62541_compiler_target open62541-object)
    if(NOT TARGET open62541-object)
        set(open62541_compiler_target open62541)
    endif()
    get_target_property(directory ${open62541_compiler_target} SOURCE_DIR)
    get_target_property(open62541_sources ${open62541_compiler_target} SOURCES)
    set(open62541_paths "")
    set(open62541_amalgamation "")
    foreach(source IN LISTS open62541_sources)
        file(REAL_PATH "${source}" path BASE_DIRECTORY "${directory}")
        list(APPEND open62541_paths "${path}")
        if(path MATCHES "/open62541\\.c$")
            set(open62541_amalgamation "${path}")
        endif()
    endforeach()
    if(open62541_amalgamation AND NOT TARGET open62541-amalgamation-source)
        set(directory "${open62541_amalgamation}")
    endif()
    duraq_read_open62541("${directory}")
endmacro()

# Puts hooked copies in the place of a few of open62541's sources. The tree stays as it is.
function(duraq_hook_open62541_target)
    duraq_read_open62541_target()
    get_property(seam GLOBAL PROPERTY DURAQ_OPEN62541_SEAM)
    get_target_property(copies open62541 BINARY_DIR)
    string(APPEND copies /duraq-hooked)
    duraq_hook_open62541("${seam}" "${copies}" originals)
    file(GLOB seam_files "${seam}/*")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${open62541_files} ${seam_files})

    if(originals AND open62541_is_tree AND open62541_amalgamation)
        # The build makes that file, so its copy has to be made then too.
        set(originals "${open62541_amalgamation}")
        cmake_path(REPLACE_EXTENSION open62541_amalgamation .h OUTPUT_VARIABLE header)
        string(APPEND copies /amalgamation)
        add_custom_command(OUTPUT "${copies}/open62541.c" DEPENDS "${originals}" "${header}" ${seam_files} VERBATIM
            COMMAND "${CMAKE_COMMAND}" -E rm -rf "${copies}"
            COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${originals}" "-DOUTPUT=${copies}"
                    -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/open62541-hooks.cmake")
        add_custom_target(duraq_open62541_hook_step DEPENDS "${copies}/open62541.c")
        add_dependencies(duraq_open62541_hook_step open62541-code-generation)
        add_dependencies(${open62541_compiler_target} duraq_open62541_hook_step)
        set_source_files_properties("${copies}/open62541.c" TARGET_DIRECTORY open62541 PROPERTIES GENERATED ON)
    endif()

    set(sources "")
    set(replaced "")
    foreach(source path IN ZIP_LISTS open62541_sources open62541_paths)
        if(path IN_LIST originals)
            list(APPEND replaced "${path}")
            cmake_path(GET path FILENAME name)
            cmake_path(GET path PARENT_PATH headers)
            set(source "${copies}/${name}")
            target_include_directories(${open62541_compiler_target} PRIVATE "${headers}")
        endif()
        list(APPEND sources "${source}")
    endforeach()
    if(originals AND NOT replaced)
        message(FATAL_ERROR "duraq cannot hook the target ${open62541_compiler_target}: "
                            "its sources do not name the files in '${open62541_root}'.")
    endif()
    set_target_properties(${open62541_compiler_target} PROPERTIES SOURCES "${sources}" DURAQ_REPLACED_SOURCES "${replaced}")
    set_property(GLOBAL PROPERTY DURAQ_OPEN62541_AWAITS_HOOKS OFF)
endfunction()

# Sets `variable` to what the project's targets in `directory` and below link, with generator expressions as they are.
function(duraq_linked_in directory variable)
    get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
    list(FILTER targets EXCLUDE REGEX "^duraq_open62541(_c)?$")
    set(linked "")
    foreach(target IN LISTS targets)
        get_property(own TARGET ${target} PROPERTY LINK_LIBRARIES)
        get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
        list(APPEND linked ${own} ${passed_on})
    endforeach()
    get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
    foreach(child IN LISTS children)
        duraq_linked_in("${child}" below)
        list(APPEND linked ${below})
    endforeach()
    set(${variable} "${linked}" PARENT_SCOPE)
endfunction()

# Runs once the whole project is read. Only then is it known whether the project wants the adapter, or just the core.
function(duraq_finish_open62541)
    get_property(is_defined GLOBAL PROPERTY DURAQ_OPEN62541_SEAM SET)
    get_property(awaits_hooks GLOBAL PROPERTY DURAQ_OPEN62541_AWAITS_HOOKS)
    duraq_linked_in("${CMAKE_SOURCE_DIR}" linked)
    if(awaits_hooks AND linked MATCHES "duraq(::|_)open62541")
        duraq_hook_open62541_target()
    elseif(NOT is_defined AND ";${linked};" MATCHES ";(duraq::open62541(_c)?);")
        get_property(needs GLOBAL PROPERTY DURAQ_OPEN62541_NEEDS)
        message(FATAL_ERROR "${CMAKE_MATCH_1} needs ${needs}.")
    endif()
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL duraq_finish_open62541)

# Sets `needs` unless the imported `library` has the hooks.
function(duraq_check_installed_open62541 library)
    set(probe "${CMAKE_BINARY_DIR}/CMakeFiles/duraq-probe/hooks.cpp")
    if(CMAKE_C_COMPILER_LOADED)
        cmake_path(REPLACE_EXTENSION probe .c)
    endif()
    file(WRITE "${probe}" [[
#ifdef __cplusplus
extern "C"
#endif
unsigned duraq_ua_set_hooks_1(void*, const void*);
int main(void) { return duraq_ua_set_hooks_1(0, 0) != 0; }
]])
    try_compile(DURAQ_OPEN62541_HAS_HOOKS "${CMAKE_BINARY_DIR}/CMakeFiles/duraq-probe" "${probe}"
                LINK_LIBRARIES ${library} OUTPUT_VARIABLE output)
    # Any other reason why it does not link is for the real build to report.
    if(NOT DURAQ_OPEN62541_HAS_HOOKS AND output MATCHES "undefined [a-z: ]+[^\n]?duraq_ua_set_hooks_1")
        string(CONCAT needs "an open62541 with this duraq's hooks, and the installed one lacks them: set DURAQ_OPEN62541_SOURCE "
                            "to open62541's source in its place, or install one that has been through the hook step")
        set(needs "${needs}" PARENT_SCOPE)
    endif()
endfunction()

# Sets open62541_target and open62541_is_built_here, and `needs` if that open62541 will not do.
macro(duraq_choose_open62541)
    if(DURAQ_OPEN62541_SOURCE AND NOT TARGET open62541)
        duraq_add_open62541()
    elseif(NOT TARGET open62541 AND NOT TARGET open62541::open62541 AND duraq_FIND_COMPONENTS MATCHES "open62541")
        # Only when asked by name, or it could take the place of an open62541 that the project adds later.
        find_package(open62541 CONFIG QUIET)
    endif()

    set(open62541_target open62541::open62541)
    set(open62541_is_built_here OFF)
    if(TARGET open62541)
        set(open62541_target open62541)
        get_target_property(is_imported open62541 IMPORTED)
        if(NOT is_imported)
            set(open62541_is_built_here ON)
        endif()
    endif()

    set(needs "")
    if(open62541_is_built_here)
        duraq_read_open62541_target()
        set(needs "${open62541_problem}")
    elseif(TARGET ${open62541_target})
        duraq_check_installed_open62541(${open62541_target})
    else()
        string(CONCAT needs "open62541: set DURAQ_OPEN62541_SOURCE to its source, or put its add_subdirectory or "
                            "find_package before duraq's")
    endif()
endmacro()

# Defines the targets, or sets `needs` as the other parts in targets.cmake do. Each directory that finds the installed
# duraq comes here.
function(duraq_define_open62541)
    duraq_choose_open62541()
    if(needs)
        set_property(GLOBAL PROPERTY DURAQ_OPEN62541_NEEDS "${needs}")
        set(needs "${needs}" PARENT_SCOPE)
        return()
    endif()

    set(open62541_includes "")
    set(open62541_definitions "")
    if(open62541_is_built_here)
        set(open62541_includes $<TARGET_PROPERTY:open62541,INTERFACE_INCLUDE_DIRECTORIES>)
        if(open62541_amalgamation)
            # Else the headers of another, installed open62541 could be taken.
            set(open62541_definitions DURAQ_OPEN62541_AMALGAMATION)
        endif()
    endif()
    duraq_add_target(open62541 duraq::duraq ${open62541_target})
    target_include_directories(${target} SYSTEM INTERFACE ${open62541_includes})
    target_compile_definitions(${target} INTERFACE ${open62541_definitions})
    if(open62541_is_built_here AND TARGET open62541-code-generation)
        add_dependencies(${target} open62541-code-generation)
    endif()
    if(TARGET duraq::open62541_c)
        return()
    endif()

    add_subdirectory("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/open62541-c-api" "${CMAKE_CURRENT_BINARY_DIR}/open62541-c-api"
                     EXCLUDE_FROM_ALL)
    set_property(GLOBAL PROPERTY DURAQ_OPEN62541_SEAM "${duraq_include_dir}/duraq/open62541/seam")
    set_property(GLOBAL PROPERTY DURAQ_OPEN62541_AWAITS_HOOKS ${open62541_is_built_here})
    if(open62541_is_built_here AND DURAQ_OPEN62541_SOURCE)
        duraq_hook_open62541_target()
    endif()
endfunction()
