foreach example : ['first', 'demo', 'forwarder', 'own_logic_host', 'publish_host']
  test(example, executable(example, example + '.cpp', dependencies: duraq_dep), timeout: 600, workdir: meson.current_build_dir())
endforeach

if cli11_dep.found()
  # Here, since its documented path is examples/duraq.
  executable(
    'duraq',
    '../tools/duraq/main.cpp',
    cpp_args: '-DDURAQ_VERSION="@0@"'.format(meson.project_version()),
    dependencies: [duraq_dep, cli11_dep],
    install: true,
  )
else
  message('Left out: the duraq command needs CLI11.')
endif
