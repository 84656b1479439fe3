collectors_sources += files(
  'endpoint.c',
  'ipc.c',
  'utf16.c',
)
collectors_sources += files('../../rows/kept_calls.c')
