collectors_sources += files(
  'parts.c',
  'schedule.c',
  'session.c',
)
