collectors_sources += files(
  'calibrate.c',
  'closer.c',
  'features.c',
  'helper.c',
  'links.c',
  'privileges.c',
  'specimens.c',
  'trial.c',
)
