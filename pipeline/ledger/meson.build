core_sources += files(
  'audit.c', 'batch.c', 'books.c', 'ledger.c', 'questions.c', 'roster.c', 'stretches.c', 'switches.c',
  'timeline.c', 'waits.c', 'wakers.c')
