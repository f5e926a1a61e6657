core_sources += files('still_graph.c')

# Only the headers are used here: graphics.c loads the libraries. As system headers, they are not
# held to our warnings.
pango = dependency('pangocairo', version: '>=1.44', required: get_option('cairo'),
  include_type: 'system')
cairo = dependency('cairo-pdf', version: '>=1.16', required: get_option('cairo'),
  include_type: 'system')
if pango.found() and cairo.found()
  core_sources += files('canvas.c', 'graphics.c', 'picture.c')
  core_dependencies += [
    pango.partial_dependency(compile_args: true),
    cairo.partial_dependency(compile_args: true),
    cc.find_library('dl', required: false),
  ]
else
  core_sources += files('absent.c')
endif
