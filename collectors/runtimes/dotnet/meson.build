collectors_sources += files(
  'endpoint.c',
  'ipc.c',
  'utf16.c',
)
