# How a host's build system finds the libraries.
static_host_dependency = declare_dependency(
  link_with: static_fxcc,
  include_directories: public_include,
  dependencies: get_option('static_readers') ? system_dependencies : library_dependencies,
)
shared_host_dependency = declare_dependency(
  link_with: shared_fxcc,
  include_directories: public_include,
)
is_static = get_option('default_library') == 'static'
meson.override_dependency('fxcc', is_static ? static_host_dependency : shared_host_dependency)

if not is_installed
  subdir_done()
endif

install_headers('../include/fxcc.h')
import('pkgconfig').generate(
  name: 'fxcc',
  description: 'Compiles PyTorch FX graphs to CUDA kernels',
  libraries: ['-L${libdir}', '-lfxcc'],
  libraries_private: ['-lm', '-ldl', '-pthread'] + (get_option('static_readers') ? [] : ['-ljansson', '-larchive']),
)
foreach name : ['fxccConfig.cmake', 'fxccConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'version': meson.project_version(),
      'libdir': get_option('prefix') / get_option('libdir'),
      'includedir': get_option('prefix') / get_option('includedir'),
    },
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake' / 'fxcc',
    install_tag: 'devel',
  )
endforeach
if get_option('wheel')
  subdir('wheel')
endif
