collectors_sources += files(
  'bodies.c',
  'callers.c',
  'copies.c',
  'field_specs.c',
  'kept_calls.c',
  'live_row.c',
  'selection.c',
  'sources.c',
  'tree.c',
  'values.c',
)
