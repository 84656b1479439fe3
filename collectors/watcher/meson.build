collectors_sources += files(
  'copy_calls.c',
  'fiber_looks.c',
  'fiber_scan.c',
  'found_calls.c',
  'frame_owners.c',
  'strand_proofs.c',
  'strand_watchpoints.c',
  'strands.c',
  'thread_looks.c',
  'watcher.c',
)
