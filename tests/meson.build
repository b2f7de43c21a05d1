# Each NAME_test.cpp holds the doctest suite NAME.
suites = ['engine', 'model', 'open', 'publish', 'queue', 'readings', 'restore', 'serializer', 'simulation', 'store', 'transfer', 'thread']

sources = ['main.cpp']
foreach suite : suites
  sources += suite + '_test.cpp'
endforeach

# Optimising the tests would take longer than it saves.
duraq_tests = executable(
  'duraq_tests',
  sources,
  dependencies: [duraq_boost_dep, dependency('doctest')],
  cpp_args: ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  override_options: ['optimization=0'],
)

foreach suite : suites
  test(suite, duraq_tests, args: ['--test-suite=' + suite], timeout: 600)
endforeach
