# NAME is test_NAME.c.
unit_tests = [
  'call_log',
  'containers',
  'dotnet_reports',
  'file',
  'filters',
  'formats',
  'guard',
  'il',
  'keys',
  'links',
  'managed_names',
  'metrics_server',
  'nettrace',
  'sampling',
  'stats',
  'symbols',
  'rules',
  'text',
  'units',
  'verdicts',
  'watch',
  'why',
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

test(
  'recorder',
  executable(
    'test_recorder',
    ['test_recorder.c', recorder_sources],
    include_directories: root_include,
    c_args: '-fno-strict-aliasing',
    dependencies: [threads, cmocka],
    build_by_default: false,
  ),
)

# These tests look at running builds of a target program, which they find through the environment.
scene_flags = {
  'scenes': ['-fomit-frame-pointer'],
  'scenes_frame_pointers': ['-fno-omit-frame-pointer'],
  'scenes_debug_frame': ['-fno-asynchronous-unwind-tables', '-fno-unwind-tables'],
  'scenes_static': ['-static'],
  'scenes_stripped': ['-s'],
}
scene_builds = {}
foreach name, flags : scene_flags
  scene_builds += {
    name: custom_target(
      input: '../targets/scenes.c',
      output: name,
      depend_files: '../targets/target.h',
      command: [cc.cmd_array(), '-O2', '-g', '-pthread', '-U_FORTIFY_SOURCE',
                '-fno-stack-clash-protection', flags, '@INPUT@', '-o', '@OUTPUT@'],
    ),
  }
endforeach
go = find_program('go', required: false)
if go.found()
  scene_builds += {
    'scenes_go': custom_target(
      input: '../targets/scenes.go',
      output: 'scenes_go',
      env: {'GOCACHE': meson.current_build_dir() / 'go-cache'},
      command: [go, 'build', '-ldflags=-s -w', '-o', '@OUTPUT@', '@INPUT@'],
    ),
  }
endif

scene_paths = {}
scene_targets = []
foreach name, build : scene_builds
  scene_paths += {name.to_upper(): build.full_path()}
  scene_targets += build
endforeach
foreach name : ['inspect', 'survey', 'unwind']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      dependencies: [cli_dep, cmocka],
      build_by_default: false,
    ),
    depends: scene_targets,
    env: scene_paths,
    workdir: meson.project_source_root(),
    timeout: 120,
  )
endforeach
