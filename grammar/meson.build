library_sources += files(
  'read.c',
  'syntax.c',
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
