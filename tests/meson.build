subdir('forms')
subdir('fuzz')
subdir('opinfo')
subdir('python')

cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Each is tests/unit/NAME.c, linked with the library's insides.
unit_tests = [
  'api',
  'buffers',
  'context',
  'dtype',
  'emulator',
  'expr',
  'externals',
  'grammar',
  'index',
  'roles',
  'uses',
]
foreach name : unit_tests
  test(
    name,
    executable(
      'test_' + name,
      'unit' / name + '.c',
      include_directories: private_include,
      dependencies: [fxcc_dependency, cmocka],
      build_by_default: false,
    ),
    suite: 'unit',
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    timeout: 300,
  )
endforeach

subdir('cuda')
subdir('cli')
subdir('host')
