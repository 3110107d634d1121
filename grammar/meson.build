library_sources += files(
  'archive/archive.c',
  'archive/guards.c',
  'archive/print.c',
  'archive/schema.c',
  'archive/zip.c',
  'assertions.c',
  'constants.c',
  'decode.c',
  'export.c',
  'find.c',
  'fragment.c',
  'lines.c',
  'percent.c',
  'python.c',
  'read.c',
  'refuse.c',
  'repro.c',
  'subgraphs.c',
  'syntax.c',
  'types.c',
)

library_sources += custom_target(
  input: 'parser.y',
  output: ['parser.c', 'parser.h'],
  command: [find_program('bison'), '--defines=@OUTPUT1@', '--output=@OUTPUT0@', '@INPUT@'],
)
library_sources += custom_target(
  input: 'scanner.l',
  output: 'scanner.c',
  command: [find_program('flex'), '--outfile=@OUTPUT@', '@INPUT@'],
)
