test(
  'forms',
  find_program('python3'),
  args: ['-B', files('run.py'), fxcc_command],
  suite: 'forms',
  timeout: 1800,
)
