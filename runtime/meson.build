library_sources += files(
  'api.c',
  'binding.c',
  'device.c',
  'evaluator.c',
  'instance.c',
  'nvrtc.c',
  'program.c',
  'toolkit.c',
)
