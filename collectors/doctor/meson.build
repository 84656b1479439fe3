collectors_sources += files(
  'diagnosis.c',
  'diagnosis_process.c',
)
