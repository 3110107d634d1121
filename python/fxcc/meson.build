# The package is put together in build/python/fxcc, where it can be imported.
python = import('python').find_installation(required: get_option('python'))
python_headers = python.found() ? python.dependency(required: get_option('python')) : python
if not python_headers.found()
  subdir_done()
endif

python_package = [
  shared_module(
    '_native',
    ['arrays.c', 'lender.c', 'native.c', 'route.c'],
    name_prefix: '',
    name_suffix: 'abi3.so',
    dependencies: [
      fxcc_dependency,
      python_headers.partial_dependency(compile_args: true, includes: true).as_system(),
    ],
    gnu_symbol_visibility: 'hidden',
    link_args: hidden_link_args,
    install: get_option('wheel'),
    install_dir: python.get_install_dir(pure: false, subdir: 'fxcc'),
    install_tag: 'python-runtime',
  ),
]
foreach file : [
  '__init__.py',
  '_arrays.py',
  '_compiled.py',
  '_errors.py',
  '_exported.py',
  '_fx_attention.py',
  '_fx_part.py',
  '_fx_partition.py',
  '_fx_replay.py',
  '_fx_saved.py',
  '_fx_scalars.py',
  '_fx_split.py',
  '_fx_support.py',
  '_fx_text.py',
  '_native.pyi',
  '_program.py',
  '_tensor_calls.py',
  '_tensors.py',
  'backend.py',
  'py.typed',
]
  python_package += import('fs').copyfile(file)
  if get_option('wheel')
    python.install_sources(file, pure: false, subdir: 'fxcc')
  endif
endforeach
