project(
  'fxcc',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFXCC_VERSION="@0@"'.format(meson.project_version()),
  '-DFXCC_CUDA_LIBDIR="@0@"'.format(get_option('toolkit_libdir')),
  # The evaluator's results must not depend on the host's instructions.
  '-ffp-contract=off',
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wshadow',
  language: 'c',
)

public_include = include_directories('include')
private_include = include_directories('.', 'include')
library_dependencies = [cc.find_library('m'), dependency('threads'), dependency('dl')]

library_sources = []
subdir('ir')
subdir('grammar')
subdir('passes')
subdir('codegen')
subdir('runtime')

libfxcc = both_libraries(
  'fxcc',
  library_sources,
  include_directories: private_include,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)
install_headers('include/fxcc.h')
import('pkgconfig').generate(
  name: 'fxcc',
  description: 'Compiles PyTorch FX graphs to CUDA kernels',
  libraries: ['-L${libdir}', '-lfxcc'],
  libraries_private: ['-lm', '-ldl', '-pthread'],
)
# The command and the Python module link statically, so that each is one file.
fxcc_dependency = declare_dependency(
  link_with: libfxcc.get_static_lib(),
  include_directories: public_include,
  dependencies: library_dependencies,
)

subdir('cli')
# Declared here so that it is built as build/fxcc.
fxcc_command = executable(
  'fxcc',
  command_sources,
  dependencies: [fxcc_dependency, jansson],
  install: true,
)
subdir('python/fxcc')
subdir('examples')
subdir('tests')
