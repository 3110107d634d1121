library_sources += files(
  'cublas.c',
  'cudnn.c',
  'cudnn_graphs.c',
  'gpu.c',
  'host.c',
  'problem.c',
)
