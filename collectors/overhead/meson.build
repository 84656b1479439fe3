collectors_sources += files(
  'calibration.c',
  'caller_exits.c',
  'cover.c',
  'cuts.c',
  'exit_choice.c',
  'guard.c',
  'meter.c',
  'relief.c',
  'thread_calls.c',
  'turn_sums.c',
  'turns.c',
  'unseen.c',
)
