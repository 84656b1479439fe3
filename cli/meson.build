cli_deps = [base_dep, snapshot_dep, collectors_dep, tui_dep]
cli_sources = files(
  'cmd_doctor.c',
  'cmd_list.c',
  'demo_program.c',
  'message.c',
  'options.c',
  'processes.c',
  'signals.c',
  'suggest.c',
  'target.c',
  'terminal.c',
)

cli_lib = static_library('cli', cli_sources, dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)

perfdash_sources = files('main.c')
