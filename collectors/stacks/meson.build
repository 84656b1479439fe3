collectors_sources += files(
  'expression.c',
  'frame_rule.c',
  'inspect.c',
  'judge.c',
  'parked.c',
  'sampler.c',
  'stack_memory.c',
  'unwinder.c',
  'walk.c',
)
