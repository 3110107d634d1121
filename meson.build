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
system_dependencies = [cc.find_library('m'), dependency('threads'), dependency('dl')]

# What reads JSON and zip files. Linked statically, it is hidden, and a host needs none of it.
reader_names = ['jansson', 'archive']
if get_option('static_readers')
  reader_names += ['nettle', 'lzma', 'zstd', 'bz2', 'z']
endif
library_dependencies = system_dependencies
sealed_readers = []
foreach name : reader_names
  sealed_readers += get_option('static_readers') ? '-l:lib@0@.a'.format(name) : []
  library_dependencies += cc.find_library(name, static: get_option('static_readers'))
endforeach
# grammar/archive/zip.c says why the streams are wrapped.
hidden_link_args = ['-Wl,--exclude-libs,ALL', '-Wl,--wrap=stdin,--wrap=stdout,--wrap=stderr']

library_sources = []
subdir('ir')
subdir('grammar')
subdir('passes')
subdir('codegen')
subdir('runtime')

# Every name in this archive is visible, so it stays inside the project.
library_objects = static_library(
  'fxcc_objects',
  library_sources,
  include_directories: private_include,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
# The command and the Python module link statically, so that each is one file.
fxcc_dependency = declare_dependency(
  link_with: library_objects,
  include_directories: public_include,
  dependencies: library_dependencies,
)

# The libraries that hosts get. Declared here so that they are built as build/libfxcc.*.
is_installed = not meson.is_subproject()

shared_fxcc = shared_library(
  'fxcc',
  objects: library_objects.extract_all_objects(recursive: false),
  link_args: hidden_link_args,
  dependencies: library_dependencies,
  version: meson.project_version(),
  install: is_installed or get_option('default_library') != 'static',
)
static_fxcc = custom_target(
  input: library_objects,
  output: 'libfxcc.a',
  command: [
    find_program('install/seal.sh'),
    '@INPUT@',
    '@OUTPUT@',
    find_program('objcopy'),
    find_program('ar'),
    ' '.join(sealed_readers),
    cc.cmd_array(),
  ],
  build_by_default: is_installed,
  install: is_installed,
  install_dir: get_option('libdir'),
  install_tag: 'devel',
)
subdir('install')
if meson.is_subproject()
  subdir_done()
endif

subdir('cli')
# Declared here so that it is built as build/fxcc.
fxcc_command = executable(
  'fxcc',
  command_sources,
  c_args: command_args,
  dependencies: fxcc_dependency,
  install: true,
  install_tag: get_option('wheel') ? 'python-runtime' : 'runtime',
)
subdir('install/command')
subdir('python/fxcc')
subdir('examples')
subdir('tests')
