core_sources += files(
  'bounded_call.c',
  'bounded_file.c',
  'buffer.c',
  'child.c',
  'dynamic_library.c',
  'error.c',
  'file.c',
  'gzip_writer.c',
  'line_queue.c',
  'memory.c',
  'output_path.c',
  'spelling.c',
  'sudo.c',
  'table.c',
  'text.c',
  'trie.c',
  'units.c',
)

core_dependencies += dependency('libxxhash')
