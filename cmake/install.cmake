# What `cmake --install` and CPack deliver, beside the duraq command.

install(DIRECTORY include/duraq TYPE INCLUDE)

set(config_dir ${CMAKE_INSTALL_DATADIR}/cmake/duraq)
file(RELATIVE_PATH duraq_config_includedir ${CMAKE_INSTALL_FULL_DATADIR}/cmake/duraq ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/duraq-config.cmake.in package/duraq-config.cmake @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(package/duraq-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
configure_file(cmake/open62541-hooks.cmake package/open62541-hooks.cmake @ONLY)
install(FILES cmake/targets.cmake cmake/open62541.cmake ${PROJECT_BINARY_DIR}/package/open62541-hooks.cmake
              ${PROJECT_BINARY_DIR}/package/duraq-config.cmake ${PROJECT_BINARY_DIR}/package/duraq-config-version.cmake
        DESTINATION ${config_dir})
install(DIRECTORY cmake/open62541-amalgamation cmake/open62541-c-api DESTINATION ${config_dir})

file(RELATIVE_PATH duraq_pc_includedir ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(PREPEND duraq_pc_includedir "\${pcfiledir}/")
foreach(name IN ITEMS duraq duraq-boost duraq-redis duraq-sodium duraq-conformance duraq-open62541)
    configure_file(cmake/pkgconfig/${name}.pc.in package/${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
endforeach()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME duraq-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT duraq)
set(CPACK_PACKAGE_DESCRIPTION "The header-only C++20 library, its CMake and pkg-config files, and its programs.")
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|[.]git)/")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "liblmdb-dev, libfmt-dev (>= 9)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libboost-serialization-dev, libhiredis-dev, libsodium-dev, doctest-dev")
include(CPack)
