foreach example : ['first', 'demo']
  test(example, executable(example, example + '.cpp', dependencies: duraq_dep), timeout: 600, workdir: meson.current_build_dir())
endforeach
