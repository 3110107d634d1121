# The manual and the completion both come from the command's own help, so neither can go stale.
install_data(
  'completion.bash',
  rename: 'fxcc',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  install_tag: 'doc',
)
manual = []
if meson.can_run_host_binaries()
  manual = custom_target(
    input: ['manual.sh', 'manual.1.in'],
    output: 'fxcc.1',
    command: [find_program('sh'), '@INPUT@', fxcc_command],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
    install_tag: 'man',
  )
endif
