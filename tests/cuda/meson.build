# It has the driver's soname, so a test that links it gets it from dlopen too, even beside a GPU.
mock_driver = shared_library(
  'cuda',
  'mock.c',
  include_directories: private_include,
  soversion: '1',
  build_by_default: false,
)

foreach name, libraries : {
  'abi': [],
  'backend': [mock_driver],
  'cache': [],
  'cubins': [],
  'nvrtc': [],
}
  test(
    name,
    executable(
      'test_' + name,
      name + '.c',
      include_directories: private_include,
      c_args: ['-idirafter', '/usr/local/cuda/include'],
      dependencies: [fxcc_dependency, cmocka],
      link_with: libraries,
      # An RPATH, unlike a RUNPATH, wins over a real driver on LD_LIBRARY_PATH.
      link_args: ['-Wl,--disable-new-dtags'],
      build_by_default: false,
    ),
    suite: 'cuda',
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    timeout: 300,
  )
endforeach
