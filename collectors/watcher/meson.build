collectors_sources += files(
  'found_calls.c',
  'frame_owners.c',
  'goroutine_looks.c',
  'goroutine_scan.c',
  'strand.c',
  'strand_watchpoints.c',
  'strands.c',
  'thread_looks.c',
  'watcher.c',
)
