collectors_sources += files(
  'costs.c',
  'cover.c',
  'cuts.c',
  'guard.c',
  'meter.c',
  'relief.c',
  'thread_calls.c',
  'tuning.c',
  'turn_sums.c',
  'unseen.c',
)
