collectors_sources += files(
  'costs.c',
  'cover.c',
  'escapes.c',
  'guard.c',
  'meter.c',
  'tuning.c',
)
