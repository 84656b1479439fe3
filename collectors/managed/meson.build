collectors_sources += files(
  'agent_loading.c',
  'managed.c',
  'method_fields.c',
  'method_rows.c',
  'method_spans.c',
  'modules.c',
  'old_loops.c',
  'probed_body.c',
  'rewriter.c',
  'row_commands.c',
)
collectors_sources += shipped_agent
