collectors_sources += files(
  'expression.c',
  'inspect.c',
  'judge.c',
  'parked.c',
  'rule.c',
  'sampler.c',
  'stack_memory.c',
  'unwinder.c',
  'walk.c',
)
