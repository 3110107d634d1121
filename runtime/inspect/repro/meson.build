library_sources += files('repro.c')
foreach name : ['head', 'main', 'philox']
  library_sources += custom_target(
    input: name + '.py.in',
    output: 'repro_@0@_text.c'.format(name),
    command: [embed, 'repro_@0@_text'.format(name), '@INPUT@'],
    capture: true,
  )
endforeach
