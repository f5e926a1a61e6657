core_sources += files(
  'account.c',
  'clip.c',
  'open_rows.c',
  'paths.c',
  'profile.c',
  'query.c',
  'ranking.c',
  'ratio.c',
  'selection.c',
  'sharing.c',
  'signature.c',
  'tally.c',
)
