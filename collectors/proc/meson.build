collectors_sources += files(
  'memory_map.c',
  'task.c',
)
