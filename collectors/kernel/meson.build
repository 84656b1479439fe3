collectors_sources += files(
  'calibrate.c',
  'closer.c',
  'features.c',
  'helper.c',
  'hit_costs.c',
  'links.c',
  'loader.c',
  'privileges.c',
  'trial.c',
  'watchpoints.c',
)
