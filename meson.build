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

# Debian 12's doctest has no pkg-config file.
has_doctest = meson.get_compiler('cpp').has_header('doctest/doctest.h')
optional_parts = {
  'boost': dependency('boost', modules: ['serialization'], version: '>=1.74', required: false),
  'redis': dependency('hiredis', required: false),
  'sodium': dependency('libsodium', required: false),
  'conformance': has_doctest ? declare_dependency() : dependency('doctest', required: false),
}
# Defines duraq_boost_dep and so on. A part whose library is missing is a dependency that is not found.
foreach part, library : optional_parts
  part_dep = library.found() ? declare_dependency(dependencies: [duraq_dep, library]) : library
  set_variable(f'duraq_@part@_dep', part_dep)
  meson.override_dependency(f'duraq-@part@', part_dep)
endforeach

if meson.is_subproject()
  subdir_done()
endif

install_subdir('include/duraq', install_dir: get_option('includedir'))

# Relative to the files themselves, so that the prefix can be moved.
pc_dir = get_option('datadir') / 'pkgconfig'
pc_prefix = '${pcfiledir}'
foreach level : pc_dir.split('/')
  pc_prefix = pc_prefix / '..'
endforeach
pc_values = {
  'PROJECT_VERSION': meson.project_version(),
  'duraq_pc_includedir': (pc_dir.startswith('/') ? get_option('prefix') : pc_prefix) / get_option('includedir'),
}
foreach name : ['duraq', 'duraq-boost', 'duraq-redis', 'duraq-sodium', 'duraq-conformance']
  configure_file(input: f'cmake/pkgconfig/@name@.pc.in', output: '@BASENAME@', configuration: pc_values, install_dir: pc_dir)
endforeach

subdir('examples')
subdir('benchmarks')
if has_doctest
  meson.override_dependency('doctest', declare_dependency())
endif
if duraq_boost_dep.found() and duraq_conformance_dep.found()
  subdir('tests')
else
  message('Left out: the tests need Boost.Serialization and doctest.')
endif
