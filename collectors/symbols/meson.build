# libiberty has an xcalloc and an xrealloc of its own. Asking for ours from the start makes the
# linker take base's, which comes first.
libiberty = declare_dependency(
  dependencies: cc.find_library('iberty'),
  link_args: '-Wl,--undefined=xcalloc',
)
collectors_deps += [dependency('liblzma'), libiberty, cc.find_library('Zydis')]
collectors_sources += files(
  'cfi_program.c',
  'debug_file.c',
  'demangle.c',
  'dwarf.c',
  'eh_frame.c',
  'elf_file.c',
  'explain.c',
  'folding.c',
  'function_table.c',
  'functions.c',
  'go_table.c',
  'ifunc.c',
  'image.c',
  'image_cache.c',
  'inlining.c',
  'landing_pads.c',
  'match.c',
  'modules.c',
  'names.c',
  'nearest.c',
  'pattern.c',
  'probe.c',
  'relocations.c',
  'space.c',
  'stack_copying.c',
  'symbol_tables.c',
  'usdt.c',
)
