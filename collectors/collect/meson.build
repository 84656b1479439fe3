collectors_sources += files(
  'collect.c',
  'row_splits.c',
  'snapshot_rows.c',
)
