collectors_sources += files(
  'atlas.c',
  'caller.c',
  'code_image.c',
  'entry.c',
  'exits.c',
  'graph.c',
  'graph_decode.c',
  'graph_flow.c',
  'graph_indirect.c',
  'graph_weights.c',
  'outline.c',
  'plan.c',
)
