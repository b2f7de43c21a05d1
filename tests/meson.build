# Each NAME_test.cpp holds the doctest suite NAME. Those under faults/ and failover/ test no build, so only CMake has them.
programs = {
  'queue_tests': [
    'detail/engine/engine', 'detail/engine/lock', 'detail/engine/thread', 'examples/readings', 'fuzz/decoder',
    'queue/change_bits', 'queue/model', 'queue/queue', 'serializer/boost_containers', 'serializer/serializer',
    'storage/host_process', 'storage/open', 'store',
    'age', 'log_first', 'names', 'packing', 'waiting',
    'bytes', 'counters', 'undo',
    'bit_flips', 'checkpoint', 'storage/own_files',
    'positions', 'read_limit', 'readers', 'readers_damage', 'readers_kill', 'readers_model', 'readers_thread',
  ],
  'subscription_tests': [
    'maintenance/damage', 'maintenance/maintenance', 'maintenance/page_damage',
    'maintenance/recording_copies', 'maintenance/recording_metrics',
    'publish/publish', 'publish/simulation', 'publish/transfer',
    'publish/downtime', 'publish/keep', 'publish/keep_simulation', 'publish/operator_log', 'publish/resend',
    'publish/bookmarks', 'publish/feeds', 'publish/kept_losses', 'publish/pace', 'subscription/recorder',
    'platform/platform',
    'subscription/config', 'subscription/filter', 'subscription/restore', 'subscription/subscription_store',
  ],
}

doctest_dep = dependency('doctest')
doctest_main = static_library('doctest_main', 'main.cpp', dependencies: doctest_dep, override_options: ['optimization=0'])

foreach name, suites : programs
  sources = []
  found = []
  foreach suite : suites
    foreach directory : ['', 'queue/', 'detail/engine/', 'maintenance/']
      if import('fs').exists(directory + suite + '_test.cpp') and suite not in found
        sources += directory + suite + '_test.cpp'
        found += suite
      endif
    endforeach
  endforeach

  # As one unit, and not optimised: the library's headers cost more than the tests' run.
  program = executable(
    name,
    sources,
    link_whole: doctest_main,
    dependencies: [duraq_boost_dep, doctest_dep],
    cpp_args: ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS', '-DDURAQ_ASSERTIONS=1'],
    override_options: ['optimization=0', 'unity=on', 'unity_size=30'],
  )
  foreach path : found
    suite = path.split('/')[-1]
    test(suite, program, args: ['--test-suite=' + suite], timeout: 600)
  endforeach
endforeach
