rig_lib = static_library(
  'rig',
  'rig.c',
  'sample.c',
  dependencies: [tui_dep, cmocka],
  build_by_default: false,
)

foreach name : ['behaviour', 'counters', 'looks', 'pickers', 'sampled', 'screens']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: rig_lib,
      dependencies: [tui_dep, cmocka],
      build_by_default: false,
    ),
    workdir: meson.project_source_root(),
    timeout: 120,
  )
endforeach
