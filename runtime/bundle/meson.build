library_sources += files('cover.c', 'format.c', 'load.c', 'make.c')
