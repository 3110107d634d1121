example_programs = []
foreach name : ['embed', 'generate', 'host', 'two_ranks']
  example_programs += executable(name, name + '.c', dependencies: shared_host_dependency)
endforeach

# Hosts that call the driver themselves need the toolkit's header and its stub of the driver.
toolkit = '/usr/local/cuda'
driver_stub = cc.find_library('cuda', dirs: toolkit / 'lib64' / 'stubs', required: false)
driver_header = ['-idirafter', toolkit / 'include']
if driver_stub.found() and cc.has_header('cuda.h', args: driver_header)
  driver_host = declare_dependency(
    compile_args: driver_header,
    dependencies: [shared_host_dependency, driver_stub],
  )
  example_programs += executable('decode', 'decode.c', dependencies: driver_host)
  executable('launch_cost', '../bench/launch_cost.c', dependencies: driver_host)
endif

install_subdir(
  '.',
  exclude_files: 'meson.build',
  exclude_directories: '__pycache__',
  install_dir: get_option('datadir') / (get_option('wheel') ? 'share' : '') / 'fxcc' / 'examples',
  install_tag: get_option('wheel') ? 'python-runtime' : 'doc',
)
