jansson = dependency('jansson')

snapshot_sources = files(
)

snapshot_lib = static_library('snapshot', snapshot_sources, dependencies: [base_dep, jansson])
snapshot_dep = declare_dependency(link_with: snapshot_lib, dependencies: [base_dep, jansson])
