collectors_sources += files(
  'assembly.c',
  'callees.c',
  'il.c',
  'il_wrap.c',
  'loaded.c',
  'members.c',
  'metadata.c',
  'method_code.c',
  'methods.c',
  'signature.c',
  'state_machine.c',
)
