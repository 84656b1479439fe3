collectors_sources += files(
  'closer.c',
  'features.c',
  'helper.c',
  'links.c',
  'privileges.c',
  'trial.c',
)
