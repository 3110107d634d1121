host_example = executable(
  'host',
  'host.c',
  link_with: libfxcc.get_shared_lib(),
  include_directories: public_include,
)
