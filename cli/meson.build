command_sources = files(
  'bench.c',
  'cache.c',
  'check.c',
  'check_piece.c',
  'check_reference.c',
  'check_shrink.c',
  'compare.c',
  'compile.c',
  'describe.c',
  'explain.c',
  'explain_page.c',
  'explain_picture.c',
  'files.c',
  'job.c',
  'list.c',
  'main.c',
  'npy.c',
  'operands.c',
  'ops.c',
  'options.c',
  'paths.c',
  'problem.c',
  'progress.c',
  'random.c',
  'run.c',
  'safetensors.c',
  'stand_in.c',
  'sweep.c',
  'tensor.c',
  'weights.c',
)
foreach language : ['css', 'js']
  command_sources += custom_target(
    input: 'explain_page.' + language,
    output: 'page_@0@_text.c'.format(language),
    command: [embed, 'page_@0@_text'.format(language), '@INPUT@'],
    capture: true,
  )
endforeach

# From the command's folder to the others.
to_prefix = ''
foreach part : get_option('wheel') ? ['bin'] : get_option('bindir').split('/')
  to_prefix = to_prefix / '..'
endforeach
command_args = []
foreach name, folder : {
  'INCLUDE': get_option('wheel') ? 'include' : get_option('includedir'),
  'LIB': get_option('wheel') ? 'lib' : get_option('libdir'),
  'EXAMPLES': (get_option('wheel') ? 'share' : get_option('datadir')) / 'fxcc' / 'examples',
}
  command_args += '-DFXCC_TO_@0@="@1@"'.format(name, to_prefix / folder)
endforeach
