# It has the driver's soname, so a test that links it gets it from dlopen too, even beside a GPU.
# It is built by default because naming it in `depends` would put it on the library path of a test.
mock_driver = shared_library(
  'cuda',
  'mock.c',
  include_directories: private_include,
  soversion: '1',
)

pinned_bundles = '-DPINNED_BUNDLES="@0@"'.format(meson.project_source_root() / 'tests' / 'bundles')
stored_files = '-DSTORED_FILES="@0@"'.format(meson.project_source_root() / 'tests' / 'stored')
wrapped_allocators = []
mock_cublas = shared_library(
  'mock_cublas',
  'mock_cublas.c',
  include_directories: private_include,
  build_by_default: false,
)
mock_cudnn = shared_library(
  'mock_cudnn',
  'mock_cudnn.c',
  include_directories: private_include,
  build_by_default: false,
)

foreach name : ['calloc', 'malloc', 'posix_memalign', 'free', 'arena_alloc', 'arena_grow']
  wrapped_allocators += '-Wl,--wrap=' + name
endforeach

foreach name, libraries : {
  'abi': [],
  'backend': [mock_driver],
  'bundle': [mock_driver],
  'cache': [],
  'cubins': [],
  'machines': [mock_driver],
  'memory': [mock_driver],
  'libraries': [],
  'nvrtc': [],
  'plans': [mock_driver],
  'products': [mock_driver],
  'tune': [mock_driver],
  'variants': [mock_driver],
  'weights': [mock_driver],
}
  test(
    name,
    executable(
      'test_' + name,
      name + '.c',
      include_directories: private_include,
      c_args: ['-idirafter', '/usr/local/cuda/include', pinned_bundles, stored_files],
      dependencies: [fxcc_dependency, cmocka],
      link_with: libraries,
      # An RPATH, unlike a RUNPATH, wins over a real driver on LD_LIBRARY_PATH.
      link_args: ['-Wl,--disable-new-dtags', '-Wl,--no-as-needed', name == 'memory' ? wrapped_allocators : []],
      build_by_default: false,
    ),
    suite: 'cuda',
    protocol: 'tap',
    env: {
      'CMOCKA_MESSAGE_OUTPUT': 'TAP',
      'FXCC_CUBLASLT': mock_cublas.full_path(),
      'FXCC_CUDNN': mock_cudnn.full_path(),
    },
    # Meson puts this folder on the loader's path, where the mock driver would be found too.
    depends: libraries.length() > 0 ? [mock_cublas, mock_cudnn] : [],
    timeout: 300,
  )
endforeach
