# The suites that need a small disk, on each file system that this machine can mount, and on two that only pretend.

set(types tmpfs)
execute_process(COMMAND test -w /dev/loop-control RESULT_VARIABLE cannot_use_images)
if(cannot_use_images)
    message(STATUS "Left out: tests on other file systems than tmpfs need root and loop devices.")
else()
    file(STRINGS /proc/filesystems known REGEX "\t(btrfs|ext4|overlay|xfs)$")
    list(TRANSFORM known REPLACE ".*\t" "")
    list(APPEND types ${known})
endif()

set(on_file_system ${CMAKE_CURRENT_LIST_DIR}/on-file-system)
function(add_disk_test name type suites)
    add_test(NAME full_disk_${name} COMMAND ${on_file_system} ${type} 6 env ${ARGN} $<TARGET_FILE:fault_tests> --test-suite=${suites})
    set_tests_properties(full_disk_${name} PROPERTIES SKIP_RETURN_CODE 77 FAIL_REGULAR_EXPRESSION "test cases: +0 " TIMEOUT 7200)
endfunction()

foreach(type IN LISTS types)
    if(type STREQUAL "btrfs")
        # It keeps no reservations, and each write takes milliseconds while it is full. So its runs are always short.
        add_disk_test(btrfs btrfs full_disk --unset=DURAQ_SOAK)
        add_test(NAME gateway_on_btrfs CONFIGURATIONS soak
                 COMMAND ${on_file_system} btrfs 6 env --unset=DURAQ_SOAK $<TARGET_FILE:fault_tests> --test-suite=gateway)
    else()
        add_disk_test(${type} ${type} full_disk,gateway,reservation)
    endif()
    if(NOT type MATCHES "tmpfs|overlay")
        add_test(NAME remount_${type} COMMAND ${on_file_system} ${type} 64 $<TARGET_FILE:fault_tests> --test-suite=remount)
        # A mount by another test would count as one of these.
        set_tests_properties(remount_${type} PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
    endif()
    add_test(NAME faults_on_${type} CONFIGURATIONS soak COMMAND ${on_file_system} ${type} 1000 sh -c
             "TMPDIR=$SMALL_DISK exec env --unset=DURAQ_SOAK $0 --test-suite=kill,memory_limits,owners,power_cut,space" $<TARGET_FILE:fault_tests>)
endforeach()
add_disk_test(with_large_pages tmpfs large_pages)
add_disk_test(like_zfs tmpfs full_disk,gateway ODD_DISK=zfs)
add_disk_test(of_unknown_size tmpfs gateway ODD_DISK=silent)
