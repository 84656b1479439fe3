# NAME is test_NAME.c.
unit_tests = [
  'containers',
  'file',
  'links',
  'text',
  'units',
]

foreach name : unit_tests
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      dependencies: [cli_dep, cmocka],
      build_by_default: false,
    ),
    workdir: meson.project_source_root(),
    timeout: 120,
  )
endforeach
