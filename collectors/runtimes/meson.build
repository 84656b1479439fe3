collectors_sources += files(
  'fibers.c',
  'go/go.c',
  'monitor.c',
  'monitors.c',
  'native/native.c',
  'runtime.c',
)
