collectors_sources += files(
)
