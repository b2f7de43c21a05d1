project(
  'duraq',
  'cpp',
  version: '0.1.0',
  meson_version: '>=0.63',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'buildtype=release'],
)

# Upstream LMDB has no pkg-config file.
lmdb_dep = dependency('lmdb', required: false)
if not lmdb_dep.found()
  lmdb_dep = meson.get_compiler('cpp').find_library('lmdb', has_headers: 'lmdb.h')
endif

duraq_dep = declare_dependency(
  include_directories: 'include',
  dependencies: [lmdb_dep, dependency('fmt', version: '>=9'), dependency('threads')],
)
meson.override_dependency('duraq', duraq_dep)

boost_dep = dependency('boost', modules: ['serialization'], version: '>=1.74', required: not meson.is_subproject())
if boost_dep.found()
  duraq_boost_dep = declare_dependency(dependencies: [duraq_dep, boost_dep])
  meson.override_dependency('duraq-boost', duraq_boost_dep)
endif

if not meson.is_subproject()
  install_subdir('include/duraq', install_dir: get_option('includedir'))
  subdir('examples')
  subdir('benchmarks')
  subdir('tests')
endif
