core_dependencies += dependency('zlib')
core_sources += files(
  'decompress.c', 'foreign.c', 'imported_thread.c', 'input.c', 'row_batch.c', 'sample_ledger.c',
  'source.c', 'to_workdir.c')
