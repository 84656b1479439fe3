collectors_sources += files(
  'x86/convention.c',
  'x86/isa_decode.c',
  'x86/isa_idioms.c',
  'x86/isa_stack.c',
  'x86/isa_traits.c',
  'x86/machine.c',
  'x86/moves.c',
  'x86/operands.c',
  'x86/remap.c',
  'x86/scan.c',
  'x86/specimens.c',
  'x86/usdt_operand.c',
)
