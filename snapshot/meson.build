jansson = dependency('jansson')

snapshot_sources = files(
  'call_paths.c',
  'catalog.c',
  'diff.c',
  'estimate.c',
  'excerpt.c',
  'figures.c',
  'formats/csv.c',
  'formats/folded.c',
  'formats/json_build.c',
  'formats/json_fit.c',
  'formats/json_line.c',
  'formats/json_mend.c',
  'formats/json_outline.c',
  'formats/json_read.c',
  'formats/json_values.c',
  'formats/json_write.c',
  'formats/prometheus.c',
  'formats/text.c',
  'formats/text_calls.c',
  'formats/text_diff.c',
  'formats/text_notes.c',
  'formats/text_table.c',
  'history.c',
  'identity.c',
  'merge.c',
  'merge_rows.c',
  'sampling.c',
  'shape.c',
  'shape_tables.c',
  'snapshot.c',
  'stats.c',
  'value.c',
)

snapshot_lib = static_library('snapshot', snapshot_sources, dependencies: [base_dep, jansson])
snapshot_dep = declare_dependency(link_with: snapshot_lib, dependencies: [base_dep, jansson])
