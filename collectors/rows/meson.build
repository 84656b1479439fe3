collectors_sources += files(
  'bodies.c',
  'callers.c',
  'field_specs.c',
  'kept_calls.c',
  'live_row.c',
  'selection.c',
  'sources.c',
  'tree.c',
  'values.c',
)
