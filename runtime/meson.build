library_sources += files(
  'api.c',
  'binding.c',
  'device.c',
  'evaluator.c',
  'inspect_emit.c',
  'inspect_report.c',
  'instance.c',
  'nvrtc.c',
  'program.c',
  'toolkit.c',
)
subdir('emulator')
