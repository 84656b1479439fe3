collectors_sources += files(
  'earlier_calls.c',
  'open_calls.c',
  'open_coroutines.c',
)
