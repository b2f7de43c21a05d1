# The hook step: gives open62541's source the interface of <duraq/open62541/seam/hooks.h>. It runs alone as
#
#     cmake -DSOURCE=open62541 -DOUTPUT=open62541-hooked -P open62541-hooks.cmake
#     cmake -DSOURCE=open62541 -DIN_PLACE=ON -P open62541-hooks.cmake
#
# SOURCE is a source tree, or the directory of an open62541.c and its open62541.h.

cmake_policy(VERSION 3.21)

# duraq_read_open62541(SOURCE) sets
# - open62541_root: SOURCE as an absolute directory;
# - open62541_is_tree: false for the two files of an amalgamation;
# - open62541_files: the C files in which to look for the definitions;
# - open62541_version;
# - open62541_problem: what the adapter needs in place of this source, or nothing.
function(duraq_read_open62541 source)
    string(REGEX REPLACE "/open62541\\.[ch]$" "" root "${source}")
    file(REAL_PATH "${root}" root)
    set(is_tree OFF)
    set(files "")
    set(version "")
    if(EXISTS "${root}/src/server/ua_server.c" AND EXISTS "${root}/CMakeLists.txt")
        set(is_tree ON)
        string(REGEX REPLACE "[][*?]" "[\\0]" pattern "${root}")
        file(GLOB files "${pattern}/src/server/*.c")
        file(STRINGS "${root}/CMakeLists.txt" version REGEX "^set\\(OPEN62541_VER_(MAJOR|MINOR|PATCH) +[0-9]+")
    elseif(EXISTS "${root}/open62541.c" AND EXISTS "${root}/open62541.h")
        set(files "${root}/open62541.c")
        file(STRINGS "${root}/open62541.h" version REGEX "^#define UA_OPEN62541_VER_(MAJOR|MINOR|PATCH) +[0-9]+")
    endif()
    list(TRANSFORM version REPLACE "^.*_VER_[A-Z]+ +([0-9]+).*" "\\1")
    list(JOIN version . version)

    set(problem "")
    if(NOT version MATCHES "^[0-9]+\\.[0-9]+\\.[0-9]+$")
        set(problem "an open62541 source tree, or open62541.c beside open62541.h, but '${source}' is neither")
    elseif(version VERSION_LESS 1.4.11 OR version VERSION_GREATER_EQUAL 1.6)
        set(problem "open62541 1.4 from 1.4.11.1 on, or 1.5, but '${source}' is ${version}")
    else()
        # The development branch carries the number of the last release. It alone has untyped requests and response tokens.
        foreach(file IN LISTS files)
            file(STRINGS "${file}" untyped REGEX "const void \\*request_, void \\*response_|responseToken" LIMIT_COUNT 1)
            if(untyped)
                string(CONCAT problem "a release of open62541 1.4 or 1.5, but '${source}' has the internals of the "
                                      "development branch, though it calls itself ${version}")
                break()
            endif()
        endforeach()
    endif()
    foreach(result IN ITEMS root is_tree files version problem)
        set(open62541_${result} "${${result}}" PARENT_SCOPE)
    endforeach()
endfunction()

# The text that is added to the file which defines Service_Publish.
function(duraq_read_seam seam version variable)
    string(REGEX REPLACE "^([0-9]+)\\.([0-9]+).*" "\\1_\\2" minor "${version}")
    set(whole "")
    foreach(part IN ITEMS hooks.h version_${minor}.c shared_timers.c hooks.c)
        file(READ "${seam}/${part}" text)
        string(APPEND whole "\n${text}")
    endforeach()
    string(REPLACE "#pragma once" "" whole "${whole}")
    set(${variable} "${whole}" PARENT_SCOPE)
endfunction()

# Renames each definition of one of `names` in `text`. It adds `file` to homes_NAME, and sets prototypes_NAME.
macro(duraq_rename_definitions)
    # A definition starts a line, or follows its return type there. A declaration has no brace after it.
    list(JOIN names | any_name)
    set(pattern "\n(static[ \n]+)?([A-Za-z_]+[ *\n]+)(${any_name})(\\([^;{()]*\\))([ \n]*{)")
    string(REGEX MATCHALL "${pattern}" definitions "${text}")
    foreach(definition IN LISTS definitions)
        string(REGEX MATCH "${pattern}" definition "${definition}")
        set(name ${CMAKE_MATCH_3})
        set(renamed "${CMAKE_MATCH_2}duraq_stock_${name}${CMAKE_MATCH_4}")
        set(brace "${CMAKE_MATCH_5}")
        set(prototypes_${name} "${renamed};")
        if(NOT "${CMAKE_MATCH_1}" STREQUAL "")
            string(APPEND prototypes_${name} " ${CMAKE_MATCH_2}${name}${CMAKE_MATCH_4};")
        endif()
        # On one line, so that the file's line numbers stay.
        string(REGEX REPLACE "[ \n]+" " " prototypes_${name} "${prototypes_${name}}")
        string(REPLACE "${definition}" "\n${prototypes_${name}} ${renamed}${brace}" text "${text}")
        list(APPEND homes_${name} "${file}")
    endforeach()
endmacro()

# duraq_hook_open62541(SEAM DIRECTORY VARIABLE), after duraq_read_open62541, writes into DIRECTORY a hooked copy of each
# file that needs a change, and lists the originals in VARIABLE: none, if the source has these hooks already. If it
# fails, it has written nothing. SEAM is the directory of hooks.c.
function(duraq_hook_open62541 seam directory variable)
    duraq_read_seam("${seam}" ${open62541_version} appendix)
    string(REGEX MATCHALL "duraq_stock_[A-Za-z_]+" names "${appendix}")
    list(TRANSFORM names REPLACE "^duraq_stock_" "")
    list(REMOVE_DUPLICATES names)
    string(MD5 seam_hash "${appendix}")
    set(mark "From here on, added by duraq's hook step")

    set(changed "")
    foreach(file IN LISTS open62541_files)
        # This also turns CRLF into LF.
        file(READ "${file}" text)
        if(text MATCHES "${mark}: ([0-9a-f]+)")
            if(NOT CMAKE_MATCH_1 STREQUAL seam_hash)
                message(FATAL_ERROR "'${file}' has the hooks of another version of duraq. Start from an unchanged open62541.")
            endif()
            set(${variable} "" PARENT_SCOPE)
            return()
        endif()
        duraq_rename_definitions()
        if(definitions)
            list(APPEND changed "${file}")
            string(MD5 key "${file}")
            set(text_${key} "${text}")
        endif()
    endforeach()

    set(preamble "")
    foreach(name IN LISTS names)
        list(LENGTH homes_${name} count)
        if(NOT count EQUAL 1)
            message(FATAL_ERROR "duraq cannot hook open62541 ${open62541_version} in '${open62541_root}': "
                                "it has ${count} definitions of ${name}, and must have one.")
        endif()
        if(NOT homes_${name} STREQUAL homes_Service_Publish)
            string(APPEND preamble "${prototypes_${name}}\n")
        endif()
    endforeach()
    # Only a build with diagnostics has that function's types.
    string(REGEX REPLACE "([^\n]*fillSubscriptionDiagnostics[^\n]*\n)" "#ifdef UA_ENABLE_DIAGNOSTICS\n\\1#endif\n" preamble "${preamble}")
    string(MD5 key "${homes_Service_Publish}")
    string(APPEND text_${key} "\n/* ${mark}: ${seam_hash} */\n${preamble}${appendix}")

    foreach(file IN LISTS changed)
        string(MD5 key "${file}")
        cmake_path(GET file FILENAME name)
        set(present "")
        if(EXISTS "${directory}/${name}")
            file(READ "${directory}/${name}" present)
        endif()
        # An unchanged copy keeps its time, so that nothing is compiled again.
        if(NOT present STREQUAL text_${key})
            file(WRITE "${directory}/${name}" "${text_${key}}")
        endif()
    endforeach()
    set(${variable} "${changed}" PARENT_SCOPE)
endfunction()

if(NOT CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
    return()
endif()

# The installation puts the way to its headers here.
set(include_dir "@duraq_config_includedir@")
if(include_dir MATCHES "^@")
    set(include_dir ../include)
endif()
cmake_path(ABSOLUTE_PATH include_dir BASE_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}")

if("${SOURCE}" STREQUAL "" OR (IN_PLACE AND NOT "${OUTPUT}" STREQUAL "") OR (NOT IN_PLACE AND "${OUTPUT}" STREQUAL ""))
    message(FATAL_ERROR "Before -P, give -DSOURCE=DIRECTORY, and either -DOUTPUT=NEW_DIRECTORY or -DIN_PLACE=ON.")
endif()
cmake_path(ABSOLUTE_PATH SOURCE OUTPUT_VARIABLE source)
duraq_read_open62541("${source}")
if(open62541_problem)
    message(FATAL_ERROR "duraq needs ${open62541_problem}.")
endif()

if(IN_PLACE)
    set(output "${open62541_root}")
else()
    cmake_path(ABSOLUTE_PATH OUTPUT NORMALIZE OUTPUT_VARIABLE output)
    string(REGEX MATCH "^(.*/)([^/]+)/?$" output "${output}")
    file(REAL_PATH "${CMAKE_MATCH_1}" output)
    cmake_path(APPEND output "${CMAKE_MATCH_2}")
    cmake_path(IS_PREFIX open62541_root "${output}" is_inside)
    if(EXISTS "${output}")
        message(FATAL_ERROR "OUTPUT is '${output}', which exists. Remove it, or name a new directory.")
    elseif(open62541_is_tree AND is_inside)
        message(FATAL_ERROR "OUTPUT is '${output}', which is inside SOURCE. Name a directory elsewhere.")
    elseif(IS_SYMLINK "${open62541_root}/src" OR IS_SYMLINK "${open62541_root}/src/server")
        message(FATAL_ERROR "SOURCE reaches src/server by a link, so a copy would share those files with it.")
    endif()
endif()

# The changed files wait here, so that none is replaced until all are written.
set(waiting "${output}/duraq-hooked-files")
duraq_hook_open62541("${include_dir}/duraq/open62541/seam" "${waiting}" originals)
if(NOT IN_PLACE AND open62541_is_tree)
    file(COPY "${open62541_root}/" DESTINATION "${output}" DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
         GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE PATTERN .git EXCLUDE)
elseif(NOT IN_PLACE)
    file(COPY "${open62541_root}/open62541.c" "${open62541_root}/open62541.h" DESTINATION "${output}" FOLLOW_SYMLINK_CHAIN)
endif()
foreach(original IN LISTS originals)
    cmake_path(GET original FILENAME name)
    cmake_path(RELATIVE_PATH original BASE_DIRECTORY "${open62541_root}" OUTPUT_VARIABLE place)
    file(RENAME "${waiting}/${name}" "${output}/${place}")
endforeach()
file(REMOVE_RECURSE "${waiting}")
list(LENGTH originals count)
message(STATUS "open62541 ${open62541_version} in '${output}' has duraq's hooks; files changed: ${count}")
