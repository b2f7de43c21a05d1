project('c_consumer', 'c', default_options: ['c_std=c99'])

if import('fs').exists('subprojects/duraq/meson.build')
  executable('c_server', 'c_server.c', dependencies: dependency('duraq-open62541-c', fallback: 'duraq'))
else
  add_languages('cpp', native: false)
  adapter = dependency('duraq-open62541')
  executable(
    'c_server',
    ['c_server.c', adapter.get_variable('c_api_source')],
    dependencies: adapter,
    override_options: ['cpp_std=c++20'],
  )
endif
