collectors_sources += files(
  'arguments.c',
  'expressions.c',
  'locate.c',
  'lookup.c',
  'object.c',
  'path.c',
  'scopes.c',
  'sequences.c',
  'signature.c',
  'type_layout.c',
  'type_names.c',
  'types.c',
)
