core_dependencies += dependency('libzstd')
core_sources += files('catalog.c', 'recording.c')
