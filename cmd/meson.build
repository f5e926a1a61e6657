command_sources = files(
  'export.c',
  'main.c',
  'messages.c',
  'option_values.c',
  'output_file.c',
  'reading.c',
  'render.c',
  'report.c',
  'selection_options.c',
)
