# A wheel puts its data under the environment's prefix, so the files for a C host land where
# `./dev install` would put them. It has no links, and does not know that prefix.
wheel_files = {'install_tag': 'python-runtime', 'install_dir': get_option('datadir') / 'lib'}
custom_target(
  input: shared_fxcc,
  output: 'libfxcc.so.0',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
  install: true,
  kwargs: wheel_files,
)
install_data('libfxcc.ld', rename: 'libfxcc.so', kwargs: wheel_files)
install_data(
  '../../include/fxcc.h',
  install_dir: get_option('datadir') / 'include',
  install_tag: 'python-runtime',
)
configure_file(
  input: 'fxcc.pc.in',
  output: 'fxcc.pc',
  configuration: {'version': meson.project_version()},
  install_dir: get_option('datadir') / 'lib' / 'pkgconfig',
  install_tag: 'python-runtime',
)
