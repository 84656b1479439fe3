collectors_sources += files(
  'code_map.c',
  'expression.c',
  'frame_rule.c',
  'generated_frames.c',
  'inspect.c',
  'judge.c',
  'parked.c',
  'perf_map.c',
  'sampler.c',
  'stack_memory.c',
  'unwinder.c',
  'walk.c',
)
