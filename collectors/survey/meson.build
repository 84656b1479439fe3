collectors_sources += files(
  'functions.c',
  'processes.c',
  'profile.c',
  'watch.c',
)
