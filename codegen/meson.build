library_sources += files(
  'access.c',
  'attention.c',
  'combine.c',
  'early.c',
  'edges.c',
  'grouped.c',
  'launch.c',
  'loops.c',
  'mma.c',
  'packed.c',
  'place.c',
  'prefetch.c',
  'prelude.c',
  'reduce.c',
  'scan_sort.c',
  'transpose.c',
  'value.c',
  'writer.c',
)

embed = find_program('embed.sh')
library_sources += custom_target(
  input: 'primitives.cuh',
  output: 'primitives_text.c',
  command: [embed, 'primitives_text', '@INPUT@'],
  capture: true,
)
# A paragraph may use only those before it.
library_sources += custom_target(
  input: [
    'prelude/types.cuh',
    'prelude/math.cuh',
    'prelude/control.cuh',
    'prelude/reduce.cuh',
    'prelude/attention.cuh',
    'prelude/grouped.cuh',
    'prelude/scan.cuh',
    'prelude/sort.cuh',
  ],
  output: 'prelude_text.c',
  command: [embed, 'prelude_text', '@INPUT@'],
  capture: true,
)
