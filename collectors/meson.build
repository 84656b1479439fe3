collectors_deps = [base_dep, bpf_dep, snapshot_dep, dependency('libelf'), dependency('libdw')]
collectors_sources = files(
  'engine.c',
  'journal.c',
  'schedule.c',
  'session.c',
  'task.c',
)

subdir('attach')
subdir('kernel')
subdir('overhead')
subdir('plan')
subdir('poll')
subdir('stacks')
subdir('survey')
subdir('symbols')
subdir('watcher')
subdir('x86')

collectors_lib = static_library('collectors', collectors_sources, dependencies: collectors_deps)
collectors_dep = declare_dependency(link_with: collectors_lib, dependencies: collectors_deps)
