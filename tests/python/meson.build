if not is_variable('python_package')
  subdir_done()
endif

# A sanitized module cannot be loaded by an interpreter that is not.
if get_option('b_sanitize') == 'none'
  test(
    'python',
    find_program('sh'),
    args: ['-c', 'exec "${FXCC_PYTHON:-python3}" -B "$0"', files('run.py')],
    depends: [python_package, fxcc_command, shared_fxcc, example_programs],
    env: {
      'PYTHONPATH': meson.project_build_root() / 'python',
      'FXCC': fxcc_command.full_path(),
      'FXCC_MESON': find_program('meson', '../../.tools/bin/meson').full_path(),
    },
    suite: 'python',
    timeout: 1800,
  )
endif
