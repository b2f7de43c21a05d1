# The target open62541, from the open62541.c and open62541.h in open62541_root.
enable_language(C)

add_library(open62541 "${open62541_root}/open62541.c")
add_library(open62541::open62541 ALIAS open62541)
target_include_directories(open62541 PUBLIC "${open62541_root}")
# As open62541's own build does.
target_compile_options(open62541 PRIVATE -fno-strict-aliasing)
find_package(Threads REQUIRED)
target_link_libraries(open62541 PUBLIC Threads::Threads PRIVATE m)

# The header records the options with which the two files were made.
file(STRINGS "${open62541_root}/open62541.h" encryption REGEX "^#define UA_ENABLE_ENCRYPTION_[A-Z]+")
if(encryption MATCHES "MBEDTLS")
    find_path(MBEDTLS_INCLUDE_DIRS mbedtls/ssl.h REQUIRED)
    target_include_directories(open62541 PRIVATE ${MBEDTLS_INCLUDE_DIRS})
    foreach(name IN ITEMS MBEDTLS MBEDX509 MBEDCRYPTO)
        string(TOLOWER ${name} file_name)
        find_library(${name}_LIBRARY ${file_name} REQUIRED)
        target_link_libraries(open62541 PRIVATE ${${name}_LIBRARY})
    endforeach()
elseif(encryption)
    find_package(OpenSSL REQUIRED)
    target_link_libraries(open62541 PRIVATE OpenSSL::SSL OpenSSL::Crypto)
endif()
