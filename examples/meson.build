foreach example : ['first', 'demo', 'own_logic_host', 'publish_host']
  test(example, executable(example, example + '.cpp', dependencies: duraq_dep), timeout: 600, workdir: meson.current_build_dir())
endforeach

executable('duraq', 'tool/main.cpp', dependencies: duraq_dep, install: true)
