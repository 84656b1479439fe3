collectors_sources += files(
  'call_ends.c',
  'frame_rows.c',
  'log_feed.c',
  'record_decode.c',
  'slow_calls.c',
  'stack_checker.c',
  'verdicts.c',
)
