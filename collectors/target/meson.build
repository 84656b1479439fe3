collectors_sources += files(
  'births.c',
  'debuggers.c',
  'journal.c',
  'lifecycle.c',
  'processes.c',
  'stops.c',
  'threads.c',
)
