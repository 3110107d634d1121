library_sources += files(
  'buffers.c',
  'dead.c',
  'lower/call.c',
  'lower/creation.c',
  'lower/formula.c',
  'lower/graph.c',
  'lower/pointwise.c',
  'lower/reduction.c',
  'lower/tensor.c',
  'lower/terms.c',
  'lower/view.c',
  'pipeline.c',
)
