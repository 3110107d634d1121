stand_in_command = executable(
  'fxcc_stand_in',
  'stand_in.c',
  objects: fxcc_command.extract_all_objects(recursive: false),
  link_args: [
    '-Wl,--wrap=fxcc_device_open,--wrap=fxcc_device_read,--wrap=fxcc_instance_time',
    '-Wl,--wrap=fxcc_program_create,--wrap=fxcc_instance_create',
  ],
  dependencies: fxcc_dependency,
  build_by_default: false,
)

foreach name : ['accuracy', 'archive', 'attention', 'budgets', 'bundle', 'decoding', 'deterministic', 'external', 'usage', 'run', 'files', 'inspect', 'check', 'page', 'bench', 'models', 'ops', 'products', 'rows', 'text', 'tf32']
  test(
    name,
    find_program('python3'),
    args: ['-B', files('test_' + name + '.py')],
    env: {
      'FXCC': fxcc_command.full_path(),
      'FXCC_STAND_IN': stand_in_command.full_path(),
      'FXCC_MOCK_DRIVER': meson.project_build_root() / 'tests' / 'cuda',
    },
    depends: [fxcc_command, stand_in_command],
    suite: 'cli',
    timeout: 300,
  )
endforeach
