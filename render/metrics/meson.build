core_sources += files('address.c', 'counters.c', 'exposition.c')

# Only the header is used here: server.c loads the library.
microhttpd = dependency('libmicrohttpd', version: '>=0.9.71', required: get_option('microhttpd'),
  include_type: 'system')
if microhttpd.found()
  core_sources += files('server.c')
  core_dependencies += [
    microhttpd.partial_dependency(compile_args: true),
    cc.find_library('dl', required: false),
  ]
else
  core_sources += files('absent.c')
endif
