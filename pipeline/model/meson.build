core_sources += files(
  'catalog.c',
  'catalog_copy.c',
  'forwarding_sink.c',
  'labels.c',
  'recording.c',
  'requests.c',
  'tee.c',
  'time_range.c',
  'time_shift.c',
)
