command_sources = files(
  'compile.c',
  'files.c',
  'job.c',
  'main.c',
  'operands.c',
  'options.c',
  'problem.c',
  'random.c',
  'run.c',
  'safetensors.c',
  'tensor.c',
)
jansson = dependency('jansson', static: true)
