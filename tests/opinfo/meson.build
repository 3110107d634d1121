# A sanitized library cannot be loaded by an interpreter that is not.
if get_option('b_sanitize') == 'none'
  test(
    'opinfo',
    find_program('sh'),
    args: [
      '-c',
      'exec "${FXCC_PYTHON:-python3}" -B "$0" --library "$1" --samples 10',
      files('run.py'),
      shared_fxcc,
    ],
    suite: 'opinfo',
    timeout: 1800,
  )
endif
