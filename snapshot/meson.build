jansson = dependency('jansson')

snapshot_sources = files(
  'catalog.c',
  'history.c',
  'identity.c',
  'snapshot.c',
  'stats.c',
  'value.c',
)

snapshot_lib = static_library('snapshot', snapshot_sources, dependencies: [base_dep, jansson])
snapshot_dep = declare_dependency(link_with: snapshot_lib, dependencies: [base_dep, jansson])
