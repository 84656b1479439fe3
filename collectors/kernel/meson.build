collectors_sources += files(
  'calibrate.c',
  'closer.c',
  'diagnosis.c',
  'diagnosis_process.c',
  'features.c',
  'helper.c',
  'kernel_types.c',
  'links.c',
  'loader.c',
  'privileges.c',
  'trial.c',
  'watchpoints.c',
)
