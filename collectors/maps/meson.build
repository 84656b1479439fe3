collectors_sources += files(
  'cells.c',
  'figures.c',
  'lookups.c',
  'maps.c',
  'rings.c',
  'slots.c',
  'stack_copies.c',
  'thread_states.c',
)
