project(
  'duraq',
  'cpp',
  version: '0.3.0',
  meson_version: '>=0.63',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'buildtype=release'],
)

# Upstream LMDB has no pkg-config file.
lmdb_dep = dependency('lmdb', required: false)
if not lmdb_dep.found()
  lmdb_dep = meson.get_compiler('cpp').find_library('lmdb', has_headers: 'lmdb.h')
endif

# With MinGW, unoptimised units have more sections than the usual object format holds.
is_mingw = host_machine.system() == 'windows' and meson.get_compiler('cpp').get_argument_syntax() == 'gcc'

duraq_dep = declare_dependency(
  include_directories: 'include',
  compile_args: is_mingw ? ['-Wa,-mbig-obj'] : [],
  dependencies: [lmdb_dep, dependency('fmt', version: '>=9'), dependency('threads')],
)
meson.override_dependency('duraq', duraq_dep)

duraq_compiled_dep = declare_dependency(
  compile_args: '-DDURAQ_COMPILED',
  dependencies: duraq_dep,
  link_with: static_library(
    'duraq_compiled',
    'include/duraq/compiled.cpp',
    cpp_args: '-DDURAQ_COMPILED',
    dependencies: duraq_dep,
    override_options: ['cpp_std=c++20'],
    build_by_default: false,
  ),
)
meson.override_dependency('duraq-compiled', duraq_compiled_dep)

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

# The adapter needs an open62541 that has been through the hook step.
open62541_dep = dependency('open62541', required: get_option('open62541'))
open62541_problem = ''
if not open62541_dep.found()
  open62541_problem = 'an open62541 that has been through duraq\'s hook step, and none was found'
elif open62541_dep.type_name() != 'internal' and not meson.get_compiler('cpp').has_function('duraq_ua_set_hooks_1', dependencies: open62541_dep)
  open62541_problem = 'an open62541 with this duraq\'s hooks, and the installed one lacks them: install one that has been through the hook step'
endif
if open62541_problem == ''
  duraq_open62541_dep = declare_dependency(dependencies: [duraq_dep, open62541_dep])
  duraq_open62541_c_dep = declare_dependency(
    include_directories: 'include',
    dependencies: open62541_dep,
    link_with: static_library(
      'duraq_open62541_c',
      'include/duraq/open62541.cpp',
      dependencies: duraq_open62541_dep,
      override_options: ['cpp_std=c++20'],
      build_by_default: false,
    ),
  )
elif get_option('open62541').enabled()
  error(f'duraq-open62541 needs @open62541_problem@.')
else
  message(f'Left out: duraq-open62541 needs @open62541_problem@.')
  duraq_open62541_dep = dependency('', required: false)
  duraq_open62541_c_dep = duraq_open62541_dep
endif
meson.override_dependency('duraq-open62541', duraq_open62541_dep)
meson.override_dependency('duraq-open62541-c', duraq_open62541_c_dep)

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
foreach name : ['duraq', 'duraq-boost', 'duraq-redis', 'duraq-sodium', 'duraq-conformance', 'duraq-open62541']
  configure_file(input: f'cmake/pkgconfig/@name@.pc.in', output: '@BASENAME@', configuration: pc_values, install_dir: pc_dir)
endforeach

# Where CMake installs it: one level deeper than those files.
configure_file(
  input: 'cmake/open62541-hooks.cmake',
  output: '@PLAINNAME@',
  format: 'cmake@',
  configuration: {'duraq_config_includedir': pc_values['duraq_pc_includedir'].replace('${pcfiledir}', '..')},
  install_dir: get_option('datadir') / 'cmake/duraq',
)

cli11_dep = dependency('CLI11', version: '>=2', required: false)
json_dep = dependency('nlohmann_json', required: false)
subdir('examples')
if cli11_dep.found() and json_dep.found()
  subdir('benchmarks')
else
  message('Left out: the benchmarks need CLI11 and nlohmann/json.')
endif
if has_doctest
  meson.override_dependency('doctest', declare_dependency())
endif
if duraq_boost_dep.found() and duraq_conformance_dep.found()
  subdir('tests')
else
  message('Left out: the tests need Boost.Serialization and doctest.')
endif
