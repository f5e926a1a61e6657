core_sources += files(
  'folded.c',
  'formats.c',
  'json.c',
  'report_json.c',
  'report_text.c',
  'stacks_json.c',
  'summary.c',
  'wording.c',
)
