core_dependencies += dependency('libzstd')
core_sources += files(
  'block.c', 'catalog.c', 'catalog_copy.c', 'encoder.c', 'reader.c', 'record_parser.c', 'recording.c',
  'segment_summary.c', 'tee.c', 'workdir.c', 'writer.c')
core_sources += files('backlog.c', 'snapshot.c', 'snapshot_dir.c')
core_sources += files('overview.c', 'remainder.c', 'segment_digest.c')
core_sources += files('segment_set.c')
