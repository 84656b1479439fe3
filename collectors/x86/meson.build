collectors_sources += files(
  'isa_decode.c',
  'isa_idioms.c',
  'isa_stack.c',
  'isa_traits.c',
  'machine.c',
  'operands.c',
  'scan.c',
  'specimens.c',
  'usdt_operand.c',
)
