stress = executable('stress', 'stress.c', dependencies: static_host_dependency)
foreach check, devices : {
  'threads': ['cpu', 'emu', 'cuda'],
  'alignment': ['emu', 'cuda'],
  'cycles': ['cpu', 'cuda'],
}
  foreach device : devices
    test(
      check + '_' + device,
      stress,
      args: [check, device],
      env: {'FXCC_CACHE_DIR': meson.current_build_dir() / 'cache'},
      suite: 'host',
      # Another process on the GPU would count as a leak.
      is_parallel: check != 'cycles',
      timeout: 300,
    )
  endforeach
endforeach

# These build hosts of their own, which would need the sanitizer's flags.
if get_option('b_sanitize') == 'none'
  foreach name : ['examples', 'install']
    test(
      name,
      find_program('python3'),
      args: ['-B', files('test_' + name + '.py')],
      env: {
        'FXCC_BUILD': meson.project_build_root(),
        'FXCC_MESON': find_program('meson', '../../.tools/bin/meson').full_path(),
      },
      depends: [fxcc_command, static_fxcc, shared_fxcc, manual, example_programs],
      suite: 'host',
      timeout: 900,
    )
  endforeach
endif
