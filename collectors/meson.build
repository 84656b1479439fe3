collectors_deps = [base_dep, bpf_dep, snapshot_dep, dependency('libelf'), dependency('libdw')]
# libiberty has an xcalloc and an xrealloc of its own. Asking for ours from the start makes the
# linker take base's, which comes first.
libiberty = declare_dependency(
  dependencies: cc.find_library('iberty'),
  link_args: '-Wl,--undefined=xcalloc',
)
collectors_deps += [dependency('liblzma'), libiberty, cc.find_library('Zydis')]
collectors_deps += [dependency('zlib'), dependency('libzstd')]
# Loaded only for --debuginfod.
collectors_deps += dependency('libdebuginfod').partial_dependency(compile_args: true, includes: true)

collectors_sources = []
subdir('arch')
subdir('arguments')
subdir('assembly')
subdir('attach')
subdir('calls')
subdir('collect')
subdir('doctor')
subdir('in_flight')
subdir('kernel')
subdir('managed')
subdir('maps')
subdir('overhead')
subdir('plan')
subdir('proc')
subdir('recorded')
subdir('rows')
subdir('runtimes')
subdir('runtimes/dotnet')
subdir('session')
subdir('stacks')
subdir('survey')
subdir('symbols')
subdir('target')
subdir('watcher')
subdir('why')

collectors_sources += custom_target(
  output: 'syscall_names.h',
  command: [find_program('list-syscalls'), cc.cmd_array()],
  capture: true,
)

collectors_lib = static_library('collectors', collectors_sources, dependencies: collectors_deps)
collectors_dep = declare_dependency(link_with: collectors_lib, dependencies: collectors_deps)
