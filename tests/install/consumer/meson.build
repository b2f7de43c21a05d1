project('consumer', 'cpp', default_options: ['cpp_std=c++20'])

executable('core', 'core.cpp', dependencies: dependency('duraq', version: '>=0.1'))

parts = []
foreach part : ['boost', 'redis', 'sodium', 'conformance']
  parts += dependency('duraq-' + part, required: false, disabler: true)
endforeach
executable('parts', 'parts.cpp', dependencies: parts)
