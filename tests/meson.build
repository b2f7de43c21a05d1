# Each NAME_test.cpp holds the doctest suite NAME. Those under faults/ and failover/ test no build, so only CMake has them.
programs = {
  'queue_tests': ['decoder', 'engine', 'model', 'open', 'queue', 'readings', 'serializer', 'store', 'thread'],
  'subscription_tests': [
    'config', 'damage', 'filter', 'maintenance', 'publish', 'restore', 'simulation', 'subscription_store', 'transfer',
  ],
}

doctest_dep = dependency('doctest')
doctest_main = static_library('doctest_main', 'main.cpp', dependencies: doctest_dep, override_options: ['optimization=0'])

foreach name, suites : programs
  sources = []
  foreach suite : suites
    sources += suite + '_test.cpp'
  endforeach

  # As one unit, and not optimised: the library's headers cost more than the tests' run.
  program = executable(
    name,
    sources,
    link_whole: doctest_main,
    dependencies: [duraq_boost_dep, doctest_dep],
    cpp_args: ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
    override_options: ['optimization=0', 'unity=on', 'unity_size=20'],
  )
  foreach suite : suites
    test(suite, program, args: ['--test-suite=' + suite], timeout: 600)
  endforeach
endforeach
