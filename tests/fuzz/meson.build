# Every fuzz_NAME.c here becomes a libFuzzer program. corpus/NAME/ holds its seeds, if it has any.
fuzz_sources = run_command(
  'find', '.', '-maxdepth', '1', '-name', 'fuzz_*.c', '-printf', '%f\n',
  check: true,
).stdout().split()

dwarf_seeds = custom_target(
  output: 'dwarf-seeds',
  command: [find_program('make-dwarf-seeds'), '@OUTPUT@'],
  depend_files: ['../targets/units.cpp', 'awaits.rs'],
)

argument_seeds = custom_target(
  output: 'argument-seeds',
  command: [find_program('make-argument-seeds'), '@OUTPUT@'],
  depend_files: ['../targets/named.c', '../targets/named.cpp'],
)

fuzzers = []
foreach source : fuzz_sources
  fuzzers += executable(
    source.split('.')[0],
    source,
    c_args: [
      '-Wno-missing-prototypes',
      '-DDWARF_SEEDS="@0@"'.format(dwarf_seeds.full_path()),
      '-DARGUMENT_SEEDS="@0@"'.format(argument_seeds.full_path()),
    ],
    link_args: '-fsanitize=fuzzer',
    link_with: raw_code_lib,
    dependencies: cli_dep,
  )
endforeach
alias_target('fuzzers', fuzzers, dwarf_seeds, argument_seeds)
