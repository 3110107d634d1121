foreach name, sources : {
  'archive': [],
  'bundle': [],
  'graph': [],
  'tensors': files(
    '../../cli/files.c',
    '../../cli/npy.c',
    '../../cli/problem.c',
    '../../cli/safetensors.c',
    '../../cli/tensor.c',
  ),
}
  # Without libFuzzer each is only compiled, which lets the linter see it.
  build_target(
    'fuzz_' + name,
    name + '.c',
    sources,
    target_type: get_option('fuzzers') ? 'executable' : 'static_library',
    link_args: ['-fsanitize=fuzzer'],
    include_directories: private_include,
    # libarchive's writer needs more libraries than fxcc links.
    dependencies: [name == 'archive' ? cc.find_library('archive', static: false) : [], fxcc_dependency],
    build_by_default: false,
  )
endforeach
