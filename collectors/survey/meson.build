collectors_sources += files(
  'cpu_profile.c',
  'functions.c',
  'processes.c',
  'watch.c',
)
