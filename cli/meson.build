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
  'problem.c',
  'progress.c',
  'random.c',
  'run.c',
  'safetensors.c',
  'stand_in.c',
  'sweep.c',
  'tensor.c',
)
foreach language : ['css', 'js']
  command_sources += custom_target(
    input: 'explain_page.' + language,
    output: 'page_@0@_text.c'.format(language),
    command: [embed, 'page_@0@_text'.format(language), '@INPUT@'],
    capture: true,
  )
endforeach
jansson = dependency('jansson', static: true)
