# Defines duraq::open62541, from the project's own open62541 target or else from the tree DURAQ_OPEN62541_SOURCE.
# Without a suitable one it sets `needs`, as the other parts in targets.cmake do.

if(NOT TARGET open62541 AND NOT DURAQ_OPEN62541_SOURCE)
    set(needs "open62541's source: set DURAQ_OPEN62541_SOURCE to a tree of it, or add it to the project first")
    return()
endif()

# In a function, so that these settings reach only open62541.
function(duraq_add_open62541 source)
    if(NOT EXISTS ${source}/src/server/ua_server_internal.h)
        message(FATAL_ERROR "DURAQ_OPEN62541_SOURCE is '${source}', which is no open62541 source tree")
    endif()
    set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
    set(BUILD_SHARED_LIBS OFF)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
    if(NOT EXISTS ${source}/.git)
        # open62541 would take its version from the tags of whatever repository surrounds it.
        file(STRINGS ${source}/CMakeLists.txt parts REGEX "^set\\(OPEN62541_VER_(MAJOR|MINOR|PATCH) ")
        list(TRANSFORM parts REPLACE ".* ([0-9]+)\\)" "\\1")
        list(JOIN parts . version)
        set(OPEN62541_VERSION v${version})
    endif()
    add_subdirectory(${source} ${CMAKE_CURRENT_BINARY_DIR}/open62541 EXCLUDE_FROM_ALL)
endfunction()

if(NOT TARGET open62541)
    get_filename_component(open62541_source ${DURAQ_OPEN62541_SOURCE} ABSOLUTE BASE_DIR ${CMAKE_SOURCE_DIR})
    duraq_add_open62541(${open62541_source})
endif()

get_target_property(open62541_source open62541 SOURCE_DIR)
get_target_property(open62541_includes open62541 INTERFACE_INCLUDE_DIRECTORIES)
get_target_property(open62541_type open62541 TYPE)
get_target_property(open62541_lto open62541 INTERPROCEDURAL_OPTIMIZATION)
if(NOT open62541_type STREQUAL STATIC_LIBRARY OR open62541_lto OR UA_ENABLE_AMALGAMATION)
    string(CONCAT needs "open62541 as a static library of separate object files: set BUILD_SHARED_LIBS, "
                        "CMAKE_INTERPROCEDURAL_OPTIMIZATION and UA_ENABLE_AMALGAMATION to OFF")
    # The project may want only the core beside its own open62541.
    if(DURAQ_OPEN62541_SOURCE)
        message(FATAL_ERROR "duraq::open62541 needs ${needs}.")
    endif()
    return()
endif()

# The symbols that include/duraq/open62541/seam/hooks.hpp stands in for.
set(wrapped
    ActivateSession CloseSession CreateMonitoredItems CreateSubscription DeleteMonitoredItems DeleteSubscriptions
    ModifyMonitoredItems ModifySubscription Publish Republish SetMonitoringMode SetPublishingMode SetTriggering
    TransferSubscriptions)
list(TRANSFORM wrapped PREPEND Service_)
list(APPEND wrapped
    getSessionById UA_MonitoredItem_processSampledValue UA_Notification_enqueueAndTrigger UA_Server_delete
    UA_Session_clear UA_Session_detachSubscription UA_Subscription_delete UA_Subscription_removeRetransmissionMessage)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)

# All but the library, for tests that link other builds of it.
add_library(duraq_open62541_hooks INTERFACE)
target_include_directories(duraq_open62541_hooks SYSTEM INTERFACE ${open62541_includes} ${open62541_source}/src)
target_link_options(duraq_open62541_hooks INTERFACE ${wrapped})
target_link_libraries(duraq_open62541_hooks INTERFACE duraq::duraq)
add_dependencies(duraq_open62541_hooks open62541-code-generation)

duraq_add_target(open62541 duraq_open62541_hooks open62541)
