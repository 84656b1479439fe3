tui_deps = [base_dep, snapshot_dep, dependency('ncursesw')]
tui_sources = files(
)

tui_lib = static_library('tui', tui_sources, dependencies: tui_deps)
tui_dep = declare_dependency(link_with: tui_lib, dependencies: tui_deps)
