core_sources += files('chart.c', 'document_html.c', 'markup.c', 'report_pages.c', 'still_graph.c')
core_sources += custom_target('report_style', input: 'report.css', output: 'report_style.c',
  command: [embed, 'report_style', '@INPUT@'], capture: true)

# Only the headers are used here: graphics.c loads the libraries. As system headers, they are not
# held to our warnings.
pango = dependency('pangocairo', version: '>=1.44', required: get_option('cairo'),
  include_type: 'system')
cairo = dependency('cairo-pdf', version: '>=1.16', required: get_option('cairo'),
  include_type: 'system')
if pango.found() and cairo.found()
  core_sources += files('canvas.c', 'document_pdf.c', 'graphics.c', 'pdf_figures.c', 'pdf_table.c',
    'picture.c', 'sheet.c')
  core_dependencies += [
    pango.partial_dependency(compile_args: true),
    cairo.partial_dependency(compile_args: true),
    cc.find_library('dl', required: false),
  ]
else
  core_sources += files('absent.c')
endif
