library_sources += files(
  'api.c',
  'binding.c',
  'cache.c',
  'cache_api.c',
  'cubins.c',
  'cuda.c',
  'device.c',
  'driver.c',
  'evaluate_rows.c',
  'evaluator.c',
  'inspect_emit.c',
  'inspect_outline.c',
  'inspect_ranges.c',
  'inspect_report.c',
  'instance.c',
  'launcher.c',
  'nvrtc.c',
  'overlap.c',
  'program.c',
  'roles.c',
  'timing.c',
  'toolkit.c',
  'tune.c',
)
subdir('bundle')
subdir('emulator')
subdir('library')
subdir('repro')

# Its header alone is used, so the library needs no copy of it at run time.
library_dependencies += dependency('libxxhash').partial_dependency(compile_args: true, includes: true)
