collectors_sources += files(
  'coroutine_parts.c',
  'episode_decode.c',
  'explainer.c',
  'explanation.c',
  'fiber_polls.c',
  'mutexes.c',
  'named_stacks.c',
  'objects.c',
  'parts.c',
  'present.c',
  'readiers.c',
  'timeline.c',
)
