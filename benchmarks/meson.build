# The LMDB peer's 64-bit integer keys need a 64-bit build.
peer_args = meson.get_compiler('cpp').sizeof('void*') == 8 ? ['-DDURAQ_BENCH_LMDB'] : []
peer_deps = []
foreach package, macro : {'sqlite3': 'DURAQ_BENCH_SQLITE', 'rocksdb': 'DURAQ_BENCH_ROCKSDB'}
  peer = dependency(package, required: false, include_type: 'system')
  if peer.found()
    # Without its compiler flags: RocksDB's would select an older C++.
    peer_deps += peer.partial_dependency(includes: true, link_args: true, links: true)
    peer_args += '-D' + macro
  endif
endforeach

libcsv = meson.get_compiler('cpp').find_library('csv', has_headers: 'csv.h', required: false)
if libcsv.found()
  peer_deps += libcsv
  peer_args += '-DDURAQ_BENCH_CSV'
endif

hiredis = dependency('hiredis', required: false, include_type: 'system')
if hiredis.found() and find_program('redis-server', required: false).found()
  peer_deps += hiredis
  peer_args += '-DDURAQ_BENCH_REDIS'
endif

executable(
  'duraq_bench',
  ['main.cpp', 'contenders/products.cpp', 'contenders/peers.cpp'],
  cpp_args: peer_args,
  dependencies: [duraq_dep, cli11_dep, json_dep, peer_deps],
)

google_benchmark = dependency('benchmark', required: false, include_type: 'system')
if google_benchmark.found()
  with_boost = duraq_boost_dep.found()
  executable(
    'duraq_operations',
    'operations.cpp',
    cpp_args: with_boost ? ['-DDURAQ_BENCH_BOOST'] : [],
    dependencies: [with_boost ? duraq_boost_dep : duraq_dep, google_benchmark],
  )
endif

executable('duraq_subscription_bench', 'subscriptions.cpp', dependencies: [duraq_dep, cli11_dep])
executable('duraq_scaling_bench', 'scaling.cpp', dependencies: [duraq_dep, cli11_dep])
