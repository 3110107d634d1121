library_sources += files(
  'backend.c',
  'grid.c',
  'module.c',
  'run.c',
)

# Each file may use only those before it.
library_sources += custom_target(
  input: [
    'state.h',
    'twin_fibers.cuh',
    'twin_races.cuh',
    'twin_guards.cuh',
    'twin_builtins.cuh',
    'twin_primitives.cuh',
  ],
  output: 'twin_text.c',
  command: [embed, 'twin_text', '@INPUT@'],
  capture: true,
)
