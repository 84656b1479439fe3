project(
  'perfdash',
  'c',
  version: '0.1.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPERFDASH_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wvla',
    '-fstack-protector-strong',
  ),
  language: 'c',
)

root_include = include_directories('.')
threads = dependency('threads')
libm = cc.find_library('m')

subdir('base')
subdir('bpf')
subdir('agent')
subdir('snapshot')
subdir('collectors')
subdir('themes')
subdir('tui')
subdir('presets')
subdir('cli')

perfdash = executable(
  'perfdash',
  perfdash_sources,
  dependencies: cli_dep,
  link_args: '-Wl,--dynamic-list=' + meson.current_source_dir() / 'cli/commands/demo_program.list',
  link_depends: 'cli/commands/demo_program.list',
  install: true,
)

subdir('packaging')
subdir('tests')
