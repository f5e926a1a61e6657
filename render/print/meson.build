core_sources += files('absent.c')
