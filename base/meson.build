base_lib = static_library(
  'base',
  files(
    'arena.c',
    'clock.c',
    'error.c',
    'file.c',
    'file_read.c',
    'memory.c',
    'progress.c',
    'stream.c',
    'table.c',
    'text.c',
    'units.c',
    'written.c',
  ),
  include_directories: root_include,
  dependencies: [threads, libm],
)
base_dep = declare_dependency(
  link_with: base_lib,
  include_directories: root_include,
  dependencies: [threads, libm],
)
