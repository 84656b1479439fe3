collectors_sources += files(
  'costs.c',
  'cover.c',
  'guard.c',
  'meter.c',
  'tuning.c',
)
