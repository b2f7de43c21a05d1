# For a platform that Debian has no libraries for: duraq's are built from Debian's sources in DURAQ_LIBRARY_SOURCES,
# whose include/ links to the installed headers. It is read through CMAKE_PROJECT_duraq_INCLUDE.

enable_language(C)
set(headers ${DURAQ_LIBRARY_SOURCES}/include)
include_directories(SYSTEM ${headers})

if(MINGW)
    # Otherwise each inline function is a section of its own, and the linker takes minutes.
    add_compile_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-fwhole-program>)
endif()

# add_stand_in(PACKAGE TARGET LIBRARY...) makes find_package(PACKAGE) succeed.
function(add_stand_in package target)
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_link_libraries(${target} INTERFACE ${ARGN})
    set(directory ${CMAKE_BINARY_DIR}/stand-ins)
    file(CONFIGURE OUTPUT ${directory}/${package}Config.cmake CONTENT "")
    file(CONFIGURE OUTPUT ${directory}/${package}ConfigVersion.cmake CONTENT "set(PACKAGE_VERSION_COMPATIBLE ON)")
    set(${package}_DIR ${directory} CACHE PATH "")
endfunction()

set(lmdb ${DURAQ_LIBRARY_SOURCES}/lmdb/libraries/liblmdb)
add_library(lmdb STATIC ${lmdb}/mdb.c ${lmdb}/midl.c)
target_compile_options(lmdb PRIVATE -w)
set(LMDB_INCLUDE_DIR ${lmdb} CACHE PATH "")
set(LMDB_LIBRARY lmdb)

# Without the archives, since duraq has its own.
file(GLOB serialization ${DURAQ_LIBRARY_SOURCES}/boost/libs/serialization/src/*.cpp)
list(FILTER serialization INCLUDE REGEX "/(archive_exception|basic_[io]?archive|[a-z_]*serializer[a-z_]*|extended[a-z_]*|void_cast).cpp$")
add_library(boost_serialization STATIC ${serialization})
set_target_properties(boost_serialization PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(boost_serialization PRIVATE -w)
add_stand_in(Boost Boost::serialization boost_serialization)

add_stand_in(fmt fmt::fmt)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
add_stand_in(doctest doctest::doctest)
add_stand_in(CLI11 CLI11::CLI11)
