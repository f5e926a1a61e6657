core_sources += files(
  'block.c',
  'block_reader.c',
  'continuation.c',
  'disk_space.c',
  'encoder.c',
  'reader.c',
  'record_parser.c',
  'request_summary.c',
  'rollup_set.c',
  'segment_digest.c',
  'segment_set.c',
  'segment_summary.c',
  'snapshot/backlog.c',
  'snapshot/snapshot.c',
  'snapshot/snapshot_dir.c',
  'unread_rows.c',
  'workdir.c',
  'workdir_lock.c',
  'writer.c',
)

core_dependencies += dependency('libzstd')
