# Each NAME_test.cpp holds the doctest suite NAME. Those that need more than the library, such as the ones under faults/
# and failover/, test no build, so only CMake has them.
programs = {
  'queue_tests': ['detail', 'examples', 'fuzz', 'queue', 'serializer', 'storage', 'store'],
  'subscription_tests': ['maintenance', 'platform', 'publish', 'subscription'],
}

doctest_dep = dependency('doctest')
doctest_main = static_library('doctest_main', 'main.cpp', dependencies: doctest_dep, override_options: ['optimization=0'])

foreach name, folders : programs
  sources = run_command(
    'sh', '-c', 'cd "$0" && find "$@" -name "*_test.cpp" ! -name csv_readings_test.cpp | sort',
    meson.current_source_dir(), folders,
    check: true,
  ).stdout().split()

  # As one unit, and not optimised: the library's headers cost more than the tests' run.
  program = executable(
    name,
    sources,
    link_whole: doctest_main,
    dependencies: [duraq_boost_dep, doctest_dep],
    cpp_args: ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS', '-DDURAQ_ASSERTIONS=1'],
    override_options: ['optimization=0', 'unity=on', 'unity_size=100'],
  )
  foreach path : sources
    suite = path.split('/')[-1].replace('_test.cpp', '')
    test(suite, program, args: ['--test-suite=' + suite], timeout: 600)
  endforeach
endforeach
