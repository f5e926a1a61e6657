core_dependencies += dependency('libtraceevent', include_type: 'system')
core_sources += files('decoder.c', 'order.c', 'sample.c', 'tracepoints.c')
